"""`moorage drain`: empty a target, and watch it happen."""

from typing import Annotated

import typer

from moorage.cli import options
from moorage.cli.failing import INTERRUPTED, TROUBLE, expecting_errors, tell

_INT32 = 2**31 - 1


def drain(
    subject: options.Subject,
    keep: Annotated[int, typer.Option(min=0, max=_INT32, metavar="N", help="Let this many stay, to rebalance.")] = 0,
    max_in_flight: Annotated[
        int, typer.Option(min=1, max=_INT32, metavar="N", help="The most moves that may be unfinished at once.")
    ] = 1,
    include_pinned: Annotated[
        bool, typer.Option("--include-pinned", help="Also move what users pinned, which unpins it.")
    ] = False,
    settle_seconds: Annotated[
        int | None,
        typer.Option(min=0, max=_INT32, metavar="N", help="Finish a move after this long without an acknowledgement."),
    ] = None,
    paused: Annotated[bool, typer.Option("--paused", help="Close the target, but start no move yet.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    full: options.Unfolded = False,
    namespace: options.Namespace = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    landscaper_namespace: options.LandscaperNamespace = options.LANDSCAPER_NAMESPACE,
) -> None:
    """Move everything off a target, such as a cluster. Shows the plan and asks first."""
    from moorage.cli.acting import Drains
    from moorage.cli.question import Question
    from moorage.cli.views.plan import show_plan
    from moorage.cli.views.progress import following
    from moorage.cli.views.screen import Screen
    from moorage.offline.drains import drain_of
    from moorage.offline.plan import make_plan
    from moorage.offline.references import parse_reference

    question = Question(
        namespace=namespace, kubeconfig=kubeconfig, context=context, landscaper_namespace=landscaper_namespace
    )
    spec = {
        "keep": keep,
        "maxInFlight": max_in_flight,
        "includePinned": include_pinned,
        "settleSeconds": settle_seconds,
        "paused": paused,
    }
    with expecting_errors():
        target = question.target(parse_reference(*subject))
        question.narrow_to(target.kind)
        snapshot = question.snapshot()
        plan = make_plan(question.forecast(snapshot), new_drains=[drain_of(target, "planned", **spec)])
        is_separate = all(it.offline.namespaces_are_separate for it in question.families)
        shown = plan.within(target.namespace) if is_separate else plan
        Screen(fold=not full).show(show_plan, shown, snapshot.skipped)
        if not yes:
            typer.confirm(f"Drain {target}?", abort=True, err=True)
        name = question.with_api(lambda api: Drains(api, target).create("drain", **spec))
        typer.echo(f"Drain {name} created.")
        try:
            with following(name) as show:
                end = question.with_api(lambda api: Drains(api, target).follow(name, show, until_paused=paused))
        except KeyboardInterrupt:
            tell(f"Drain {name} goes on. moorage status shows it, and moorage cordon halts it.")
            raise typer.Exit(INTERRUPTED) from None
    if end is None:
        tell(f"Drain {name} was deleted.")
    elif end.reason in ("Drained", "Paused", "TargetNotFound"):  # the last is how a deleted target ends
        typer.echo(f"{target} is {'closed' if end.reason == 'Paused' else 'drained'}. moorage uncordon reopens it.")
        return
    else:
        tell(f"Drain {name} is {end.reason}: {end.message}. It stays; see moorage explain drain/{name}.")
    raise typer.Exit(TROUBLE)

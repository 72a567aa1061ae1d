"""`moorage plan`: what the operator would do."""

from typing import Annotated

import typer

from moorage.cli import options
from moorage.cli.failing import TROUBLE, expecting_errors


def plan(
    files: options.Files = None,
    exclude: options.Excluded = None,
    live: options.Live = False,
    without: Annotated[
        list[str] | None, typer.Option(metavar="KIND/NAME", help="As if this object were gone. Repeats.")
    ] = None,
    drain: Annotated[
        list[str] | None, typer.Option(metavar="KIND/NAME", help="As if this target were drained. Repeats.")
    ] = None,
    at: options.At = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit 1 if anything is left waiting, invalid or blocked.")
    ] = False,
    output: options.Output = None,
    full: options.Unfolded = False,
    namespace: options.ShownNamespace = None,
    all_namespaces: options.AllNamespaces = False,
    family: options.Families = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    landscaper_namespace: options.LandscaperNamespace = options.LANDSCAPER_NAMESPACE,
) -> None:
    """Say what the operator would do with files, the cluster, or both. Changes nothing."""
    from moorage.cli.question import Question
    from moorage.cli.views import data
    from moorage.offline import drains
    from moorage.offline.plan import make_plan
    from moorage.offline.references import parse_reference

    question = Question(
        files=files,
        excluded=exclude,
        live=live,
        strict=strict,
        at=at,
        namespace=namespace,
        families=options.families_named(family),
        kubeconfig=kubeconfig,
        context=context,
        landscaper_namespace=landscaper_namespace,
    )
    with expecting_errors():
        gone, drained = ([parse_reference(text) for text in texts or ()] for texts in (without, drain))
        snapshot = question.snapshot()
        targets = [question.find_target(snapshot, it) for it in drained]
        new_drains = [drains.drain_of(target, f"planned-{number}") for number, target in enumerate(targets, 1)]
        result = make_plan(question.forecast(snapshot), [question.find(snapshot, it) for it in gone], new_drains)
    if namespace and not all_namespaces:
        question.notice_empty_namespace(snapshot)
        result = result.within(namespace)
    if output:
        data.print_data(data.of_plan(result, snapshot.skipped, full=full), output)
    else:
        from moorage.cli.views.plan import show_plan
        from moorage.cli.views.screen import Screen

        Screen(fold=not full).show(show_plan, result, snapshot.skipped)
    raise typer.Exit(TROUBLE if strict and result.leaves_trouble else 0)

"""`moorage status`: every target's load at a glance."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from moorage.cli import options
from moorage.cli.failing import expecting_errors, fail

if TYPE_CHECKING:
    from moorage.offline.snapshot import Snapshot
    from moorage.runtime.api import Api


def status(
    files: options.Files = None,
    exclude: options.Excluded = None,
    live: options.Live = False,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Follow the cluster until Ctrl-C.")] = False,
    at: options.At = None,
    output: options.Output = None,
    full: options.Unfolded = False,
    namespace: options.ShownNamespace = None,
    all_namespaces: options.AllNamespaces = False,
    family: options.Families = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    landscaper_namespace: options.LandscaperNamespace = options.LANDSCAPER_NAMESPACE,
) -> None:
    """Show each target's load, what waits and why, and the Drains."""
    from moorage.cli.question import Question
    from moorage.cli.views import data
    from moorage.cli.views.overview import show_overview
    from moorage.cli.views.screen import Screen
    from moorage.offline.overview import overview

    question = Question(
        files=files,
        excluded=exclude,
        live=live,
        at=at,
        namespace=namespace,
        families=options.families_named(family),
        kubeconfig=kubeconfig,
        context=context,
        landscaper_namespace=landscaper_namespace,
    )
    if watch and files:
        fail("--watch follows the cluster, so leave out -f")
    screen, last = Screen(fold=not full), None

    def show(snapshot: "Snapshot") -> None:
        nonlocal last
        result = overview(question.forecast(snapshot), None if all_namespaces else namespace)
        if result != last and output:
            data.print_data(data.of_overview(result, full=full), output, is_one_of_many=watch)
        elif result != last:
            screen.show(show_overview, result, snapshot.skipped)
        last = result

    async def follow(api: "Api") -> None:
        from moorage.offline.live import LiveCluster

        async for snapshot in LiveCluster(api, question.families).follow():
            show(snapshot)

    with expecting_errors():
        if watch:
            with suppress(KeyboardInterrupt):
                question.with_api(follow)
        else:
            show(question.snapshot())

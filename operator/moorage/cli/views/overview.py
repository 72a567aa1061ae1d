"""What `status` prints for people."""

from collections import Counter
from collections.abc import Sequence

from moorage.cli.views.plan import show_groups
from moorage.cli.views.screen import Row, Screen, text, usage
from moorage.cli.views.words import counted, skipped_kinds, target_name
from moorage.families.answers import Load
from moorage.offline.drains import Progress
from moorage.offline.overview import Overview


def show_overview(screen: Screen, overview: Overview, skipped: Counter[str]) -> None:
    for kind in dict.fromkeys(load.target.kind for load in overview.loads):
        loads = [load for load in overview.loads if load.target.kind is kind]
        screen.heading(kind.name)
        if screen.would_fold(loads):
            loads.sort(key=lambda it: (it.problem in ("", "full"), -it.used / it.limit if it.limit else 0))
        screen.table(
            loads, lambda it: (f"{it.target.qualified_name} {it.resource}".rstrip(), *_state(screen, it)), numbers=(2,)
        )
    if overview.waiting:
        screen.heading("Waiting", "bold yellow")
        show_groups(screen, overview.waiting)
    show_drains(screen, overview.drains)
    screen.notes(overview.notes, last=skipped_kinds(skipped))
    waiting = sum(len(group.demands) for group in overview.waiting)
    targets = counted(len({load.target for load in overview.loads}), "target")
    drains = f", {counted(len(overview.drains), 'Drain')}" if overview.drains else ""
    screen.heading(f"{targets}, {overview.placed:,} placed, {waiting:,} waiting{drains}.")


def load_row(screen: Screen, load: Load) -> Row:
    return target_name(load), *_state(screen, load)


def show_drains(screen: Screen, drains: Sequence[Progress]) -> None:
    def row(drain: Progress) -> Row:
        counts = (f"{drain.remaining:,}", f"{drain.moving:,}") if drain.reason else ("-", "-")
        return drain.name, drain.target.qualified_name, *counts, drain.reason or "not seen by the operator"

    if drains:
        screen.heading("Drains")
        screen.table(drains, row, "NAME", "TARGET", "REMAINING", "MOVING", "STATUS", numbers=(2, 3))


def _state(screen: Screen, load: Load) -> Row:
    health = text(load.problem, "yellow") if load.problem else "" if load.resource else "open"
    return screen.bar(load) or text("no limit", "dim"), usage(load), health

"""A plan, for people. The summary comes last, where the eye lands."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from moorage.cli.views.screen import Row, Screen, text, usage
from moorage.cli.views.words import amount, skipped_kinds, target_name, where
from moorage.families.answers import Later
from moorage.kube.objects import Key
from moorage.kube.times import format_time
from moorage.offline.plan import Action, Decision, Plan, Shift

_SECTIONS = {
    Action.PLACE: ("To place", "green"),
    Action.MOVE: ("To move", "cyan"),
    Action.UPDATE: ("To update", "cyan"),
    Action.WAIT: ("Waiting", "yellow"),
    Action.INVALID: ("Invalid", "red"),
}


def show_plan(screen: Screen, plan: Plan, skipped: Counter[str]) -> None:
    summary = []
    for action, (title, colour) in _SECTIONS.items():
        if decisions := [it for it in plan.decisions if it.action is action]:
            screen.heading(title, f"bold {colour}")
            summary.append(f"{len(decisions):,} {title.lower()}")
            if action in (Action.WAIT, Action.INVALID):
                by_message: defaultdict[str, list[Key]] = defaultdict(list)
                for decision in decisions:
                    by_message[decision.message].append(decision.subject)
                show_groups(screen, sorted(by_message.items(), key=lambda group: -len(group[1])))
            else:
                screen.table(decisions, lambda it: (str(it.subject), change(it)))
    if plan.targets:
        screen.heading("Targets")
        changed_first = sorted(plan.targets, key=lambda it: it.before == it.load.used)
        headers = "NAME", "BEFORE", "AFTER", "", ""
        screen.table(changed_first, lambda it: _shift(screen, it), *headers, numbers=(1, 2))
    show_later(screen, plan.later)
    screen.notes(plan.notes, last=skipped_kinds(skipped))
    screen.heading(f"Plan: {', '.join(summary) or 'no changes'}.")


def show_groups(screen: Screen, groups: Sequence[tuple[str, list[Key]]]) -> None:
    def show(group: tuple[str, list[Key]]) -> None:
        screen.line(screen.names(group[1]), indent=2)
        screen.line(group[0], indent=4)

    screen.each(groups, show)


def show_later(screen: Screen, later: Sequence[Later]) -> None:
    if later:
        screen.heading("Later, if nothing changes")
        screen.table(later, lambda it: (format_time(it.time), f"{it.subject}: {it.message}"))


def change(decision: Decision) -> str:
    before, after = decision.before, decision.after
    if before == after:
        return decision.message
    arrow = f"{where(before)} -> {where(after)}" if before.targets else f"-> {where(after)}"
    return f"{arrow}, with {decision.edits}" if decision.edits else arrow


def _shift(screen: Screen, shift: Shift) -> Row:
    load = shift.load
    before = amount(shift.before, load.resource)
    return target_name(load), before, usage(load), screen.bar(load), text(load.problem, "yellow")

"""An explanation, for people."""

from moorage.cli.views.overview import load_row, show_drains
from moorage.cli.views.plan import change, show_later
from moorage.cli.views.screen import Row, Screen, text
from moorage.cli.views.words import amount, where
from moorage.engine.verdict import Assessment, Verdict
from moorage.kube.objects import Key
from moorage.offline.explanation import Explanation
from moorage.offline.plan import Action

_MOST_FIXES = 5


def show_explanation(screen: Screen, found: Explanation) -> None:
    if found.verdict:
        _show_verdict(screen, found.verdict, found.subject)
    else:
        _show_target(screen, found)
    show_drains(screen, found.drains)
    screen.section("Cannot move", [f"{it.demand}: {it.message}" for it in found.blocked])
    show_later(screen, found.later)
    screen.notes(found.notes, first=found.remarks)
    if found.verdict:
        screen.heading(f"{found.subject} {_conclusion(found)}")
        if fixes := found.fixes[:_MOST_FIXES]:
            outcome = "let it move" if found.obstacle else "place it"
            screen.line(f"{'Any one of these' if len(fixes) > 1 else 'This'} would {outcome}:")
            for changes in fixes:
                screen.line(f"- {', and '.join(changes)}", indent=2)


def _show_verdict(screen: Screen, verdict: Verdict[Key], demand: Key) -> None:
    def row(it: Assessment[Key]) -> Row:
        name = it.target.name if it.target.namespace == demand.namespace else it.target.qualified_name
        load = f"{it.load:,}" if it.limit is None else f"{it.load:,}/{it.limit:,}"
        fits = text("no", "red") if it.causes else text(f"yes, #{it.rank}" if it.rank else "yes", "green")
        why = "; ".join(cause.detail for cause in it.causes) or it.standing
        return name, load, fits, why, it.rule

    screen.table(verdict.assessments, row, "TARGET", "LOAD", "FITS", "WHY", "RULE", numbers=(1,))


def _show_target(screen: Screen, found: Explanation) -> None:
    screen.heading(str(found.subject))
    screen.table(found.conditions, lambda it: (f"{it.type}={it.status}", it.reason, it.message))
    if found.loads:
        screen.heading("Load")
        screen.table([load for load, _ in found.loads], lambda it: load_row(screen, it), numbers=(2,))
    residents = [(load, key, units) for load, holders in found.loads for key, units in holders.items()]
    if residents:
        screen.heading("On it")
        several, weighed = len(found.loads) > 1, any(units != 1 for _, _, units in residents)
        screen.table(
            residents,
            lambda it: (
                str(it[1]),
                (it[0].resource or it[0].target.name) if several else "",
                amount(it[2], it[0].resource) if weighed else "",
            ),
            numbers=(2,),
        )


def _conclusion(found: Explanation) -> str:
    decision = found.decision
    if decision is None:
        scheduled = next((it.message for it in found.conditions if it.type == "Scheduled"), "")
        return f"has {where(found.stored)}." if found.stored.amounts else f"is {scheduled or 'not placed'}."
    if decision.action is Action.WAIT:
        return f"waits: {decision.message}"
    if decision.action is Action.INVALID:
        return f"is invalid: {decision.message}"
    if decision.action is Action.PLACE:
        return f"would get {where(decision.after)}."
    return f"would {'move' if decision.action is Action.MOVE else 'change'}: {change(decision)}."

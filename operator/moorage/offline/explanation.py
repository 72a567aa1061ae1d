"""Why a demand is where it is, or waits, and what is on a target."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from moorage.engine.verdict import Effort, Verdict, difficulty
from moorage.families.answers import NOWHERE, Later, Load, Note, Whereabouts
from moorage.families.family import Family
from moorage.families.findings import trouble_of
from moorage.families.movable import Tenancy
from moorage.families.placing import PlacingReconciler
from moorage.families.wishes import UnknownName
from moorage.kube import conditions
from moorage.kube.conditions import SCHEDULED, Condition
from moorage.kube.faults import listed
from moorage.kube.objects import Key, by_name
from moorage.kube.plain import dig
from moorage.kube.times import format_time
from moorage.kube.writes import Outcome, Write
from moorage.moves.departures import Obstacle
from moorage.moves.models import DRAINS, PLANS
from moorage.offline import drains, notes
from moorage.offline.decisions import Action, Decision, decide
from moorage.offline.drains import Progress
from moorage.offline.forecast import Forecast
from moorage.offline.grouping import grouped
from moorage.offline.judging import Judge, Judgement
from moorage.offline.planned_moves import PlannedStep, steps_of
from moorage.offline.refusals import Refusals
from moorage.offline.suggestions import suggestion

_DECISIONS_STICK = "Decisions stick. The table shows where it would go if it came today."


class Event(NamedTuple):
    time: str
    type: str
    reason: str
    message: str


@dataclass
class Explanation:
    """A demand's explanation has a `verdict`, and a target's has `loads`."""

    subject: Key
    conditions: list[Condition] = field(default_factory=list)
    stored: Whereabouts = NOWHERE
    decision: Decision | None = None
    """What the operator has yet to do about the demand, or why it cannot."""
    verdict: Verdict[Key] | None = None
    judged_loads: Mapping[Key, list[Load]] = field(default_factory=dict)
    """The loads that the verdict rests on, where targets have several resources."""
    obstacle: str = ""
    """Why a Drain cannot move it."""
    suggestions: list[str] = field(default_factory=list)
    """For each name that it waits for and no target has, what was probably meant."""
    events: list[Event] | None = None
    """Only for a user who may not read the targets, whose verdict is then empty."""
    remarks: list[str] = field(default_factory=list)
    loads: list[tuple[Load, dict[Key, int]]] = field(default_factory=list)
    """Each load, with the amount that every object on it takes."""
    waiting: list[tuple[str, list[Key]]] = field(default_factory=list)
    """The demands of a policy that wait or are invalid, by cause."""
    steps: list[PlannedStep] = field(default_factory=list)
    drains: list[Progress] = field(default_factory=list)
    blocked: list[Obstacle] = field(default_factory=list)
    later: list[Later] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    @property
    def fixes(self) -> list[list[str]]:
        return [self.suggestions] if self.suggestions else self._fixes(Effort.REFIT)

    @property
    def likely_fixes(self) -> list[list[str]]:
        """Without those that give a target what it lacks, as long as there are others."""
        return self._fixes(Effort.CONCESSION) or self._fixes(Effort.REFIT)

    def _fixes(self, most: Effort) -> list[list[str]]:
        verdict, waits = self.verdict, self.decision is not None and self.decision.action is Action.WAIT
        if verdict is None or not waits or self.obstacle not in ("", verdict.message):
            return []
        drained = {it.target for it in self.drains} if self.obstacle else ()
        usable = [it for it in verdict.assessments if it.target not in drained and difficulty(it.causes)[0] <= most]
        return [list(it) for it in dict.fromkeys(map(tuple, replace(verdict, assessments=usable).fixes))]


def explain(forecast: Forecast, subject: Key) -> Explanation:
    forecast.apply()
    subject = _demand_behind(forecast, subject)
    on_fields = list(notes.on_object(subject, forecast.cluster.bodies.get(subject, {}), forecast.reconcilers))
    family = next((family for family, it in forecast.reconcilers.items() if subject in it.demands()), None)
    refusals = Refusals(forecast)
    if family:
        result = _of_demand(forecast, family, subject, refusals)
    elif subject.kind is PLANS:
        result = Explanation(subject, _conditions(forecast, subject), steps=steps_of(forecast, subject, refusals))
        if not result.steps:
            result.remarks.append("Nothing of the family whose demands it names was found, so it would move nothing.")
    else:
        result = _of_target(forecast, subject, refusals)
    result.later = [it for each in forecast.reconcilers.values() for it in each.later() if it.subject == subject]
    on_outcome = [it for each in forecast.reconcilers.values() for it in each.notes({}) if it.subject == subject]
    result.notes = [*_refused(forecast, subject, refusals), *on_outcome, *on_fields, *forecast.notes()]
    return result


def explain_alone(forecast: Forecast, demand: Key, events: list[Event]) -> Explanation:
    """Explains a demand from its own status. The forecast has no targets, so nothing may be decided in it."""
    [reconciler] = forecast.reconcilers.values()
    is_read = demand in reconciler.demands()
    stored, body = reconciler.whereabouts(demand) if is_read else NOWHERE, forecast.cluster.bodies[demand]
    result = Explanation(demand, _conditions(forecast, demand), stored, verdict=Verdict([]), events=events)
    scheduled = conditions.find(body.get("status") or {}, SCHEDULED)
    if scheduled is None:
        result.remarks.append("The operator has not answered yet.")
    elif scheduled.get("observedGeneration") != forecast.snapshot.stored[demand]["metadata"].get("generation"):
        result.remarks.append("The operator has not answered its latest change yet.")
    if scheduled and scheduled["status"] != "True":
        action = Action.INVALID if scheduled.get("reason") == "Invalid" else Action.WAIT
        result.decision = Decision(demand, action, stored, stored, scheduled.get("message", ""))
    result.notes = [*forecast.snapshot.notes, *notes.on_object(demand, body, forecast.reconcilers)]
    return result


def _refused(forecast: Forecast, subject: Key, refusals: Refusals) -> Iterator[Note]:
    """The subject's refusals, and those on the policies beside it. Other demands' do not bear on it."""
    demand_kinds = {family.demand for family in forecast.reconcilers}
    for key, note in refusals.notes():
        if key == subject or (key.kind not in demand_kinds and key.namespace in (subject.namespace, "")):
            yield note


def _conditions(forecast: Forecast, key: Key) -> list[Condition]:
    stored = dig(forecast.cluster.bodies.get(key), "status", "conditions") if key.kind.custom else None
    return [Condition(*(it.get(name, "") for name in Condition._fields)) for it in stored or ()]


def _demand_behind(forecast: Forecast, subject: Key) -> Key:
    for reconciler in forecast.placing_reconcilers:
        if subject.kind is reconciler.holder_kind:
            holder = forecast.store.at(subject.kind, subject)
            demand = holder and reconciler.demand_of(holder)
            return demand.key if demand else subject
    return subject


def _of_demand(forecast: Forecast, family: Family, demand: Key, refusals: Refusals) -> Explanation:
    reconciler = forecast.reconcilers[family]
    result = Explanation(demand, stored=reconciler.whereabouts(demand))
    placing = reconciler if isinstance(reconciler, PlacingReconciler) else None
    judge = Judge(reconciler, demand, family.offline.slots)
    if placing:
        result.remarks = list(_remarks(placing, demand, judge.tenancy()))
        holder = placing.holder_of(demand)
        counted_on = placing.ledger.stored(holder.key) if holder else {}
        result.drains = [it for it in drains.stored_drains(forecast) if it.target in counted_on]

    as_stored = judge.as_it_is() if placing and result.stored.targets else None
    at_its_turn = _run(forecast, judge, refusals, lambda: reconciler.whereabouts(demand) != result.stored)
    if demand not in reconciler.demands():
        result.remarks.append("It is being deleted, and nothing holds it up.")
        return result
    source, obstacle = next(
        ((at, it.message) for at, it in drains.blocked(forecast) if it.demand == demand), (None, "")
    )
    blocked, refusal = obstacle and f"cannot move: {obstacle}", refusals.of_demands.get(demand, "")
    result.decision = decide(reconciler, demand, result.stored, obstacle=blocked, refusal=refusal)
    trouble = trouble_of(reconciler, demand)
    judged: Judgement | None
    if trouble:
        judged = judge.as_it_is()
        also = (it for it in (reconciler.unmet(demand), blocked) if it and it != trouble.message)
        result.remarks += (f"It also {it}." for it in also)
    else:
        result.obstacle = obstacle
        judged = (judge.leaving(source) if source else None) or (at_its_turn if placing else None)
        judged = judged or as_stored or judge.as_it_is()
    result.verdict, result.judged_loads = judged.verdict, judged.loads
    if judged.caption or (judged is not as_stored and judged.loads):
        result.remarks = [it for it in result.remarks if it != _DECISIONS_STICK]
        result.remarks += filter(None, [judged.caption])
    if placing and not result.verdict.assessments:
        result.remarks += _targets_elsewhere(placing, demand)
    _suggest(result, list(family.offline.unknown_names(reconciler, demand)))
    others = (it for it in _conditions(forecast, demand) if it.type != SCHEDULED)
    result.conditions = [*filter(None, [reconciler.scheduled(demand)]), *others]
    return result


def _run(forecast: Forecast, judge: Judge, refusals: Refusals, has_changed: Callable[[], bool]) -> Judgement | None:
    """Judges the demand when it is decided. Younger ones change the loads, so the end might not show why."""
    judged: Judgement | None = None

    def before_write(write: Write) -> Outcome | None:
        nonlocal judged
        if (refusal := refusals.outcome(write)) is None:
            judged = judge.before(write) or judged
        return refusal

    def after_write(write: Write) -> None:
        nonlocal judged
        if judged is None and judge.is_about_it(write) and has_changed():
            judged = judge.as_it_is()

    forecast.on_write.append(after_write)
    forecast.run(acknowledge_moves=False, refusal=before_write)
    return judged


def _suggest(result: Explanation, unknown: list[UnknownName]) -> None:
    """Puts "did you mean" in the place of advice to add what no target has."""
    verdict = result.verdict
    result.remarks += (f"A preference has no effect: {suggestion(it)}" for it in unknown if not it.cause)
    if verdict is None or not verdict.message or not result.decision or result.decision.action is not Action.WAIT:
        return
    causes = [verdict.blocker] if verdict.blocker else []
    codes = {cause.code for cause in (*causes, *(cause for it in verdict.assessments for cause in it.causes))}
    unknown = [it for it in unknown if it.cause in codes]
    result.suggestions, doubted = list(dict.fromkeys(map(suggestion, unknown))), {it.cause for it in unknown}
    assessments = [
        replace(it, causes=tuple(cause._replace(fix="") if cause.code in doubted else cause for cause in it.causes))
        for it in verdict.assessments
    ]
    result.verdict = replace(verdict, assessments=assessments)


def _targets_elsewhere(family: PlacingReconciler, demand: Key) -> Iterator[str]:
    kind = family.target_kind
    if others := sorted({it.key.namespace for it in family.store.all(kind)} - {"", demand.namespace}):
        have = "has" if len(others) == 1 else "have"
        yield f"No {kind.name} serves the namespace {demand.namespace}, but {listed(others)} {have} some."


def _remarks(family: PlacingReconciler, demand: Key, tenancy: Tenancy | None) -> Iterator[str]:
    holder, itself = family.holder_of(demand), family.store.at(demand.kind, demand)
    for target in tenancy.targets if tenancy else ():
        if not family.is_reachable(target):
            yield f"It is on {family.spell(target)}, which is not ready or is gone."
    for target, why in family.misplacements(demand):
        yield f"It is on {family.spell(target)}, which no longer suits it: {why}."
    if itself and itself.deleting:
        yield "It is being deleted, so nothing is decided about it."
    elif tenancy is None or not tenancy.targets:
        return
    elif move := tenancy.move:
        source, since = family.spell(move.source), "just now" if move.since is None else format_time(move.since)
        yield f"It is moving from {source}, since {since}, and counts on both until that is acknowledged."
    elif left := tenancy.left_by_hand:
        yield f"A user has moved it from {family.spell(left)}, and it counts on both until it has arrived."
    elif family.is_pinned(holder):
        yield "It is pinned: a user wrote its target. The table shows where it would go without the pin."
    elif not family.waits(itself):
        yield _DECISIONS_STICK


def _of_target(forecast: Forecast, subject: Key, refusals: Refusals) -> Explanation:
    result = Explanation(subject, _conditions(forecast, subject))
    drain = forecast.store.at(DRAINS, subject)
    shown = drains.target_of(drain) if drain else subject
    for reconciler in forecast.reconcilers.values():
        for load in drains.worded(forecast, reconciler.loads_of(shown)):
            residents = sorted(reconciler.residents(load).items(), key=lambda pair: by_name(pair[0]))
            result.loads.append((load, dict(residents)))
    targets = {shown, *(load.target for load, _ in result.loads)}
    result.drains = [it for it in drains.stored_drains(forecast) if it.target in targets]
    forecast.run(acknowledge_moves=False, refusal=refusals.outcome)
    result.blocked = [obstacle for target, obstacle in drains.blocked(forecast) if target in targets]
    causes: list[tuple[str, Key]] = []
    for family, reconciler in forecast.reconcilers.items():
        for demand in sorted(family.offline.demands_of(reconciler, subject), key=by_name):
            if trouble := trouble_of(reconciler, demand):
                causes.append((trouble.message, demand))
    result.waiting = grouped(causes)
    after = [load for reconciler in forecast.reconcilers.values() for load in reconciler.loads_of(shown)]
    if [load.used for load in after] != [load.used for load, _ in result.loads]:
        result.remarks.append("This is what is stored. moorage plan shows what the operator has yet to change.")
    else:
        result.conditions = _conditions(forecast, subject)
    return result

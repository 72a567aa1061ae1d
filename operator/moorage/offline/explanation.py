"""Why a demand is where it is, or waits, and what is on a target."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from moorage.engine.verdict import Verdict
from moorage.families.annotated_moves import AnnotatedMoves
from moorage.families.answers import NOWHERE, Later, Load, Note, Whereabouts
from moorage.families.movable import Movable
from moorage.families.placing import PlacingReconciler
from moorage.families.reconciler import Reconciler
from moorage.kube.conditions import SCHEDULED, Condition
from moorage.kube.faults import listed
from moorage.kube.objects import Key
from moorage.kube.plain import dig
from moorage.kube.times import format_time
from moorage.kube.writes import Write
from moorage.moves.departures import Obstacle
from moorage.moves.models import DRAINS
from moorage.offline import drains, notes
from moorage.offline.drains import Progress
from moorage.offline.forecast import Forecast
from moorage.offline.plan import Action, Decision, by_name, decide
from moorage.offline.refusals import Refusals


@dataclass
class Explanation:
    """That of a demand has a `verdict`, and that of a target has `loads`."""

    subject: Key
    conditions: list[Condition] = field(default_factory=list)
    stored: Whereabouts = NOWHERE
    decision: Decision | None = None
    """What the operator has yet to do about the demand, or why it cannot."""
    verdict: Verdict[Key] | None = None
    obstacle: str = ""
    """Why a Drain cannot move it."""
    remarks: list[str] = field(default_factory=list)
    loads: list[tuple[Load, dict[Key, int]]] = field(default_factory=list)
    """Each load, with the amount that every object on it takes."""
    drains: list[Progress] = field(default_factory=list)
    blocked: list[Obstacle] = field(default_factory=list)
    later: list[Later] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    @property
    def fixes(self) -> list[list[str]]:
        verdict, waits = self.verdict, self.decision is not None and self.decision.action is Action.WAIT
        if verdict is None or not waits or self.obstacle not in ("", verdict.message):
            return []
        if self.obstacle:
            drained = {it.target for it in self.drains}
            verdict = replace(verdict, assessments=[it for it in verdict.assessments if it.target not in drained])
        return [list(it) for it in dict.fromkeys(map(tuple, verdict.fixes))]


def explain(forecast: Forecast, subject: Key) -> Explanation:
    forecast.apply()
    subject = _demand_behind(forecast, subject)
    on_fields = list(notes.on_object(subject, forecast.cluster.bodies.get(subject, {}), forecast.reconcilers))
    owner = next((it for it in forecast.reconcilers.values() if subject in it.demands()), None)
    refusals = Refusals(forecast)
    result = _of_demand(forecast, owner, subject, refusals) if owner else _of_target(forecast, subject, refusals)
    result.later = [it for each in forecast.reconcilers.values() for it in each.later() if it.subject == subject]
    result.notes = [*_refused(forecast, subject, refusals), *on_fields, *forecast.notes()]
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
    for reconciler in forecast.reconcilers.values():
        if isinstance(reconciler, PlacingReconciler) and subject.kind is reconciler.holder_kind:
            holder = forecast.store.at(subject.kind, subject)
            demand = holder and reconciler.demand_of(holder)
            return demand.key if demand else subject
    return subject


def _of_demand(forecast: Forecast, reconciler: Reconciler, demand: Key, refusals: Refusals) -> Explanation:
    result = Explanation(demand, stored=reconciler.whereabouts(demand))
    placing = reconciler if isinstance(reconciler, PlacingReconciler) else None
    if placing:
        result.remarks = list(_remarks(placing, demand))
        holder = placing.holder_of(demand)
        counted_on = placing.ledger.stored(holder.key) if holder else {}
        result.drains = [it for it in drains.stored_drains(forecast) if it.target in counted_on]

    def judge_when_decided(write: Write) -> None:
        # Younger demands change the loads, so the verdict at the end might not show why this one went there.
        if result.verdict is None and write.takes and reconciler.whereabouts(demand) != result.stored:
            result.verdict = reconciler.explain(demand)

    if placing:
        forecast.on_write.append(judge_when_decided)
    as_stored = placing.explain(demand) if placing and result.stored.targets else None
    forecast.run(acknowledge_moves=False, refusal=refusals.outcome)
    if demand not in reconciler.demands():
        result.remarks.append("It is being deleted, and nothing holds it up.")
        return result
    obstacle = next((it.message for _, it in drains.blocked(forecast) if it.demand == demand), "")
    blocked, refusal = obstacle and f"cannot move: {obstacle}", refusals.of_demands.get(demand, "")
    result.decision = decide(reconciler, demand, result.stored, obstacle=blocked, refusal=refusal)
    result.verdict = result.verdict or as_stored or reconciler.explain(demand)
    result.obstacle = obstacle
    if placing and not result.verdict.assessments:
        result.remarks += _targets_elsewhere(placing, demand)
    others = (it for it in _conditions(forecast, demand) if it.type != SCHEDULED)
    result.conditions = [*filter(None, [reconciler.scheduled(demand)]), *others]
    return result


def _targets_elsewhere(family: PlacingReconciler, demand: Key) -> Iterator[str]:
    kind = family.target_kind
    if others := sorted({it.key.namespace for it in family.store.all(kind)} - {"", demand.namespace}):
        have = "has" if len(others) == 1 else "have"
        yield f"No {kind.name} serves the namespace {demand.namespace}, but {listed(others)} {have} some."


def _remarks(family: PlacingReconciler, demand: Key) -> Iterator[str]:
    holder, itself = family.holder_of(demand), family.store.at(demand.kind, demand)
    movable: Movable = getattr(family, "movable", None) or AnnotatedMoves(family)
    tenancy = movable.tenancy(holder.key) if holder else None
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
        yield "Decisions stick. The table shows where it would go if it came today."


def _of_target(forecast: Forecast, subject: Key, refusals: Refusals) -> Explanation:
    result = Explanation(subject, _conditions(forecast, subject))
    drain = forecast.store.at(DRAINS, subject)
    shown = drains.target_of(drain) if drain else subject
    for reconciler in forecast.reconcilers.values():
        for load in reconciler.loads_of(shown):
            residents = sorted(reconciler.residents(load).items(), key=lambda pair: by_name(pair[0]))
            result.loads.append((load, dict(residents)))
    targets = {shown, *(load.target for load, _ in result.loads)}
    result.drains = [it for it in drains.stored_drains(forecast) if it.target in targets]
    forecast.run(acknowledge_moves=False, refusal=refusals.outcome)
    result.blocked = [obstacle for target, obstacle in drains.blocked(forecast) if target in targets]
    after = [load for reconciler in forecast.reconcilers.values() for load in reconciler.loads_of(shown)]
    if [load.used for load in after] != [load.used for load, _ in result.loads]:
        result.remarks.append("This is what is stored. moorage plan shows what the operator has yet to change.")
    else:
        result.conditions = _conditions(forecast, subject)
    return result

"""A plan: the difference between the objects as they are stored and as the operator would leave them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, NamedTuple

from moorage.families.answers import NOWHERE, Later, Load, Note, Whereabouts
from moorage.families.findings import Finding, FindingType, policy_kinds, trouble_of
from moorage.families.placing import decision_fields
from moorage.families.reconciler import Reconciler
from moorage.kube import conditions
from moorage.kube.conditions import READY, WRITE_REFUSED
from moorage.kube.faults import listed
from moorage.kube.objects import Key, by_name
from moorage.kube.plain import Json
from moorage.kube.units import readable, respelt
from moorage.moves.models import DRAINS
from moorage.offline import drains, notes
from moorage.offline.edits import SpecEdits
from moorage.offline.errors import Unanswerable
from moorage.offline.findings import compared, findings, in_order
from moorage.offline.forecast import Forecast
from moorage.offline.refusals import Refusals
from moorage.offline.relocations import Relocations

_PROBLEMS_OF_MOVES = {READY: ("TargetNotFound", "TooLarge")}
"""As `OfflineHooks.problems`, for Drains and exports."""


class Action(StrEnum):
    PLACE = "place"
    MOVE = "move"
    UPDATE = "update"
    WAIT = "wait"
    INVALID = "invalid"


class Decision(NamedTuple):
    subject: Key
    action: Action
    before: Whereabouts
    after: Whereabouts
    message: str
    edits: str = ""
    """What is written to its spec besides the target."""


class Shift(NamedTuple):
    before: int
    load: Load
    earlier: Load | None = None
    """The load before the change, where that is known."""
    is_added: bool = False
    """Whether the change brings the target."""

    @property
    def load_before(self) -> Load:
        return self.earlier or self.load._replace(used=self.before)

    @property
    def has_changed(self) -> bool:
        return self.is_added or self.load_before != self.load


@dataclass(frozen=True)
class Plan:
    decisions: list[Decision]
    targets: list[Shift]
    later: list[Later]
    notes: list[Note]
    displaced: frozenset[Key] = frozenset()
    """What was on the targets that the plan drains or does without."""
    findings: list[Finding] = field(default_factory=list)
    is_compared: bool = False
    """Whether the findings say which are new."""

    @property
    def leaves_trouble(self) -> bool:
        return any(decision.action in (Action.WAIT, Action.INVALID) for decision in self.decisions)

    def compared_with(self, present: Iterable[Finding]) -> "Plan":
        """`present` are the findings of a plan without the change."""
        return replace(self, findings=compared(self.findings, present), is_compared=True)

    def within(self, namespace: str) -> "Plan":
        """The part about one namespace. Demands on a drained or lost target are kept, whatever their namespace."""
        shown = namespace, ""
        decisions = [it for it in self.decisions if it.subject.namespace in shown or it.subject in self.displaced]
        named = {name for it in decisions for name in (*it.before.targets, *it.after.targets)}
        targets = [
            it for it in self.targets if it.load.target.namespace in shown or it.load.target.qualified_name in named
        ]
        later = [it for it in self.later if it.subject.namespace in shown]
        kept = [it for it in self.notes if it.namespace in shown]
        about = self.displaced | {it.load.target for it in targets}
        found = [it for it in self.findings if it.subject.namespace in shown or it.subject in about]
        return replace(self, decisions=decisions, targets=targets, later=later, notes=kept, findings=found)


def make_plan(forecast: Forecast, without: Collection[Key] = (), new_drains: Collection[Json] = ()) -> Plan:
    was = {key: it.whereabouts(key) for it in forecast.reconcilers.values() for key in it.demands()}
    loads = {(load.target, load.resource): load for load in all_loads(forecast)}
    emptied = [*without, *forecast.snapshot.pruned, *(drains.target_of(DRAINS.read(drain)) for drain in new_drains)]
    displaced = set(_residents(forecast, emptied))
    forecast.apply(without, new_drains)
    displaced.update(_residents(forecast, emptied))
    spec_edits, relocations = SpecEdits(forecast), Relocations(forecast, was)
    _require_targets(forecast, new_drains)
    on_fields = [it for pair in forecast.cluster.bodies.items() for it in notes.on_object(*pair, forecast.reconcilers)]
    on_fields += forecast.snapshot.notes_on_skipped
    on_refusals = [note for _, note in Refusals(forecast).notes()]
    forecast.run(acknowledge_moves=True)
    on_outcome = [it for reconciler in forecast.reconcilers.values() for it in reconciler.notes(was)]

    edits = spec_edits.in_words()
    shifts = list(_shifts(loads, all_loads(forecast)))
    found = _with_former_limits(in_order([*findings(forecast), *relocations.findings()]), shifts)
    obstacles = {it.subject: it.message for it in found if it.type is FindingType.BLOCKED}
    decisions = list(_about_policies(forecast, found, edits))
    for reconciler in forecast.reconcilers.values():
        for key in reconciler.demands():
            before = was.pop(key, NOWHERE)
            if decision := decide(reconciler, key, before, edits.get(key, ""), obstacles.pop(key, "")):
                decisions.append(decision)
    gone = (key for key, before in was.items() if before.targets and key not in without)
    decisions += (Decision(key, Action.UPDATE, was[key], NOWHERE, "it is gone, and frees its room") for key in gone)
    decisions += (Decision(key, Action.WAIT, NOWHERE, NOWHERE, message) for key, message in obstacles.items())
    decisions.sort(key=lambda decision: by_name(decision.subject))

    later = [it for reconciler in forecast.reconcilers.values() for it in reconciler.later()]
    return Plan(
        decisions,
        shifts,
        sorted(later, key=lambda it: (it.time, by_name(it.subject))),
        [
            *forecast.notes(),
            *policy_problems(forecast),
            *_left_behind(forecast, without),
            *_decisions_of_others(forecast),
            *on_refusals,
            *on_outcome,
            *on_fields,
            *forecast.snapshot.notes_on_skipped,
        ],
        frozenset(displaced),
        found,
    )


def _shifts(before: Mapping[tuple[Key, str], Load], after: Iterable[Load]) -> Iterator[Shift]:
    existing = {target for target, _ in before}
    for load in after:
        if load.target in existing:
            # A target has none of a resource that it does not list.
            earlier = before.get((load.target, load.resource)) or load._replace(used=0, limit=0)
            yield Shift(earlier.used, load, earlier)
        else:
            yield Shift(0, load, is_added=True)


def _with_former_limits(found: list[Finding], shifts: Iterable[Shift]) -> list[Finding]:
    former = {(it.load.target, it.load.resource): it.load_before.limit for it in shifts if _is_lowered(it)}

    def told(finding: Finding) -> Finding:
        message = finding.message
        for resource in (name for name, _ in finding.excess if (finding.subject, name) in former):
            limit, which = former[finding.subject, resource], f"{resource} limit".strip()
            message += f"; it had no {which}" if limit is None else f"; the {which} was {readable(limit, resource)}"
        return finding._replace(message=message)

    return [told(it) if it.excess else it for it in found]


def _is_lowered(shift: Shift) -> bool:
    before, after = shift.load_before.limit, shift.load.limit
    return after is not None and (before is None or before > after)


def _left_behind(forecast: Forecast, without: Iterable[Key]) -> Iterator[Note]:
    for target in without:
        if names := sorted(key.qualified_name for key in _residents(forecast, [target])):
            text = f"{target} would be gone, with these still placed on it: {listed(names)}. --drain moves them."
            yield Note("lost targets", text)


def _decisions_of_others(forecast: Forecast) -> Iterator[Note]:
    """The files may well be applied by the manager that applied them before, which would remove these."""
    fields = {(it.holder_kind, name) for it in forecast.placing_reconcilers for name in decision_fields(it)}
    owned: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for key, manager, name in forecast.snapshot.omitted:
        if (key.kind, name) in fields:
            owned[manager, name].append(str(key))
    for (manager, name), keys in owned.items():
        text = f"The files omit spec.{name}, which a server-side apply by {manager} owns, of {listed(keys)}."
        advice = f"If {manager} applies them, it erases those decisions: see --server-side --field-manager {manager}."
        yield Note("decisions that others own", f"{text} {advice}")


def _residents(forecast: Forecast, targets: Iterable[Key]) -> Iterator[Key]:
    placing = {it.target_kind: it for it in forecast.placing_reconcilers}
    for target in targets:
        if family := placing.get(target.kind):
            for key in family.ledger.holders(target):
                holder = forecast.store.at(family.holder_kind, key)
                demand = holder and family.demand_of(holder)
                yield demand.key if demand else key


def all_loads(forecast: Forecast) -> Iterator[Load]:
    for reconciler in forecast.reconcilers.values():
        # Shorter names first is the order of numbered ones.
        yield from sorted(drains.worded(forecast, reconciler.loads()), key=lambda it: _numbered(it.target))


def decide(
    reconciler: Reconciler, key: Key, before: Whereabouts, edits: str = "", obstacle: str = "", refusal: str = ""
) -> Decision | None:
    """What the forecast has done with a demand, or None if it is unchanged and has no problem."""
    after, scheduled = reconciler.whereabouts(key), reconciler.scheduled(key)
    message = scheduled.message if scheduled else ""
    if refusal and not (scheduled and (scheduled.status == "True" or scheduled.reason == "Invalid")):
        return Decision(key, Action.WAIT, before, after, refusal)
    if trouble := trouble_of(reconciler, key):
        action = Action.INVALID if trouble.type is FindingType.INVALID else Action.WAIT
        return Decision(key, action, before, after, trouble.message)
    if obstacle:
        return Decision(key, Action.WAIT, before, after, obstacle)
    if before == after:
        return Decision(key, Action.UPDATE, before, after, edits) if edits else None
    if before.targets and after.targets and before.size != after.size:
        edits = ", ".join(filter(None, (*_resized(before.size or {}, after.size or {}), edits)))
    if edits:
        message += f"; {edits}"
    if not before.targets:
        return Decision(key, Action.PLACE, before, after, message, edits)
    old, new = before.amounts or dict.fromkeys(before.targets, 1), after.amounts or dict.fromkeys(after.targets, 1)
    moved = _loses(old, new) and _loses(new, old)
    return Decision(key, Action.MOVE if moved else Action.UPDATE, before, after, message, edits)


def policy_problems(forecast: Forecast) -> Iterator[Note]:
    for key, status in _policies(forecast):
        owners = (family for family in forecast.reconcilers if key.kind in (*family.kinds, *family.optional_kinds))
        for type_, reasons in next((it.offline.problems for it in owners), _PROBLEMS_OF_MOVES).items():
            found = conditions.find(status, type_)
            if found is None or found.get("reason") == WRITE_REFUSED:  # `Refusals` tells of those
                continue
            if found["status"] == "False" and (reasons is None or found.get("reason") in reasons):
                yield Note(f"{key.kind.name} {found.get('reason')}", f"{key}: {found.get('message')}")


def _about_policies(forecast: Forecast, found: Iterable[Finding], edits: Mapping[Key, str]) -> Iterator[Decision]:
    kinds = policy_kinds(forecast.reconcilers)
    for it in found:
        if it.type is FindingType.INVALID and it.subject.kind in kinds:
            yield Decision(it.subject, Action.INVALID, NOWHERE, NOWHERE, it.message)
    for key, message in edits.items():
        if message and any(key.kind in family.builtin_kinds for family in forecast.reconcilers):
            yield Decision(key, Action.UPDATE, NOWHERE, NOWHERE, message)


def _policies(forecast: Forecast) -> Iterator[tuple[Key, Mapping[str, Any]]]:
    for kind in policy_kinds(forecast.reconcilers):
        for resource in sorted(forecast.store.all(kind), key=lambda it: by_name(it.key)):
            yield resource.key, resource.status


def _require_targets(forecast: Forecast, new_drains: Iterable[Json]) -> None:
    for target in (drains.target_of(DRAINS.read(drain)) for drain in new_drains):
        is_used = any(reconciler.ledger.holders(target) for reconciler in forecast.reconcilers.values())
        if not is_used and not forecast.store.version(target):
            raise Unanswerable(f"there is no {target}, and nothing is placed on it; check the name and -n")


def _resized(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[str]:
    for name in sorted({*old, *new}):
        if old.get(name) != new.get(name):
            yield f"{name} {respelt(old.get(name, '0'), name)} -> {respelt(new.get(name, '0'), name)}"


def _loses(old: Mapping[str, int | str], new: Mapping[str, int | str]) -> bool:
    """Whether some target has fewer of the demand than before. An offer's quantities are on no target."""
    return any(isinstance(count, int) and count > int(new.get(target, 0)) for target, count in old.items())


def _numbered(key: Key) -> tuple[Any, ...]:
    stem = key.name.rstrip("0123456789")
    return key.namespace, stem, len(key.name), key.name

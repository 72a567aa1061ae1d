"""A family written for commit 1031b1a, by the recipe in its docs/architecture.md: Boats go to Quays.

It stands for the families that others have written. It must run unchanged, so if it fails, mend Moorage.
"""

from collections.abc import Collection, Iterator
from dataclasses import field
from typing import Annotated, Any, NamedTuple

from typing_extensions import TypedDict

from moorage.engine.rules import DRAINING_STAGE, FULL_STAGE, Survey, Way, exact_ratio
from moorage.engine.verdict import Cause, by_stage
from moorage.families.agenda import Tier
from moorage.families.answers import Load
from moorage.families.family import EDIT, Family, Right, status_of
from moorage.families.pacing import Report
from moorage.families.placing import PlacingReconciler
from moorage.families.reconciler import Settings, key_of
from moorage.kube import conditions
from moorage.kube.conditions import READY, READY_COLUMN, SCHEDULABLE, SCHEDULED, Condition, Conditions, Observed, column
from moorage.kube.faults import Fault, listed
from moorage.kube.index import Index
from moorage.kube.labels import LabelSelector
from moorage.kube.objects import AGE, Column, Custom, Key, Kind, Resource
from moorage.kube.plain import Json, dig, present
from moorage.kube.schema import AS_SET, Count, Rule, Text, model, one_of
from moorage.kube.store import Store
from moorage.kube.writes import Write, set_status
from moorage.moves import with_moves

API = "harbours.example/v1"


@model
class QuaySpec:
    berths: Count | None = None
    """The most Boats that it takes. Absent means no limit."""
    services: Annotated[list[str], AS_SET] = field(default_factory=list)
    """What it offers."""
    priority: Count = 0
    """The highest is filled first."""
    state: Annotated[str, one_of("Open", "Closed", "Flooded")] = "Open"
    """Only an open Quay takes new Boats."""


class QuayStatus(Observed, total=False):
    conditions: Conditions
    """Ready and Schedulable."""
    boats: Count
    """The Boats that count on it."""
    names: str
    """Some of their names."""


@model
class Quay(Resource):
    """A place for Boats."""

    spec: QuaySpec = field(default_factory=QuaySpec)
    """Its room and services."""
    status: QuayStatus = field(default_factory=QuayStatus)
    """How full it is."""


@model
class BoatSpec:
    quay: str | None = None
    """Its Quay. Moorage fills it in."""
    needs: tuple[str, ...] = ()
    """The services that its Quay must offer."""
    tender_of: Text | None = None
    """The Boat that it stays with."""
    aground: bool = False
    """It cannot be moved."""
    crew: LabelSelector = field(default_factory=LabelSelector)
    """Who may board. Checked, but not used."""


class BoatStatus(TypedDict, total=False):
    conditions: Conditions
    """Scheduled."""
    mooredAt: str
    """Where it has arrived."""


@model
class Boat(Resource):
    """Needs a Quay."""

    spec: BoatSpec = field(default_factory=BoatSpec)
    """What it needs, and where it is placed."""
    status: BoatStatus = field(default_factory=BoatStatus)
    """Whether it is placed."""


QUAYS = Kind(
    API,
    "Quay",
    "quays",
    Quay,
    custom=Custom(columns=(Column("Boats", ".status.boats", "integer"), READY_COLUMN, column(SCHEDULABLE), AGE)),
)
BOATS = Kind(
    API,
    "Boat",
    "boats",
    Boat,
    custom=Custom(
        columns=(Column("Quay", ".spec.quay"), column(SCHEDULED)),
        short_names=("bt",),
        rules=(
            Rule(
                "!has(self.spec) || !has(self.spec.tenderOf) || self.spec.tenderOf != self.metadata.name",
                "tenderOf must not name the Boat itself",
                lambda boat: dig(boat, "spec", "tenderOf") != boat["metadata"]["name"],
                ".spec.tenderOf",
            ),
        ),
    ),
)


class Ask(NamedTuple):
    namespace: str
    needs: tuple[str, ...] = ()
    parent: str | None = None
    parent_quay: str | None = None


def way_into(quay: Quay, ask: Ask) -> Way[Key]:
    name, causes = quay.key.name, []
    if ask.parent and ask.parent_quay != name:
        causes.append(Cause(1, "not the parent's", f"Boat {ask.parent} is not at {name}"))
    if quay.spec.state == "Closed":
        causes.append(Cause(2, "closed", f"Quay {name} is closed", fix=f"open {name}"))
    for need in ask.needs:
        if need not in quay.spec.services:
            lacks = f"lacks {need}"
            causes.append(Cause(DRAINING_STAGE - 1, "lacks", lacks, f"add {need} to {name}", lacks, f"lack {need}"))
    if quay.spec.state == "Flooded":
        causes.append(Cause(stage=FULL_STAGE + 1, code="flooded", detail=f"Quay {name} is flooded"))
    return Way(quay.key, tuple(causes), quay.spec.berths, f"berths on {name}", quay.spec.priority, rule=f"Quay {name}")


def faults(resource: Resource) -> list[Fault]:
    return list(resource.spec.crew.faults("spec.crew")) if isinstance(resource, Boat) else []


def _parent_key(boat: Boat) -> Key | None:
    return BOATS.key(boat.key.namespace, boat.spec.tender_of) if boat.spec.tender_of else None


class HarboursReconciler(PlacingReconciler):
    noun = "quays"
    target_kind = QUAYS
    demand_kind = holder_kind = BOATS

    def __init__(self, store: Store, settings: Settings) -> None:
        super().__init__(store, settings)
        self._quays: Index[str, str] = Index()
        self._tenders: Index[Key, Key] = Index()
        self._report_quay = Report(self, self._quay_status)
        self._recheck = self.agenda.task(Tier.PREPARE, self._recheck_residents)
        self.watch(QUAYS, self._quay_changed)
        self.watch(BOATS, self._boat_changed)

    def _quay_changed(self, old: Quay | None, new: Quay | None) -> None:
        key = key_of(old, new)
        if old is None or new is None:
            self._quays.set(key.namespace, key.name, present=new is not None)
            self._recheck.add(key)
        if old is None or new is None or old.spec != new.spec:
            self.placer.reconsider(key.namespace)
        self._report_quay.changed(old, new)

    def _recheck_residents(self, quay: Key) -> None:
        self.report.add_all(self.ledger.holders(quay))

    def _boat_changed(self, old: Boat | None, new: Boat | None) -> None:
        key = key_of(old, new)
        self._tenders.move(key, old and _parent_key(old), new and _parent_key(new))
        self.recount(key)
        self.revisit(key)
        if (old and old.spec.quay) != (new and new.spec.quay):
            for tender in self._tenders[key]:
                self.recount(tender)
                self.revisit(tender)

    def target_changed(self, target: Key) -> None:
        self._report_quay.later.add(target)

    def scope_of(self, target: Key) -> str:
        return target.namespace

    def waits(self, demand: Boat) -> bool:
        return not demand.spec.quay and not demand.deleting and not faults(demand)

    def ask(self, demand: Boat) -> Ask:
        parent = self.leader(demand)
        return Ask(demand.key.namespace, demand.spec.needs, demand.spec.tender_of, parent and parent.spec.quay)

    def survey(self, ask: Ask) -> Survey[Key]:
        quays = (self.store.get(QUAYS, ask.namespace, name) for name in sorted(self._quays[ask.namespace]))
        ways = [way_into(quay, ask) for quay in quays if quay]
        if ask.parent and not ask.parent_quay:
            detail = f"Boat {ask.parent} is not placed"
            return Survey(ways, Cause(0, "parent not placed", detail, f"get Boat {ask.parent} placed"))
        return Survey(ways)

    def rank(self, way: Way[Key], load: int, all_limited: bool) -> tuple[int, int]:
        return -way.merit, exact_ratio(load, way.limit) if all_limited and way.limit else load

    def standing(self, way: Way[Key], load: int, all_limited: bool) -> str:
        return f"priority {way.merit}, {load} of {way.limit}" if all_limited else f"priority {way.merit}, {load} Boats"

    def cause_order(self, cause: Cause, count: int) -> Any:
        return by_stage(cause, count)

    def decision(self, holder: Boat) -> Key | None:
        return Key(QUAYS, holder.key.namespace, holder.spec.quay) if holder.spec.quay else None

    def decision_spec(self, target: Key) -> Json:
        return {"quay": target.name}

    def place(self, demand: Boat, target: Key) -> Write:
        labels = {"harbours.example/arrival": str(self.ledger.load(target) + 1)}
        return self.decide(demand, target, {"metadata": {"labels": labels}})

    def arrival(self, holder: Boat) -> str | None:
        return holder.status.get("mooredAt")

    def obstacle(self, holder: Boat) -> str:
        return "it is aground" if holder.spec.aground else ""

    def leader(self, holder: Boat) -> Boat | None:
        return self.store.at(BOATS, _parent_key(holder))

    def followers(self, holder: Boat) -> Collection[Key]:
        return self._tenders[holder.key]

    def is_reachable(self, target: Key) -> bool:
        return super().is_reachable(target) and self.store.at(QUAYS, target).spec.state != "Flooded"

    def loads(self) -> Iterator[Load]:
        for quay in self.store.all(QUAYS):
            way = way_into(quay, Ask(quay.key.namespace))
            yield Load(quay.key, self.ledger.stored_load(quay.key), way.limit, self.problem([way]))

    def revisit(self, demand: Key) -> None:
        self.review.add(demand)
        if not self.settings.is_forecast:
            self.report.add(demand)

    def report_demand(self, key: Key) -> Write | None:
        boat, scheduled = self.store.at(BOATS, key), self.scheduled(key)
        return set_status(boat, self.now, [scheduled]) if boat and scheduled else None

    def scheduled(self, demand: Key) -> Condition | None:
        boat = self.store.at(BOATS, demand)
        if boat is None:
            return None
        if found := faults(boat):
            return conditions.invalid(SCHEDULED, found)
        if not boat.spec.quay:
            return self.why_waiting(demand)
        if boat.spec.quay not in self._quays[demand.namespace]:
            existing = listed(sorted(self._quays[demand.namespace]))
            return conditions.invalid(SCHEDULED, [Fault("spec.quay", f"there are only: {existing}")])
        source = self.source(boat)
        return conditions.placed(f"placed on {boat.spec.quay}" + (f", from {self.spell(source)}" if source else ""))

    def _quay_status(self, key: Key) -> Write | None:
        quay = self.store.at(QUAYS, key)
        if quay is None:
            return None
        count = self.ledger.stored_load(key)
        causes = self.placer.causes(way_into(quay, Ask(key.namespace)), count)
        schedulable = (
            Condition(SCHEDULABLE, "False", causes[0].code.title(), causes[0].detail)
            if causes
            else conditions.true(SCHEDULABLE, "HasRoom")
        )
        names = listed(sorted(holder.name for holder in self.ledger.holders(key)))
        fields = present(observedGeneration=quay.metadata.generation, boats=count, names=names)
        return set_status(quay, self.now, [conditions.passed(READY), schedulable], fields)


FAMILY = with_moves(
    Family(
        name="harbours",
        main=QUAYS,
        demand=BOATS,
        kinds=(QUAYS, BOATS),
        writes=(*status_of(QUAYS, BOATS), Right(BOATS, ("patch",))),
        tenant_writes=(Right(BOATS, EDIT),),
        reconciler=HarboursReconciler,
        faults=faults,
    )
)

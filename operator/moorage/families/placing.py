"""How a family that places demands on targets supplies its rules. Most hooks have a default, which is the case of
one slot and one copy, with the decision in one field of a spec.

The *holder* is the object that stores a demand's decision. That is the demand itself, or a child of it. The cycle that
calls these hooks is in `scheduler.py`.
"""

from abc import abstractmethod
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping
from functools import partial
from typing import Any, ClassVar

from moorage.engine.claims import Claim, Constraint, Objections
from moorage.engine.ledger import NOTHING, Size, room_on
from moorage.engine.placer import Placer
from moorage.engine.rules import Survey, Way
from moorage.engine.verdict import Cause, Verdict, by_count
from moorage.families.agenda import Tier
from moorage.families.answers import NOWHERE, Whereabouts
from moorage.families.movable import Failovers, HolderListener, Movable
from moorage.families.reconciler import Reconciler, Settings
from moorage.families.scheduler import Entry, Scheduler
from moorage.kube import writes
from moorage.kube.conditions import Condition, unschedulable
from moorage.kube.objects import Key, Kind, Resource
from moorage.kube.plain import Json, merged
from moorage.kube.store import Store
from moorage.kube.writes import Write

PLACED_ON = "moorage.dev/placed-on"
MOVING_FROM = "moorage.dev/moving-from"


def one_place_on(*targets: Key | None) -> Mapping[Key, int]:
    return {target: 1 for target in targets if target}


def decision_fields(family: "PlacingReconciler") -> list[str]:
    """The names of the fields in a holder's spec that name its target. Empty if the decision is in a status."""
    return list(family.decision_spec(family.target_kind.key("", "")))


class PlacingReconciler(Reconciler):
    noun: str
    """What messages call the targets."""
    target_kind: ClassVar[Kind[Any]]
    demand_kind: ClassVar[Kind[Any]]
    holder_kind: ClassVar[Kind[Any]]
    ownerless: ClassVar[str] = "no demand owns it"
    """Why a holder without a demand cannot move."""
    mismatches: ClassVar[Collection[str]] = ()
    """The codes of the causes that mean a target lacks what a demand asks for, not that it is full or closed."""
    movable: Movable
    """How it stores moves. Unless the family sets this, `with_moves` makes it annotations."""
    failovers: Failovers | None = None

    def __init__(self, store: Store, settings: Settings) -> None:
        super().__init__(store, settings)
        self.placer: Placer[Key] = Placer(self, self.ledger)
        self.report = self.agenda.task(Tier.CONDITIONS, self.report_demand)
        self.scheduler = Scheduler(self, self.placer, self, self.report)
        self.review, self.room = self.scheduler.review, self.scheduler.room
        self.on_holder: list[HolderListener] = []
        self.on_settled.append(self._settled)

    # What a demand claims

    @abstractmethod
    def scope_of(self, target: Key) -> Hashable:
        """The scope of a target or of a demand."""

    @abstractmethod
    def waits(self, demand: Any) -> bool: ...

    @abstractmethod
    def ask(self, demand: Any) -> Hashable:
        """The part of the demand's wishes that many demands share. `survey` is called once for each."""

    def size(self, demand: Any) -> Size:
        """What it takes of a target's `capacity`, besides a slot. It must not change once the demand is placed."""
        return ()

    def particulars(self, demand: Any) -> Hashable:
        """All about the demand that `objections` reads, or None if it has none."""
        return None

    def objections(self, demand: Any, target: Key) -> tuple[Cause, ...]:
        """The causes against a target that depend on this demand alone."""
        return ()

    def claim(self, demand: Any) -> Claim:
        """Override it to add constraints, or, together with `grant` and `holdings`, copies and a spread."""
        particulars = self.particulars(demand)
        objections = None if particulars is None else Objections(particulars, partial(self.objections, demand))
        return Claim(self.scope_of(demand.key), self.ask(demand), objections=objections, size=self.size(demand))

    def claims(self, demand: Any) -> tuple[Claim, ...]:
        """The alternatives for a demand that waits. The first that fits is granted."""
        return (self.claim(demand),)

    def order(self, demand: Any) -> Any:
        """Lowest is served first."""
        return demand.order

    # What the targets offer

    @abstractmethod
    def survey(self, ask: Any) -> Survey[Key]: ...

    @abstractmethod
    def rank(self, way: Way[Key], load: int, all_limited: bool) -> Any: ...

    @abstractmethod
    def standing(self, way: Way[Key], load: int, all_limited: bool) -> str:
        """The rank, for people."""

    def is_reachable(self, target: Key) -> bool:
        return self.store.at(self.target_kind, target) is not None

    # Wording

    def cause_order(self, cause: Cause, count: int) -> Any:
        return by_count(cause, count)

    def spell(self, target: Key) -> str:
        return target.name

    def target_named(self, holder: Any, text: str) -> Key | None:
        """The reverse of `spell`. None if the holder may not use that target."""
        return self.target_kind.key(holder.key.namespace if self.target_kind.namespaced else "", text)

    def spell_amount(self, resource: str, amount: int) -> str:
        return str(amount)

    def spell_limit(self, resource: str, least: int) -> str:
        return self.spell_amount(resource, least)

    def spell_out(self, constraint: Constraint, way: Way[Key]) -> Cause:
        """The constraint's cause, with the details of a way that fails it."""
        return constraint.cause

    # Where the decision is stored

    @abstractmethod
    def decision(self, holder: Any) -> Key | None:
        """The target that the holder names. Of several, the first."""

    @abstractmethod
    def decision_spec(self, target: Key) -> Json:
        """The fields of a holder's spec that name this target."""

    def holdings(self, holder: Any) -> Mapping[Any, int]:
        """What the ledger counts for it."""
        return self._room_for(holder, self.decision(holder), self.source(holder), self.left_by_hand(holder))

    def place(self, demand: Any, target: Key) -> Write:
        return self.decide(demand, target)

    def grant(self, demand: Key, claim: Claim, targets: tuple[Key, ...]) -> Write:
        """The write of a decision. Override it in place of `place` for several copies."""
        found = self.store.at(self.demand_kind, demand)
        if (claim.size, claim.copies, claim.quota) != (self.size(found), 1, None):
            raise NotImplementedError("a claim with its own size, copies or a quota needs `grant` and `holdings` too")
        write = self.place(found, targets[0])
        if claim.size:
            write.takes = room_on(targets, claim.size)
        return write

    def holder_of(self, demand: Key) -> Any:
        return self.store.at(self.holder_kind, demand)

    def demand_of(self, holder: Any) -> Any:
        return holder

    # Status

    @abstractmethod
    def report_demand(self, key: Key) -> Write | None: ...

    @abstractmethod
    def target_changed(self, target: Key) -> None:
        """Its stored load has changed, or it was closed or reopened."""

    # Moves

    def arrival(self, holder: Any) -> str | None:
        """Where the provisioner says that the demand runs."""
        return None

    def obstacle(self, holder: Any) -> str:
        """What keeps a demand from being placed afresh, besides finding no target."""
        return ""

    def leader(self, holder: Any) -> Any:
        """The holder that this one follows."""
        return None

    def followers(self, holder: Any) -> Collection[Key]:
        return ()

    # For the family to call

    def recount(self, key: Key) -> None:
        """Brings the ledger in line with a holder."""
        holder = self.store.at(self.holder_kind, key)
        before, after = self.ledger.stored(key), self.holdings(holder) if holder else NOTHING
        if after != before:
            self.ledger.record(key, after)
            for target in self.targets_among({**before, **after} if before else after):
                self.target_changed(target)
        for callback in self.on_holder:
            callback(key, before)

    def revisit(self, demand: Key) -> None:
        """Something that the demand's place or status depends on has changed."""
        self.review.add(demand)
        self.report.add(demand)

    def decide(self, holder: Resource, target: Key, more: Json | None = None) -> Write:
        body = {
            "metadata": {"annotations": {PLACED_ON: self.spell(target)}},
            "spec": self.decision_spec(target),
        }
        return writes.patch(holder, merged(more, body) if more else body, takes=self._room_for(holder, target))

    def why_waiting(self, demand: Key) -> Condition | None:
        """`Scheduled` for a demand without a decision. None while one is on its way."""
        if shortfalls := self.scheduler.shortfalls(demand):
            return unschedulable(shortfalls[-1].message)
        return self.refusal(self.decision_key(demand))

    def problem(self, ways: Iterable[Way[Key]]) -> str:
        """Why none of these ways into one target is open."""
        causes = [self.placer.causes(way, self.ledger.stored_load(way.target)) for way in ways]
        return max((it[0] for it in causes), key=lambda cause: cause.stage).code if all(causes) else ""

    def source(self, holder: Resource) -> Key | None:
        """The target that the holder is moving from."""
        text = holder.metadata.annotations.get(MOVING_FROM)
        return self.target_named(holder, text) if text else None

    def is_pinned(self, holder: Resource) -> bool:
        """Whether it has a decision that Moorage did not write."""
        target = self.decision(holder)
        return target is not None and holder.metadata.annotations.get(PLACED_ON) != self.spell(target)

    def left_by_hand(self, holder: Resource) -> Key | None:
        """Where the provisioner still runs a demand that a user has pinned elsewhere."""
        if not (text := self.arrival(holder)) or not self.is_pinned(holder):
            return None
        running_on = self.target_named(holder, text)
        return None if running_on == self.decision(holder) else running_on

    def targets_among(self, accounts: Iterable[Any]) -> list[Key]:
        """The targets among the ledger's keys, leaving out accounts of resources and quotas."""
        return [it for it in accounts if type(it) is Key and it.kind is self.target_kind]

    def _room_for(self, holder: Resource, *targets: Key | None) -> Mapping[Any, int]:
        places = {}
        for target in targets:
            if target:
                places[target] = 1
        is_sized = places and type(self).size is not PlacingReconciler.size
        demand = self.demand_of(holder) if is_sized else None
        return room_on(places, self.size(demand)) if demand else places

    # For the scheduler

    def entry(self, demand: Key) -> Entry | None:
        found, key = self.store.at(self.demand_kind, demand), self.decision_key(demand)
        if found is None or not self.waits(found) or self.ledger.taken(key) is not None or self.is_backing_off(key):
            return None
        return Entry(self.order(found), self.claims(found))

    def decision_key(self, demand: Key) -> Key:
        return demand if self.holder_kind is self.demand_kind else demand._replace(kind=self.holder_kind)

    def queues_more(self, demand: Key, claim: Claim) -> bool:
        return bool(self.followers(self.store.at(self.demand_kind, demand)))

    def _settled(self, key: Key) -> None:
        if key.kind is self.holder_kind:
            self.revisit(key if key.kind is self.demand_kind else key._replace(kind=self.demand_kind))

    # For those who ask

    def demands(self) -> Iterable[Key]:
        return [demand.key for demand in self.store.all(self.demand_kind)]

    def whereabouts(self, demand: Key) -> Whereabouts:
        holder = self.holder_of(demand)
        target = holder and self.decision(holder)
        return Whereabouts((self.spell(target),)) if target else NOWHERE

    def explain(self, demand: Key) -> Verdict[Key]:
        holder = self.holder_of(demand)
        with self.ledger.disregarding(self.own_share(holder) if holder else NOTHING):
            return self.placer.explain(self.claim(self.store.at(self.demand_kind, demand)))

    def own_share(self, holder: Any) -> Mapping[Any, int]:
        """What `explain` takes off the loads, to show where a placed demand would go if it came today."""
        decided = self.decision(holder)
        return {it: n for it, n in self.ledger.stored(holder.key).items() if getattr(it, "target", it) == decided}

    def misplacements(self, demand: Key) -> list[tuple[Key, str]]:
        """Each of its targets that no longer has what it asks for, and why."""
        holder = self.holder_of(demand)
        target = holder and self.decision(holder)
        if not target or not self.store.version(target) or self.obstacle(holder):
            return []
        claim = self.claim(self.store.at(self.demand_kind, demand))
        if self.placer.suits(claim, target) or self.placer.is_blocked(claim):
            return []
        ways = [
            [it for it in causes if it.code in self.mismatches] for causes in self.placer.causes_against(claim, target)
        ]
        if not ways:
            return [(target, "the rules that apply to it do not lead there")]
        return [(target, "; ".join(it.detail for it in min(ways, key=len)))] if all(ways) else []

    def waiting(self) -> Counter[str]:
        return self.scheduler.waiting()

"""Which question a demand's table answers: where it would go, whether it can grow, or where its copy can move."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from moorage.engine.verdict import Assessment, Cause, Verdict
from moorage.families.annotated_moves import AnnotatedMoves
from moorage.families.answers import Load
from moorage.families.movable import Movable, Tenancy
from moorage.families.placing import PlacingReconciler
from moorage.families.reconciler import Reconciler
from moorage.kube.objects import Key
from moorage.kube.writes import Write

_NOT_NAMED = Cause(0, "not a candidate", "it neither names this one nor is on it")


class Judgement(NamedTuple):
    verdict: Verdict[Key]
    loads: Mapping[Key, list[Load]]
    """Where targets have several resources: the loads that the verdict rests on. Otherwise empty."""
    caption: str = ""
    """What the table shows, unless that is where the demand as a whole would go."""


class Judge:
    def __init__(self, family: Reconciler, demand: Key, slots: str) -> None:
        """`slots` is the resource under which the family counts demands, if it has sizes."""
        self._family, self._demand, self._slots = family, demand, slots
        self._placing = family if isinstance(family, PlacingReconciler) else None

    def tenancy(self) -> Tenancy | None:
        holder = self._placing.holder_of(self._demand) if self._placing else None
        return self._movable().tenancy(holder.key) if holder else None

    def as_it_is(self) -> Judgement:
        return self._of_move_under_way() or self._with_loads(self._family.explain(self._demand))

    def is_about_it(self, write: Write) -> bool:
        """Whether the write carries a decision about the demand."""
        holder = self._placing.holder_of(self._demand) if self._placing and write.takes else None
        return holder is not None and write.key == holder.key

    def before(self, write: Write) -> Judgement | None:
        """The judgement before a write that adds to what the demand holds, or puts it where it says that it runs."""
        family, demand = self._placing, self._demand
        if not family or not write.takes or write.starts_move or write.key != family.decision_key(demand):
            return None
        found = family.store.at(demand.kind, demand)
        if not found or not family.waits(found) or not any(it.only or it.holds for it in family.claims(found)):
            return None
        stored = family.ledger.stored(write.key)
        with family.ledger.disregarding({it: max(n - stored.get(it, 0), 0) for it, n in write.takes.items()}):
            return self._with_loads(family.explain(demand))

    def leaving(self, source: Key) -> Judgement | None:
        """Where its copy on the source could move. None if that is the same question as for a new demand."""
        family, tenancy = self._placing, self.tenancy()
        if not family or not tenancy or not (claim := self._movable().claim(tenancy, source)).holds:
            return None
        caption = f"The table shows where its copy on {family.spell(source)} could move."
        return self._with_loads(family.placer.explain(claim), caption)

    def _of_move_under_way(self) -> Judgement | None:
        family, tenancy = self._placing, self.tenancy()
        if not family or not tenancy or not tenancy.move or family.waits(tenancy.demand):
            return None
        source, destination, _ = tenancy.move
        if not (claim := self._movable().claim(tenancy, source)).holds:
            return None
        stored: Mapping[Any, int] = family.ledger.stored(tenancy.holder.key)
        with family.ledger.disregarding(
            {it: n for it, n in stored.items() if getattr(it, "target", it) == destination}
        ):
            verdict = family.placer.explain(claim._replace(holds=tuple(it for it in claim.holds if it != destination)))
        caption = f"The table shows where its copy on {family.spell(source)} would go if that move began now."
        return self._with_loads(verdict, caption)

    def _with_loads(self, verdict: Verdict[Key], caption: str = "") -> Judgement:
        if not self._slots or not (family := self._placing):
            return Judgement(verdict, {}, caption)
        judged, scope = {it.target: it for it in verdict.assessments}, family.scope_of(self._demand)
        loads: dict[Key, list[Load]] = {key: [] for key in judged}
        others = []
        for load in family.loads():
            if it := judged.get(load.target):
                seen = {name: used for name, used, _ in it.usage} | {self._slots: it.load}
                loads[load.target].append(load._replace(used=seen.get(load.resource, load.used)))
            elif family.scope_of(load.target) == scope:
                loads.setdefault(load.target, []).append(load)
                if load.resource == self._slots:
                    others.append(Assessment(load.target, (_NOT_NAMED,), load.used, load.limit))
        others.sort(key=lambda it: it.target.name)
        return Judgement(replace(verdict, assessments=[*verdict.assessments, *others]), loads, caption)

    def _movable(self) -> Movable:
        assert self._placing is not None
        return getattr(self._placing, "movable", None) or AnnotatedMoves(self._placing)

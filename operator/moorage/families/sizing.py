"""What `moorage capacity` needs of a family, besides its rules. The defaults suit demands that have no size."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from moorage.engine.claims import Claim
from moorage.families.answers import Note
from moorage.kube.objects import Key


class BadSize(Exception):
    """Its text names the fault, and what would do."""


class Newcomer(NamedTuple):
    """A demand that does not exist yet."""

    claim: Claim
    blocker: str = ""
    """What would hold it up however much room there is."""
    notes: tuple[Note, ...] = ()
    """What was assumed of it."""


class Sizing:
    has_fleets: ClassVar[bool] = False
    """Whether `--fleet` and `--size` apply. The scopes of such a family are the names of its fleets."""

    def __init__(self, family: Any) -> None:
        """`family` is its PlacingReconciler, at rest."""
        self.family = family

    def fleets(self) -> list[str]:
        return []

    def like(self, demand: Key) -> Newcomer:
        family = self.family
        holder = family.holder_of(demand)
        return Newcomer(family.claim(family.store.at(demand.kind, demand)), family.obstacle(holder) if holder else "")

    def of_size(self, fleet: str, requests: Mapping[str, str], namespace: str | None) -> Newcomer:
        raise BadSize(f"a {self.family.demand_kind.name} has no size; use --like")

    def left_by_failover(self, fleet: str, losses: Mapping[str, Sequence[Key]]) -> Iterable[str]:
        """Sentences on what would not move by itself. `losses` has the targets of each loss, by its name."""
        yield f"Nothing moves by itself: {self.family.noun} have no failover, so someone must drain a lost one."

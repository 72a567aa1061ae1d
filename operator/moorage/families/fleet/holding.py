"""What a Placement holds, what it wants, and the claims that lie between the two."""

from typing import Any, NamedTuple

from moorage.engine.claims import Claim, Quota, Spread
from moorage.engine.ledger import Size, room_on
from moorage.families.fleet import constraints
from moorage.families.fleet.amounts import raised, size_of, spelt
from moorage.families.fleet.models import CLUSTERS, Placement, StoredMove
from moorage.families.fleet.tenants import Tenant, quota_key
from moorage.kube.objects import Key
from moorage.kube.plain import Json

_ALREADY_THERE = frozenset({"not ready", "draining"})


class Holding(NamedTuple):
    clusters: tuple[str, ...]
    size: Size
    move: StoredMove | None

    @property
    def counted_on(self) -> tuple[Key, ...]:
        names = (*self.clusters, self.move["from"]) if self.move else self.clusters
        return tuple(map(cluster_key, dict.fromkeys(names)))

    def room(self, placement: Placement) -> dict[Any, int]:
        quota = quota_key(placement.spec.fleet, placement.key.namespace)
        return room_on((*self.counted_on, *[quota] * len(self.clusters)), self.size)

    def fields(self) -> Json:
        return {
            "clusters": list(self.clusters) or None,
            "copies": len(self.clusters),
            "requests": spelt(self.size),
            "move": self.move,
        }

    def replacing(self, old: str, new: str, move: StoredMove | None) -> "Holding":
        return Holding(tuple(new if it == old else it for it in self.clusters), self.size, move)


def cluster_key(name: str) -> Key:
    return Key(CLUSTERS, "", name)


def stored(placement: Placement) -> Holding:
    status = placement.status
    return Holding(tuple(status.get("clusters", ())), size_of(status.get("requests", {})), status.get("move"))


def after_releases(held: Holding, placement: Placement, wanted: Size) -> Holding:
    """The holding after the changes that need no room: dropping copies, shrinking, and resizing without copies."""
    clusters = held.clusters[: placement.spec.copies]
    move = held.move if held.move and held.move["to"] in clusters else None
    return Holding(clusters, held.size if clusters and raised(held.size, wanted) else wanted, move)


def is_starting(placement: Placement, held: Holding) -> bool:
    """Whether its first clusters come from `startOn`."""
    return not held.clusters and bool(placement.spec.start_on and placement.spec.copies)


def growth_claim(placement: Placement, held: Holding, wanted: Size, quota: Quota | None) -> Claim:
    fleet, quota = placement.spec.fleet, quota and quota._replace(copies=len(held.clusters))
    size = raised(held.size, wanted)
    return Claim(fleet, fleet, size=size, slots=0, quota=quota, only=held.counted_on, waived=_ALREADY_THERE)


def missing_claim(placement: Placement, held: Holding, tenant: Tenant, quota: Quota | None) -> Claim:
    spec = placement.spec
    if not is_starting(placement, held):
        return copies_claim(placement, held, tenant, quota, spec.copies - len(held.clusters))
    named = tuple(map(cluster_key, spec.start_on[: spec.copies]))
    return Claim(
        spec.fleet,
        spec.fleet,
        (tenant.reservation,),
        size=held.size,
        quota=quota and quota._replace(copies=len(named)),
        copies=len(named),
        only=named,
        waived=_ALREADY_THERE,
    )


def copies_claim(placement: Placement, held: Holding, tenant: Tenant, quota: Quota | None, copies: int) -> Claim:
    spec = placement.spec
    tolerated, welcome = constraints.tolerating(spec.tolerations) if spec.tolerations else constraints.NO_TOLERATIONS
    return Claim(
        spec.fleet,
        spec.fleet,
        (tenant.reservation, *constraints.wishes_of(spec), tolerated),
        size=held.size,
        quota=quota and quota._replace(copies=copies),
        copies=copies,
        holds=held.counted_on,
        leaving=cluster_key(held.move["from"]) if held.move else None,
        spread=Spread(spec.spread.topology_key, spec.spread.max_per_domain) if spec.spread else None,
        prefer=tuple(map(constraints.selecting, spec.prefer)),
        avoid=welcome,
    )

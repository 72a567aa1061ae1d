"""Whether a demand may leave a target, with whom, and what it would claim elsewhere."""

from collections import Counter
from typing import NamedTuple

from moorage.engine.claims import Claim
from moorage.families.movable import Movable, Tenancy
from moorage.kube.objects import Key


class Party(NamedTuple):
    group: list[Tenancy]
    """A demand, then its followers, each after its leader."""
    claim: Claim
    """What the whole group needs on its destination."""


class Obstacle(NamedTuple):
    demand: Key
    message: str


def party_of(family: Movable, tenancy: Tenancy, source: Key, *, include_pinned: bool) -> Party | str:
    """Who would leave together, or a message that says why the demand cannot leave at all."""
    if obstacle := family.obstacle(tenancy, include_pinned=include_pinned):
        return obstacle
    leader = family.tenancy(tenancy.leader) if tenancy.leader else None
    if leader and source in leader.targets:
        return f"follows {leader.holder.key.name}"
    group = group_of(family, tenancy, source)
    for follower in group[1:]:
        if obstacle := family.obstacle(follower, include_pinned=include_pinned):
            return f"its follower {follower.holder.key.name} cannot move: {obstacle}"
    claim = family.claim(tenancy, source)
    if len(group) == 1:
        return Party(group, claim)
    size = sum((Counter(dict(family.claim(it, source).size)) for it in group), Counter[str]())
    return Party(group, claim._replace(slots=len(group), size=tuple(sorted(size.items()))))


def group_of(family: Movable, first: Tenancy, source: Key) -> list[Tenancy]:
    group = [first]
    for member in group:
        followers = (it for key in family.followers(member.holder.key) if (it := family.tenancy(key)))
        here = (it for it in followers if source in it.targets and not it.holder.deleting)
        group += sorted(here, key=lambda it: it.order)
    return group


def is_one_group(family: Movable, holders: list[Key]) -> bool:
    """Whether they all follow one of them, directly or through others of them."""
    members = set(holders)
    tenancies = (it for key in members if (it := family.tenancy(key)))
    return sum(it.leader not in members for it in tenancies) <= 1

"""The limits on Placeables, PodPools and adopted objects."""

from collections.abc import Iterator
from typing import Any

from moorage.families.vreplicas.models import Placeable, Pool
from moorage.kube.faults import Fault
from moorage.kube.limits import too_long, too_many
from moorage.kube.objects import Resource
from moorage.kube.plain import dig

MOST_PLACEMENTS = 2000
"""Twice the members that a pool can have."""


def faults(resource: Resource) -> list[Fault]:
    if isinstance(resource, Placeable):
        return [*too_long("spec.pool", resource.spec.pool), *placement_faults(resource.status.get("placements"))]
    return list(_pool_faults(resource)) if isinstance(resource, Pool) else []


def placement_faults(stored: Any) -> list[Fault]:
    if not isinstance(stored, list):
        return []
    if found := list(too_many("status.placements", stored, MOST_PLACEMENTS)):
        return found
    names = (name for it in stored if isinstance(name := dig(it, "podName"), str))
    return list(too_long("status.placements[*].podName", max(names, key=len, default="")))


def _pool_faults(pool: Pool) -> Iterator[Fault]:
    yield from too_long("spec.statefulSet", pool.spec.stateful_set)
    for index, item in enumerate(pool.spec.adopt):
        yield from too_long(f"spec.adopt[{index}].crd", item.crd)
        yield from too_long(f"spec.adopt[{index}].replicasPath", item.replicas_path)

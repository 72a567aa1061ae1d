"""Which of the kinds that a pool asks to adopt can be."""

from functools import cache
from typing import NamedTuple

from moorage.families.vreplicas.demands import Adopted, trim_adopted
from moorage.families.vreplicas.models import POOL_LABEL, POOLS, AdoptedKind
from moorage.kube import conditions
from moorage.kube.builtin import Definition
from moorage.kube.conditions import Condition
from moorage.kube.crd import FAMILY_LABEL
from moorage.kube.limits import LONGEST_NAME
from moorage.kube.objects import Kind

ADOPTING = "Adopting"
FORBIDDEN = "is forbidden to Moorage"
AGGREGATION_LABEL = "moorage.dev/aggregate-to-placeables"


class Adoption(NamedTuple):
    crd: str
    kind: Kind[Adopted] | None = None
    path: str = ""
    """Of the field that asks for vreplicas. Empty if the pool's is over its limit."""
    required_status: tuple[str, ...] = ()
    reason: str = ""
    problem: str = ""


def adopted_kind(definition: Definition) -> Kind[Adopted]:
    return _kind(f"{definition.group}/{definition.version}", definition.kind, definition.plural)


@cache
def _kind(api_version: str, name: str, plural: str) -> Kind[Adopted]:
    return Kind(api_version, name, plural, Adopted, trim=trim_adopted, only_label=POOL_LABEL)


def adopt(item: AdoptedKind, definition: Definition | None) -> Adoption:
    if definition is None or not definition.established:
        return Adoption(item.crd, reason="KindNotFound", problem="is not established")
    path = item.replicas_path or definition.replicas_path or ""
    problems = {
        "is cluster-scoped": not definition.namespaced,
        "is one of Moorage's own": definition.group == POOLS.group or FAMILY_LABEL in definition.metadata.labels,
        "does not serve its storage version": definition.version not in definition.served_versions,
        "has no status subresource": not definition.has_status,
        "would prune status.placements": not definition.keeps_placements,
        "has no scale subresource, so it needs a replicasPath": not path,
    }
    if found := [problem for problem, present in problems.items() if present]:
        return Adoption(item.crd, reason="UnsuitableKind", problem=" and ".join(found))
    required = tuple(name for name in definition.required_status if name != "placements")
    return Adoption(item.crd, adopted_kind(definition), path if len(path) <= LONGEST_NAME else "", required)


def forbidden(adoption: Adoption) -> Adoption:
    problem = (
        f"{FORBIDDEN}: grant get, list and watch on it, and patch on its status, "
        f'in a ClusterRole labelled {AGGREGATION_LABEL}: "true"'
    )
    return adoption._replace(reason="Forbidden", problem=problem)


def adopting(adoptions: list[Adoption]) -> Condition:
    faulty = [it for it in adoptions if it.reason]
    if not faulty:
        return conditions.passed(ADOPTING)
    return conditions.false(ADOPTING, faulty[0].reason, "; ".join(f"{it.crd} {it.problem}" for it in faulty))

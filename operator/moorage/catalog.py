"""The families that Moorage serves. A new one is a folder under `families/` and a line here."""

from typing import Any

from moorage.families import peering, profiles, spaces, targets, vreplicas
from moorage.families.family import Family
from moorage.kube.objects import Kind
from moorage.moves import with_moves

FAMILIES: tuple[Family, ...] = (
    with_moves(spaces.FAMILY),
    with_moves(targets.FAMILY),
    with_moves(profiles.FAMILY),
    peering.FAMILY,
    vreplicas.FAMILY,
)

CUSTOM_KINDS: dict[Kind[Any], str] = {
    kind: family.name for family in FAMILIES for kind in (*family.kinds, *family.optional_kinds)
} | {kind: "moves" for family in FAMILIES for kind in family.shared_kinds}
"""Every kind whose CRD Moorage ships, with the value of that CRD's family label."""

"""Drain and PlacementExport, over any family that places claims."""

from dataclasses import replace

from moorage.families.annotated_moves import AnnotatedMoves
from moorage.families.family import Family, status_of
from moorage.families.placing import PlacingReconciler
from moorage.families.reconciler import Reconciler, Settings
from moorage.kube.faults import Fault
from moorage.kube.objects import Resource
from moorage.kube.store import Store
from moorage.moves.drains import Drains
from moorage.moves.exports import Exports
from moorage.moves.models import DRAINS, EXPORTS, Export
from moorage.moves.mover import Mover


def with_moves(family: Family) -> Family:
    def placing(store: Store, settings: Settings) -> PlacingReconciler:
        made = family.reconciler(store, settings)
        assert isinstance(made, PlacingReconciler), f"{family.name} does not place demands on targets"
        return made

    def reconciler(store: Store, settings: Settings) -> Reconciler:
        made = placing(store, settings)
        if not hasattr(made, "movable"):
            made.movable = AnnotatedMoves(made)
        mover = Mover(made, made.placer, made.movable)
        Drains(mover)
        Exports(mover)
        return made

    def faults(resource: Resource) -> list[Fault]:
        if isinstance(resource, Export):
            return list(resource.spec.selector.faults("spec.selector"))
        return family.faults(resource)

    return replace(
        family,
        target=family.target or placing(Store(), Settings()).target_kind,
        shared_kinds=(*family.shared_kinds, DRAINS, EXPORTS),
        writes=(*family.writes, *status_of(DRAINS, EXPORTS)),
        reconciler=reconciler,
        faults=faults,
    )

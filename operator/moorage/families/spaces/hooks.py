"""What the commands that ask need to know of Spaces and their clusters."""

from collections.abc import Iterator

from moorage.families.annotated_moves import move_annotations
from moorage.families.answers import Note
from moorage.families.hooks import OfflineHooks
from moorage.families.spaces.models import CONFIGS, SPACES
from moorage.families.spaces.reconciler import SpacesReconciler
from moorage.families.wishes import UnknownName
from moorage.kube.conditions import READY
from moorage.kube.faults import listed
from moorage.kube.objects import Key


def _unprobed(reconciler: SpacesReconciler) -> Iterator[Note]:
    if names := sorted(key.qualified_name for key in reconciler.closed_for_want_of_a_probe()):
        yield Note("probes", f"Closed only for want of a probe, which only the operator makes: {listed(names)}.")


def _unknown_roles(reconciler: SpacesReconciler, demand: Key) -> Iterator[UnknownName]:
    space = reconciler.store.at(SPACES, demand)
    configs = [it for it in reconciler.store.all(CONFIGS) if it.key.namespace == demand.namespace]
    offered = {role for it in configs for role in it.spec.placement_roles}
    for role in dict.fromkeys(space.spec.target_cluster_roles) if space and offered else ():
        if role not in offered:
            yield UnknownName("no cluster has the role", role, offered, "lacks role")


OFFLINE = OfflineHooks(
    caveats=_unprobed,
    unknown_names=_unknown_roles,
    problems={READY: ("ToolchainClusterNotFound",)},
    annotations=move_annotations(SPACES),
    namespaces_are_separate=True,
)

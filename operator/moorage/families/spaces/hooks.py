"""What the commands that ask need to know of Spaces and their clusters."""

from collections.abc import Iterator

from moorage.families.annotated_moves import move_annotations
from moorage.families.answers import Note
from moorage.families.hooks import OfflineHooks
from moorage.families.spaces.models import SPACES
from moorage.families.spaces.reconciler import SpacesReconciler
from moorage.kube.conditions import READY
from moorage.kube.faults import listed


def _unprobed(reconciler: SpacesReconciler) -> Iterator[Note]:
    if names := sorted(key.qualified_name for key in reconciler.closed_for_want_of_a_probe()):
        yield Note("probes", f"Closed only for want of a probe, which only the operator makes: {listed(names)}.")


OFFLINE = OfflineHooks(
    caveats=_unprobed,
    problems={READY: ("ToolchainClusterNotFound",)},
    annotations=move_annotations(SPACES),
    namespaces_are_separate=True,
)

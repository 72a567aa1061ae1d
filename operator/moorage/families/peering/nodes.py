"""Which Nodes a SharingPolicy shares."""

from moorage.engine.verdict import Cause, Effort
from moorage.families.peering.models import PolicySpec
from moorage.kube.builtin import Node
from moorage.kube.faults import listed
from moorage.kube.taints import NO_EXECUTE, NO_SCHEDULE, Taint, untolerated

CAUSES = ("not selected", "virtual", "not ready", "cordoned", "tainted")
_EFFORTS = {"not selected": Effort.REFIT, "tainted": Effort.CONCESSION}

# Kubernetes sets these to mirror a Node's readiness and cordon, which are causes of their own.
_MIRRORING_TAINTS = {f"node.kubernetes.io/{name}" for name in ("not-ready", "unreachable", "unschedulable")}


def causes_against(node: Node, policy: PolicySpec) -> tuple[Cause, ...]:
    name, labels = node.key.name, node.metadata.labels
    taints = [str(taint) for taint in _blocking_taints(node, policy)]
    checks = (
        (
            not policy.node_selector.matches(labels),
            "it fails the nodeSelector",
            f"label {name} to match the nodeSelector",
        ),
        (labels.get("liqo.io/type") == "virtual-node", "it stands for another cluster", ""),
        (not node.ready, "its Ready condition is not True", f"make Node {name} ready"),
        (node.cordoned, "it is cordoned", f"uncordon {name}"),
        (bool(taints), f"it is tainted {listed(taints)}", f"tolerate {listed(taints)} in the SharingPolicy"),
    )
    return tuple(
        Cause(stage, CAUSES[stage], detail, fix, effort=_EFFORTS.get(CAUSES[stage], Effort.ROOM))
        for stage, (found, detail, fix) in enumerate(checks)
        if found
    )


def _blocking_taints(node: Node, policy: PolicySpec) -> list[Taint]:
    selector = policy.node_selector
    if policy.tolerations is None and (selector.match_labels or selector.match_expressions):
        return []  # whoever picks Nodes by label means to share them
    taints = (taint for taint in node.taints if taint.key not in _MIRRORING_TAINTS)
    return untolerated(taints, policy.tolerations or (), NO_SCHEDULE, NO_EXECUTE)

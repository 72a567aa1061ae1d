"""The limits on a ResourceRequest, and the fields of Nodes and Pods that cannot be read."""

from moorage.families.peering.models import LONGEST_URL, Request
from moorage.kube.builtin import NODES, PODS, misshapen_taints
from moorage.kube.faults import Fault
from moorage.kube.limits import too_long
from moorage.kube.objects import Resource
from moorage.kube.plain import Json
from moorage.kube.pod_requests import misshapen_statuses

_LONGEST_TIME = 64


def faults(resource: Resource) -> list[Fault]:
    if not isinstance(resource, Request):
        return []
    spec = resource.spec
    return [
        *too_long("spec.clusterIdentity.clusterID", spec.cluster_identity.cluster_id),
        *too_long("spec.clusterIdentity.clusterName", spec.cluster_identity.cluster_name),
        *too_long("spec.authUrl", spec.auth_url, LONGEST_URL),
        *too_long("spec.withdrawalTimestamp", spec.withdrawal_timestamp, _LONGEST_TIME),
    ]


def ignored_fields(manifest: Json) -> list[Fault]:
    kind = manifest.get("apiVersion"), manifest.get("kind")
    if kind == (NODES.api_version, NODES.name):
        return misshapen_taints(manifest)
    return misshapen_statuses(manifest) if kind == (PODS.api_version, PODS.name) else []

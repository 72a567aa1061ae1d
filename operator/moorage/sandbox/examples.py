"""Applies the example objects, and tells when the operator has answered them."""

import time
from functools import partial

from moorage.install.bundle import examples
from moorage.sandbox.api import Api, Object
from moorage.sandbox.processes import Process

_ANSWERED_BY = {
    "Placement": "Scheduled",
    "CloudProfile": "Ready",
    "LandscaperDeployment": "Scheduled",
    "Placeable": "Scheduled",
    "PodPool": "Ready",
    "ResourceRequest": "Scheduled",
    "Seed": "Schedulable",
    "Shoot": "Scheduled",
    "Space": "Scheduled",
    "SpaceProvisionerConfig": "Ready",
    "TargetScheduling": "Ready",
}
# Counts on targets follow the decisions after a short delay.
_QUIET_SECONDS = 0.5


def apply_examples(api: Api, operator: Process | None) -> None:
    """Each is answered before the next is applied, so every sandbox makes the same decisions."""
    manifests = examples()
    for manifest in manifests:
        api.apply(manifest)
        if operator:
            what = f"the example {manifest['kind']} {manifest['metadata']['name']}"
            operator.wait_until(partial(_is_answered, api, manifest), what)
    if operator:
        operator.wait_until(partial(_are_at_rest, api, manifests), "the examples to settle")


def _is_answered(api: Api, manifest: Object) -> bool:
    kind, status = manifest["kind"], _stored(api, manifest).get("status", {})
    if kind == "StatefulSet":
        return bool(status.get("readyReplicas") == manifest["spec"]["replicas"])
    if kind == "ServiceTargetConfig":
        return "observedGeneration" in status
    conditions = {condition["type"] for condition in status.get("conditions", [])}
    return kind not in _ANSWERED_BY or _ANSWERED_BY[kind] in conditions


def _are_at_rest(api: Api, manifests: list[Object]) -> bool:
    before = [_stored(api, manifest) for manifest in manifests]
    time.sleep(_QUIET_SECONDS)
    return before == [_stored(api, manifest) for manifest in manifests]


def _stored(api: Api, manifest: Object) -> Object:
    return api.get(manifest["kind"], manifest["metadata"]["name"], manifest["metadata"].get("namespace"))

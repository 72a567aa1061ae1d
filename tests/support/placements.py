"""Manifests of the fleet family, and its promises as a Recorder's changes show them.

Fleets and FleetClusters are cluster-scoped, so they are named after the test's namespace.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from kubernetes.utils import parse_quantity

from moorage.sandbox.api import Object
from tests.support.client import Client, manifest
from tests.support.promises import Load
from tests.support.recorder import Change


def fleet(api: Client, **spec: Any) -> Object:
    return manifest("Fleet", api.namespace, spec)


def cluster_name(api: Client, name: str) -> str:
    return f"{api.namespace}-{name}"


def fleet_cluster(api: Client, name: str, capacity: Object, labels: Object | None = None, **spec: Any) -> Object:
    spec = {"fleet": api.namespace, "capacity": capacity, **spec}
    return manifest("FleetCluster", cluster_name(api, name), spec, labels=labels or {})


def placement(api: Client, name: str, requests: Object, **spec: Any) -> Object:
    return manifest("Placement", name, {"fleet": api.namespace, "requests": requests, **spec})


def clusters_of(stored: Object) -> list[str]:
    return stored.get("status", {}).get("clusters", [])


def move_of(stored: Object) -> tuple[str, str] | None:
    move = stored.get("status", {}).get("move")
    return move and (move["from"], move["to"])


def by_resource(amounts: Mapping[str, Object]) -> Load:
    """{"oslo": {"cpu": "500m"}} becomes {"oslo/cpu": 0.5}."""
    return {f"{name}/{resource}": parse_quantity(it) for name in amounts for resource, it in amounts[name].items()}


def room_taken(stored: Object) -> Load:
    """On each of its clusters, and on the one that it is leaving."""
    size = stored.get("status", {}).get("requests", {}) | {"placements": 1}
    leaving = (move_of(stored) or ())[:1]
    return by_resource(dict.fromkeys([*clusters_of(stored), *leaving], size))


def quota_taken(stored: Object) -> Load:
    size = by_resource({stored["metadata"]["namespace"]: stored.get("status", {}).get("requests", {})})
    return {name: amount * len(clusters_of(stored)) for name, amount in size.items()}


def journeys(changes: Iterable[Change]) -> dict[str, list[list[str]]]:
    """By name, the successive `status.clusters` of each Placement, from its first decision on."""
    visited: dict[str, list[list[str]]] = {}
    for change in changes:
        name, clusters = change.object["metadata"]["name"], clusters_of(change.object)
        if clusters != visited.get(name, [[]])[-1]:
            visited.setdefault(name, []).append(clusters)
    return visited


def most_in_flight(changes: Iterable[Change]) -> int:
    moving: Counter[str] = Counter()
    most = 0
    for change in changes:
        moving[change.object["metadata"]["uid"]] = bool(move_of(change.object))
        most = max(most, moving.total())
    return most

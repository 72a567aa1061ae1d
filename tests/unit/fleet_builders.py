"""Short ways to put the fleet family's objects into a Rig."""

from moorage.families.fleet.models import CLUSTERS, FLEETS, PLACEMENTS
from moorage.kube.builtin import DEFINITIONS, NAMESPACES
from moorage.kube.times import format_time
from moorage.moves.models import DRAINS, PLANS
from tests.support.pure import NAMESPACE, Rig

ARRIVED = "moorage.dev/arrived"


def fleet_rig(clusters: str = "", spec=None, **settings) -> Rig:
    """The Fleet `default`, with clusters of 4 CPUs each."""
    rig = Rig("fleet", **settings)
    rig.store.set_access(DEFINITIONS, listed=True)
    rig.put(NAMESPACES, NAMESPACE)
    rig.put(FLEETS, "default", spec)
    for name in clusters.split():
        cluster(rig, name)
    return rig


def cluster(rig: Rig, name: str, capacity=None, labels=None, status=None, **spec) -> None:
    rig.put(CLUSTERS, name, {"capacity": {"cpu": 4} if capacity is None else capacity, **spec}, status, labels=labels)


def placement(rig: Rig, name: str, cpu=1, on: str = "", labels=None, **spec) -> None:
    start = {"startOn": on.split(), "copies": len(on.split())} if on else {}
    rig.put(PLACEMENTS, name, {"requests": {"cpu": cpu}, **start, **spec}, labels=labels)


def clusters_of(rig: Rig, name: str = "p") -> str:
    return " ".join(rig.get(PLACEMENTS, name, "status.clusters") or ())


def move_of(rig: Rig, name: str = "p") -> str:
    move = rig.get(PLACEMENTS, name, "status.move")
    return f"{move['from']}>{move['to']}" if move else ""


def set_health(rig: Rig, name: str, status: str, since=None, reason=None) -> None:
    health = {"type": "Healthy", "status": status}
    health |= {"lastTransitionTime": format_time(rig.now - since)} if since is not None else {}
    rig.patch(CLUSTERS, name, status={"conditions": [health | ({"reason": reason} if reason else {})]})


def arrive(rig: Rig, name: str, on: str) -> None:
    rig.patch(PLACEMENTS, name, annotations={ARRIVED: on})


def drain(rig: Rig, target: str = "a", name: str = "d", **spec) -> None:
    rig.settle()
    rig.put(DRAINS, name, {"target": {"kind": "FleetCluster", "name": target}, **spec})


def plan(rig: Rig, *moves: str, name: str = "m", kind: str = "Placement", **spec) -> None:
    """A move is such as `p a b`."""
    rig.settle()
    listed = [dict(zip(("namespace", "name", "from", "to"), (NAMESPACE, *it.split()), strict=True)) for it in moves]
    rig.put(PLANS, name, {"kind": kind, "moves": listed, **spec})


def install(rig: Rig, kind, version=None):
    """Another project's CRD. Returns the kind that the reconciler then asks for, which it finds listed."""
    versions = [{"name": version or kind.version, "served": True, "storage": True}]
    spec = {"group": kind.group, "names": {"kind": kind.name, "plural": kind.plural}, "versions": versions}
    rig.put(DEFINITIONS, kind.crd_name, spec, {"conditions": [{"type": "Established", "status": "True"}]})
    rig.settle()
    [served] = [it for it in rig.reconciler.extra_kinds if it.name == kind.name]
    rig.store.set_access(served, listed=True)
    return served

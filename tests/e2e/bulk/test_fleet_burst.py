"""Placements of mixed sizes and copies ask for twice the room, and the operator is killed among them."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.support import placements, promises
from tests.support.client import condition
from tests.support.placements import by_resource, clusters_of, quota_taken, room_taken
from tests.support.sizes import FULL
from tests.support.waiting import eventually

PLACEMENTS = 600 if FULL else 120
# Percentages of the fleet's room, uneven so that each resource is the first to run out somewhere.
SHARES = {
    "tiny": {"cpu": 4, "memory": 12, "placements": 12},
    "lean": {"cpu": 22, "memory": 8, "placements": 20},
    "narrow": {"cpu": 20, "memory": 20, "placements": 6},
    "large": {"cpu": 24, "memory": 30, "placements": 30},
    "huge": {"cpu": 30, "memory": 30, "placements": 32},
}
UNITS = {"cpu": "m", "memory": "Mi", "placements": ""}


def wishes():
    """Each Placement's size, in UNITS, and its copies."""
    pick = random.Random(13).choice
    sizes = ({"cpu": pick([250, 500, 2000, 7000]), "memory": pick([512, 1536, 8192])} for _ in range(PLACEMENTS))
    return [(size, pick([1, 1, 2, 3])) for size in sizes]


def part_of(amounts, percentages):
    return {resource: f"{amounts[resource] * it // 100}{UNITS[resource]}" for resource, it in percentages.items()}


def fits(wanted, free):
    return all(amount <= free[name] for name, amount in wanted.items())


def waiting_in_vain(stored, limits, quotas, limited):
    """The Placements that have no cluster although they fit."""
    free = Counter(limits | quotas)
    for load_of in (room_taken, quota_taken):
        free.subtract(promises.total(stored, load_of))
    clusters = {name.partition("/")[0] for name in limits}
    for waiting in (it for it in stored if not clusters_of(it)):
        size, copies = waiting["spec"]["requests"], waiting["spec"]["copies"]
        roomy = sum(fits(by_resource({name: size | {"placements": 1}}), free) for name in clusters)
        in_all = {name: amount * copies for name, amount in by_resource({limited: size}).items()}
        if roomy >= copies and (waiting["metadata"]["namespace"] != limited or fits(in_all, free)):
            yield waiting


def test_no_capacity_and_no_quota_is_passed_when_the_operator_is_killed_mid_burst(api, cluster, operators, record):
    asked = Counter()
    for size, copies in wishes():
        asked.update({resource: amount * copies for resource, amount in (size | {"placements": 1}).items()})
    room = {resource: amount // 2 for resource, amount in asked.items()}
    capacities = {name: part_of(room, shares) for name, shares in SHARES.items()}
    # Every third Placement is of the namespace with a quota, which is far below a third of the room.
    limited, quota = api.create_namespace(), part_of(room, {"cpu": 10, "memory": 10})
    its_own = {"matchLabels": {"kubernetes.io/metadata.name": limited}}
    tenants = [{"namespaceSelector": its_own, "quota": quota}, {"namespaceSelector": {}}]
    api.create(placements.fleet(api, tenants=tenants))
    for name, capacity in capacities.items():
        api.create(placements.fleet_cluster(api, name, capacity))
        api.wait_for("FleetCluster", placements.cluster_name(api, name), "Schedulable")
    manifests = [
        placements.placement(api, f"tenant-{number:03}", part_of(size, {"cpu": 100, "memory": 100}), copies=copies)
        for number, (size, copies) in enumerate(wishes())
    ]
    for manifest in manifests[::3]:
        manifest["metadata"]["namespace"] = limited
    history, everywhere = record("Placement", everywhere=True), cluster.client()

    def stored():
        return [it for it in everywhere.list("Placement") if it["spec"]["fleet"] == api.namespace]

    # Too few to fill the fleet come before the kill, so on any machine it falls in the middle.
    first, second = PLACEMENTS // 6, PLACEMENTS * 2 // 5
    with ThreadPoolExecutor(1) as background:
        api.create_all(manifests[:first])
        under_way = background.submit(api.create_all, manifests[first:second])
        eventually(lambda: sum(bool(clusters_of(it)) for it in stored()) > first // 2)
        operators.kill()
        the_rest = background.submit(api.create_all, manifests[second:])
        operators.forget_leases()
        operators.restart()
        under_way.result()
        the_rest.result()
    eventually(lambda: all(condition(it, "Scheduled") for it in stored()), timeout=120)

    limits = by_resource({placements.cluster_name(api, name): it for name, it in capacities.items()})
    quotas = by_resource({limited: quota})
    changes = [it for it in history.changes() if it.object["spec"]["fleet"] == api.namespace]
    promises.assert_never_over(limits, changes, room_taken)
    promises.assert_never_over(
        quotas, [it for it in changes if it.object["metadata"]["namespace"] == limited], quota_taken
    )
    copies = {it["metadata"]["name"]: it["spec"]["copies"] for it in manifests}
    for name, journey in placements.journeys(changes).items():
        assert [len(set(clusters)) for clusters in journey] == [copies[name]], "placed once, and whole"
    assert {condition(it, "Scheduled")["reason"] for it in stored()} == {"Placed", "Unschedulable", "QuotaExceeded"}

    # Nor was room lost with the process: none of those that wait would fit.
    eventually(lambda: not list(waiting_in_vain(stored(), limits, quotas, limited)))

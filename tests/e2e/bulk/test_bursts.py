"""Never over capacity: every family takes a burst at once, and the operator is killed in the middle of it."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.support import fleet, promises
from tests.support.client import condition, manifest
from tests.support.promises import amounts_offered, places_taken, total, vreplicas_held
from tests.support.sizes import FULL
from tests.support.waiting import eventually

SCALE = 5 if FULL else 1
DEMANDS, PLACES = 120 * SCALE, 80 * SCALE
# Uneven, so that some targets fill before the kill and others after it.
LIMITS = {"tiny": 2 * SCALE, "small": 8 * SCALE, "large": 30 * SCALE, "huge": 40 * SCALE}
POD_LIMITS = {f"pool-{ordinal}": PLACES // 4 for ordinal in range(4)}
SHARE = {"cpu": 400, "memory": 400 * 2**30, "pods": 400}
VREPLICAS_EACH, PEERS = 6, 24
LOAD_OF = {
    "Space": places_taken,
    "Instance": places_taken,
    "Shoot": places_taken,
    "Placeable": vreplicas_held,
    "ResourceOffer": amounts_offered,
}


def open_targets(api):
    api.create(fleet.cloud_profile(api.namespace))
    fleet.share_one_node(api, {resource: str(amount) for resource, amount in SHARE.items()})
    for name, limit in LIMITS.items():
        fleet.open_cluster(api, name, limit)
        api.create(fleet.target_config(name, limit))
        fleet.open_seed(api, name, api.namespace, limit)
    fleet.open_pool(api, "pool", pods=4, pod_capacity=PLACES // 4)


def demands(profile, numbers):
    for number in numbers:
        name = f"demand-{number:03}"
        yield from (manifest("Space", name), fleet.deployment(name), fleet.shoot(name, profile))
        if number % VREPLICAS_EACH == 0:
            yield fleet.placeable(name, "pool", VREPLICAS_EACH)
        if number % (DEMANDS // PEERS) == 0:
            yield fleet.resource_request(name)


def verdicts(api, kind):
    return Counter(condition(demand, "Scheduled").get("reason") for demand in api.list(kind))


def has_placed(api, kind):
    return any(LOAD_OF[kind](stored) for stored in api.list(kind))


def test_no_limit_is_passed_and_nothing_moves_when_the_operator_is_killed_mid_burst(api, operators, record):
    open_targets(api)
    records = {kind: record(kind) for kind in LOAD_OF}

    # Fewer than the places come before the kill, so on any machine it falls in the middle.
    with ThreadPoolExecutor(1) as background:
        api.create_all(demands(api.namespace, range(40 * SCALE)))
        under_way = background.submit(api.create_all, demands(api.namespace, range(40 * SCALE, 78 * SCALE)))
        for kind in LOAD_OF:
            eventually(lambda kind=kind: has_placed(api, kind))
        operators.kill()
        the_rest = background.submit(api.create_all, demands(api.namespace, range(78 * SCALE, DEMANDS)))
        operators.forget_leases()
        operators.restart()
        under_way.result()
        the_rest.result()

    for kind in ("Space", "LandscaperDeployment", "Shoot", "Placeable", "ResourceRequest"):
        eventually(lambda kind=kind: None not in verdicts(api, kind), timeout=120)

    limits = {
        "Space": LIMITS,
        "Instance": {f"{api.namespace}/{name}": limit for name, limit in LIMITS.items()},
        "Shoot": LIMITS,
        "Placeable": POD_LIMITS,
        "ResourceOffer": SHARE,
    }
    for kind, load_of in LOAD_OF.items():
        eventually(lambda kind=kind, load_of=load_of: total(api.list(kind), load_of) >= Counter(limits[kind]))
        promises.assert_never_over(limits[kind], records[kind].changes(), load_of)
    for kind in ("Space", "Instance", "Shoot"):
        promises.assert_none_moved(records[kind].changes())
    promises.assert_no_vreplica_moved(records["Placeable"].changes())
    expected = {"Placed": PLACES, "Unschedulable": DEMANDS - PLACES}
    for kind in ("Space", "LandscaperDeployment", "Shoot"):
        eventually(lambda kind=kind: verdicts(api, kind) == expected)
    eventually(lambda: verdicts(api, "ResourceRequest") == {"Placed": PEERS})

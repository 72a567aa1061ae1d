"""What `moorage plan` says of a random fleet is what the operator then does."""

import json
import random

import pytest

from moorage.kube.plain import dig
from tests.support import fleet
from tests.support.client import condition, manifest
from tests.support.sizes import FULL
from tests.support.waiting import eventually

DEMANDS = ("Space", "LandscaperDeployment", "Shoot", "ResourceRequest", "Placeable")
ROLES = [fleet.TENANT_ROLE, "gpu", "edge"]


def spaces(api, chance):
    clusters = [f"member-{n}" for n in range(5)]
    for name in clusters:
        memory = {"memoryUsagePercentPerNodeRole": {"worker": chance.randrange(100)}}
        yield manifest("ToolchainCluster", name) | {"status": memory}
        config = fleet.provisioner_config(
            name, chance.randint(4, 12), maxMemoryUtilizationPercent=chance.choice([0, 80])
        )
        config["spec"] |= {"enabled": chance.random() < 0.9, "placementRoles": [ROLES[0], chance.choice(ROLES[1:])]}
        yield config
    for n in range(45):
        target = chance.choice([*clusters, "absent"])
        own = {"moorage.dev/placed-on": target} if chance.random() < 0.7 else {}
        specs = [{}, {"targetClusterRoles": [chance.choice(ROLES)]}, {"targetCluster": target}]
        specs.append({"parentSpace": f"space-{(n + chance.randint(1, 44)) % 45}"})
        yield manifest("Space", f"space-{n}", chance.choices(specs, [3, 2, 3, 1])[0], annotations=own)
    yield fleet.drain(api, chance.choice(clusters), settleSeconds=0, maxInFlight=chance.randint(1, 3))


def deployments(api, chance):
    configs = [fleet.target_config(f"target-{n}", chance.randint(2, 7), chance.randint(1, 9)) for n in range(4)]
    configs[0]["spec"]["restricted"] = True
    yield from configs
    rules = [
        {
            "priority": chance.randrange(2),
            "selector": [{"matchTenant": {"id": f"tenant0{n}"}}],
            "serviceTargetConfigs": [
                {"name": f"target-{k}", "namespace": api.namespace} for k in chance.sample(range(4), 2)
            ],
        }
        for n in range(3)
    ]
    yield manifest("TargetScheduling", "rules", {"rules": rules})
    yield from (fleet.deployment(f"deployment-{n}", tenantId=f"tenant0{chance.randrange(5)}") for n in range(22))


def shoots(api, chance):
    cloud, regions = api.namespace, ["bergen", "tromso"]
    yield fleet.cloud_profile(cloud, regions=[{"name": region} for region in regions])
    for n in range(4):
        seed = fleet.seed(f"{cloud}-{n}", cloud) | {"status": {"allocatable": {"shoots": str(chance.randint(2, 5))}}}
        seed["spec"]["provider"]["region"] = chance.choice(regions)
        yield seed
    for n in range(20):
        version = chance.choice([{}, {"version": "1.34"}, {"version": "1.34.1"}, {"version": "1.29.0"}])
        shoot = fleet.shoot(f"shoot-{n}", cloud, region=chance.choice(regions), kubernetes=version)
        shoot["metadata"]["annotations"] = {"gardener.cloud/operation": "maintain"} if chance.random() < 0.4 else {}
        yield shoot


def peers(api, chance):
    fleet.share_one_node(
        api, {"cpu": str(chance.randint(4, 64)), "memory": f"{chance.randint(8, 99)}Gi", "pods": "110"}
    )
    for n in range(chance.randint(3, 6)):
        yield fleet.resource_request(f"peer-{n}", clusterIdentity={"clusterID": f"id-{chance.randrange(5)}"})


def placeables(api, chance):
    yield fleet.stateful_set("even", 3)
    yield manifest("PodPool", "even", {"statefulSet": "even", "podCapacity": chance.randint(5, 15), "zoneSpread": True})
    # Pods that start in order are packed as if all had been ready at once.
    growing = fleet.stateful_set("tight", 1)
    yield growing | {"spec": growing["spec"] | {"podManagementPolicy": "OrderedReady"}}
    packing = {"strategy": "pack", "autoscaling": {"maxReplicas": 3}}
    yield manifest("PodPool", "tight", {"statefulSet": "tight", "podCapacity": chance.randint(5, 10), **packing})
    for n in range(14):
        yield fleet.placeable(f"source-{n}", chance.choice(["even", "tight"]), chance.randint(1, 8))


def stored_decisions(api):
    """By kind and name: the targets, any amounts, and why it waits or is invalid."""
    children = {
        (it["kind"], it["metadata"]["name"]): it["spec"]
        for kind in ("Instance", "ResourceOffer")
        for it in api.list(kind)
    }
    decisions = {}
    for demand in (it for kind in DEMANDS for it in api.list(kind)):
        kind, name, scheduled = demand["kind"], demand["metadata"]["name"], condition(demand, "Scheduled")
        vreplicas = {it["podName"]: it["vreplicas"] for it in dig(demand, "status", "placements") or ()}
        config = dig(children.get(("Instance", name)), "serviceTargetConfigRef")
        offered = dig(children.get(("ResourceOffer", name)), "resourceQuota", "hard")
        named = dig(demand, "spec", "targetCluster"), dig(demand, "spec", "seedName"), offered and name
        targets = [*filter(None, named), *vreplicas, *([f"{config['namespace']}/{config['name']}"] if config else [])]
        trouble = scheduled["message"] if scheduled.get("status") == "False" else None
        decisions[kind, name] = targets, vreplicas or offered or {}, trouble
    return decisions


def planned_decisions(plan):
    for it in plan["decisions"]:
        is_in_trouble = it["action"] in ("wait", "invalid") and not it["message"].startswith("cannot leave")
        amounts = dig(it, "amounts", "to") or {}
        yield (it["kind"], it["name"]), (it["to"], amounts, it["message"] if is_in_trouble else None)


@pytest.mark.parametrize("seed", range(3 if FULL else 1))
def test_the_operator_does_what_the_plan_said(seed, api, cluster, operators):
    chance = random.Random(seed)
    operators.stop()
    for family in (placeables, spaces, deployments, shoots, peers):
        manifests = list(family(api, chance))
        chance.shuffle(manifests)
        for each in manifests:
            api.create(each)
    eventually(lambda: [condition(pod, "Ready").get("status") for pod in api.list("Pod")] == ["True"] * 4)

    plan = json.loads(cluster.moorage("plan", "-n", api.namespace, "-o", "json").stdout)
    dump = cluster.kubectl("get", "moorage,statefulsets,pods,nodes", "-A", "-o", "yaml").stdout
    from_dump = json.loads(cluster.moorage("plan", "-f", "-", "-n", api.namespace, "-o", "json", stdin=dump).stdout)
    assert (from_dump["decisions"], from_dump["targets"]) == (plan["decisions"], plan["targets"])
    assert {it["action"] for it in plan["decisions"]} >= {"place", "wait", "invalid"}
    expected = stored_decisions(api) | {key: it for key, it in planned_decisions(plan) if key[0] in DEMANDS}

    operators.restart(new_hashes=True)

    def is_as_planned():
        assert stored_decisions(api) == expected
        versions = {it["metadata"]["name"]: dig(it, "spec", "kubernetes", "version") for it in api.list("Shoot")}
        for it in plan["decisions"]:
            assert (
                "kubernetes.version" not in it["message"]
                or it["action"] != "place"
                or versions[it["name"]] in it["message"]
            )
        return True

    eventually(is_as_planned)
    again = json.loads(cluster.moorage("plan", "-n", api.namespace, "-o", "json").stdout)
    assert {it["action"] for it in again["decisions"]} <= {"wait", "invalid"}

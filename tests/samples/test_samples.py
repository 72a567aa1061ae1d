"""Manifests from the upstream projects apply unchanged, and get the right status.

They are not ours to ship, so they are read from beside the checkout.
"""

import pytest
import yaml

from tests.support import fleet
from tests.support.client import manifest
from tests.support.cluster import REPOSITORY
from tests.support.commands import as_data
from tests.support.promises import amounts_offered, total, vreplicas_held
from tests.support.waiting import eventually

SAMPLES = REPOSITORY.parent / "shared" / "samples"
pytestmark = pytest.mark.skipif(not SAMPLES.is_dir(), reason=f"there is no {SAMPLES}")


@pytest.fixture
def apply(api, cluster):
    """apply(PATTERN) applies those files in name order. In the end none of their folder may be left out."""
    applied = set()

    def apply_files(pattern):
        paths = sorted(SAMPLES.glob(pattern))
        assert paths
        for path in paths:
            objects = [found for found in yaml.safe_load_all(path.read_text()) if found]
            for found in objects:
                kind, name = found["kind"], found["metadata"]["name"]
                eventually(lambda kind=kind: api.serves(kind))
                if not api.resource(kind).namespaced:
                    api.own(kind, name)
            namespace = objects[0]["metadata"].get("namespace", api.namespace)
            cluster.kubectl("apply", "--validate=strict", "-n", namespace, "-f", path)
            applied.add(path)

    yield apply_files
    assert applied == {path for done in applied for path in done.parent.glob("*.yaml")}


def test_every_folder_has_a_test():
    assert {f"test_{folder.name}" for folder in SAMPLES.iterdir() if folder.is_dir()} <= globals().keys()


def test_spaces(api, apply):
    api.namespace = api.create_namespace("toolchain-host-operator")
    apply("spaces/*.yaml")

    [registered] = api.list("ToolchainCluster")
    api.wait_for("ToolchainCluster", registered["metadata"]["name"], "Ready", reason="SecretNotFound")
    configs = api.list("SpaceProvisionerConfig")
    assert len(configs) == 4
    for config in configs:
        name, spec = config["metadata"]["name"], config["spec"]
        api.wait_for("SpaceProvisionerConfig", name, "Ready", reason="ToolchainClusterNotFound")
        memory = {"memoryUsagePercentPerNodeRole": {"worker": 50}}
        api.create(manifest("ToolchainCluster", spec["toolchainCluster"]) | {"status": memory})
        api.wait_for("SpaceProvisionerConfig", name, "Ready")
        reason = "AllChecksPassed" if spec["enabled"] else "Disabled"
        api.wait_for("SpaceProvisionerConfig", name, "Schedulable", reason=reason)
    api.wait_for("Space", "space-sample", "Scheduled")


def test_profiles(api, apply):
    api.namespace = api.create_namespace("garden-local")
    for year, kubernetes in {2022: "1.23.6", 2026: "1.36.0"}.items():
        apply(f"profiles/cloudprofile-{year}.yaml")
        status = api.wait_for("CloudProfile", "local", "Ready")["status"]
        assert status["kubernetes"]["defaultVersion"] == kubernetes
        assert status["machineImages"][0]["defaultVersion"] == "1.0.0"

    apply("profiles/s*.yaml")

    for name in ("local", "local-wl"):
        spec = api.wait_for("Shoot", name, "Scheduled")["spec"]
        assert (spec["kubernetes"]["version"], spec["seedName"]) == ("1.36.0", "local")
    [worker] = api.get("Shoot", "local")["spec"]["provider"]["workers"]
    assert worker["machine"]["image"] == {"name": "local", "version": "1.0.0"}


def test_targets(api, apply):
    for namespace in ("laas-system", "my-namespace"):
        api.create_namespace(namespace)
    apply("targets/servicetargetconfig.yaml")
    eventually(lambda: api.get("ServiceTargetConfig", "default", "laas-system")["status"]["observedGeneration"])

    apply("targets/*.yaml")

    placed = api.wait_for("LandscaperDeployment", "test", "Scheduled")
    assert placed["status"]["dataPlaneType"] == "Internal"
    assert api.get("Instance", "test")["spec"]["serviceTargetConfigRef"]["namespace"] == "laas-system"
    api.wait_for("LandscaperDeployment", "test", "Scheduled", "my-namespace", reason="Unschedulable")


def test_peering(api, apply):
    api.create(manifest("SharingPolicy", "default", {"sharePercent": 100, "updateThresholdPercent": 0}))
    api.create(fleet.resource_request("peer"))
    slots = sum(int(node["status"]["allocatable"]["pods"]) for node in api.list("Node"))

    apply("peering/*.yaml")

    # The others ask for a virtual node or a resource that no Node has.
    eventually(lambda: api.get("Pod", "nginx-local")["spec"]["nodeName"])
    eventually(lambda: total(api.list("ResourceOffer"), amounts_offered)["pods"] == slots - 1)


def test_vreplicas(api, cluster, apply):
    apply("vreplicas/*.yaml")
    api.namespace = "sacura-sink-source"
    sources = {"crd": "kafkasources.sources.knative.dev"}
    fleet.open_pool(api, "pool", pods=2, pod_capacity=3, adopt=[sources])
    cluster.kubectl("label", "-n", api.namespace, "kafkasource/source", f"{fleet.POOL_LABEL}=pool")
    api.wait_for("PodPool", "pool", "Adopting", reason="Forbidden")

    api.create(fleet.adoption_role("sources.knative.dev", "kafkasources"))

    api.wait_for("PodPool", "pool", "Adopting")
    eventually(lambda: vreplicas_held(api.get("KafkaSource", "source")) == {"pool-0": 3, "pool-1": 2})

    api.patch("PodPool", "pool", {"spec": {"adopt": [sources, {"crd": "kafkabindings.bindings.knative.dev"}]}})
    api.wait_for("PodPool", "pool", "Adopting", reason="UnsuitableKind")


def test_check_passes_every_sample():
    found = as_data("check", "-f", SAMPLES)
    assert found["faults"] == []
    assert found["checked"] > 20


def test_the_plan_for_the_gardener_samples():
    names = "cloudprofile-2026", "seed", "shoot", "shoot-workerless"
    plan = as_data("plan", *(f"--filename={SAMPLES}/profiles/{name}.yaml" for name in names))

    with_workers, without = plan["decisions"]
    assert with_workers["to"] == without["to"] == ["local"]
    placed, services = "placed on local; kubernetes.version=1.36.0", "networking.services=10.4.0.0/16"
    assert without["message"] == f"{placed}, {services}"
    image = "provider.workers[0].machine.image"
    networks = f"networking.pods=10.3.0.0/16, {services}"
    assert with_workers["message"] == f"{placed}, {networks}, {image}.name=local, {image}.version=1.0.0"

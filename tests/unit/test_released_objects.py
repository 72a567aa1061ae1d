"""Today's reconcilers take over what commit 1031b1a stored, and change no decision."""

import pytest

from moorage.catalog import FAMILIES
from moorage.families.profiles.shoot_model import SHOOTS
from moorage.families.spaces.models import SPACES
from moorage.families.targets.models import INSTANCES
from moorage.kube.plain import dig, merged
from tests.compat.stored import STORED_AT, stored_objects
from tests.support.pure import Rig

MOVING_FROM = "moorage.dev/moving-from"
MAINTAINED = "example-profiles/weather"
KEPT_METADATA = ("uid", "labels", "annotations", "finalizers", "ownerReferences")


def opened(name: str) -> Rig:
    family = next(it for it in FAMILIES if it.name == name)
    rig = Rig(family, landscaper_namespace="laas-system", deployment="moorage-system/moorage")
    rig.now = STORED_AT
    for body in stored_objects():
        for kind in family.reads:
            if (kind.api_version, kind.name) == (body["apiVersion"], body["kind"]):
                rig.cluster.put(kind, body)
    return rig


def differences(old, new, path=""):
    """Where `new` has lost or changed a part of `old`. It may have more fields and conditions, and other wording."""
    if path.endswith(".conditions"):
        old, new = ({it["type"]: merged(it, {"message": None}) for it in each or ()} for each in (old, new))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        return [found for name in old for found in differences(old[name], new.get(name), f"{path}.{name}")]
    return [] if old == new else [f"{path}: {old!r} became {new!r}"]


def decided(body):
    return body.get("spec"), {name: body["metadata"].get(name) for name in KEPT_METADATA}


@pytest.mark.parametrize("family", ["spaces", "targets", "profiles", "peering", "vreplicas"])
def test_no_decision_changes_and_nothing_becomes_invalid(family):
    rig = opened(family)
    before = dict(rig.cluster.bodies)
    assert list(rig.reconciler.demands())
    assert [key for key in before if rig.store.unreadable(key)] == []

    rig.wait(120)

    after = rig.cluster.bodies
    assert after.keys() == before.keys()
    for key in before.keys() - {rig.key(SHOOTS, MAINTAINED)}:
        assert decided(after[key]) == decided(before[key]), key
        assert differences(before[key].get("status", {}), after[key].get("status", {})) == [], key
    reasons = {(key, it.get("reason")) for key in after for it in dig(after[key], "status", "conditions") or ()}
    assert [key for key, reason in reasons if reason == "Invalid"] == []


def test_a_pending_maintenance_is_carried_out_once():
    rig = opened("profiles")
    pending = rig.peek(SHOOTS, MAINTAINED, "status.pendingMaintenance")
    spec = rig.peek(SHOOTS, MAINTAINED, "spec")

    assert rig.get(SHOOTS, MAINTAINED, "spec") == merged(spec, {"kubernetes": {"version": "1.34.3"}})
    status = rig.get(SHOOTS, MAINTAINED, "status")
    assert pending["record"].items() <= status["lastMaintenance"].items()
    assert "pendingMaintenance" not in status
    assert rig.get(SHOOTS, MAINTAINED, "metadata.annotations") == {"moorage.dev/placed-on": "turku-1"}


def test_spaces_in_flight_arrive_and_the_next_leaves():
    rig = opened("spaces")
    for name in ("example-spaces/ada", "example-spaces/ada-dev"):
        assert rig.get(SPACES, name, "metadata.annotations")[MOVING_FROM] == "east"
        rig.patch(SPACES, name, status={"targetCluster": "north"})
        assert rig.get(SPACES, name, "metadata.annotations") == {"moorage.dev/placed-on": "north"}
    assert rig.get(SPACES, "example-spaces/cy", "metadata.annotations")[MOVING_FROM] == "east"


def test_an_instance_in_flight_settles_by_the_time_at_which_it_left():
    rig = opened("targets")
    rig.wait(3590)
    assert MOVING_FROM in rig.get(INSTANCES, "example-targets/bank-lab", "metadata.annotations")
    rig.wait(10)
    assert MOVING_FROM not in rig.get(INSTANCES, "example-targets/bank-lab", "metadata.annotations")


def test_a_shoot_in_flight_arrives_and_the_next_leaves():
    rig = opened("profiles")
    rig.patch(SHOOTS, "example-profiles/ferries", status={"seedName": "oslo-2"})
    assert rig.get(SHOOTS, "example-profiles/ferries", "metadata.annotations") == {"moorage.dev/placed-on": "oslo-2"}
    assert rig.get(SHOOTS, "example-profiles/tides", "metadata.annotations")[MOVING_FROM] == "oslo-1"

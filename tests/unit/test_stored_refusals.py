"""What `status`, `explain` and `plan` make of the refusals that the operator has stored."""

import pytest

from tests.support import fleet
from tests.support.client import manifest
from tests.support.commands import as_data, moorage, saved

DENIED = "could not be written: the webhook says no"
FEEDS = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "feeds.example.com"},
    "spec": {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"kind": "Feed", "plural": "feeds"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
            }
        ],
    },
}
FEED = {
    "apiVersion": "example.com/v1",
    "kind": "Feed",
    "metadata": {"name": "news", "labels": {"moorage.dev/pool": "p"}},
    "spec": {"readers": 2},
}
SET = {"kind": "StatefulSet", "metadata": {"name": "d", "labels": {"moorage.dev/pool": "p"}}, "spec": {"replicas": 1}}


def failing(body, type_, message, reason="WriteRefused"):
    return body | {"status": {"conditions": [{"type": type_, "status": "False", "reason": reason, "message": message}]}}


def pool(**spec):
    return manifest("PodPool", "p", {"statefulSet": "d", "podCapacity": 5, **spec})


def waiting(file):
    return {it["cause"]: [key["name"] for key in it["demands"]] for it in as_data("status", "-f", file)["waiting"]}


def test_a_refused_demand_shows_the_refusal_and_takes_no_room(tmp_path):
    refused = (failing(manifest("Space", it, {}), "Scheduled", f"Space default/{it} {DENIED}") for it in "ab")
    cluster = manifest("ToolchainCluster", "m", {}), fleet.provisioner_config("m", 1)
    file = saved(tmp_path, *cluster, *refused, manifest("Space", "c", {}))

    assert waiting(file) == {f"it {DENIED}": ["a", "b"], "there is room, and the operator has yet to decide": ["c"]}
    found = as_data("explain", "space/a", "-f", file)
    assert (found["decision"]["action"], found["decision"]["message"]) == ("wait", f"Space default/a {DENIED}")
    assert as_data("explain", "space/c", "-f", file)["notes"] == []
    assert f"Space default/a {DENIED}" in as_data("plan", "-f", file)["notes"]


@pytest.mark.parametrize(
    ("reason", "message"),
    [
        ("WriteRefused", f"Feed default/news {DENIED}"),
        ("Forbidden", "feeds.example.com is forbidden to Moorage: grant"),
    ],
)
def test_an_adopted_object_shows_the_refusal_on_its_pool(tmp_path, reason, message):
    adopting = pool(adopt=[{"crd": "feeds.example.com", "replicasPath": ".spec.readers"}])
    assert "there is room" in moorage("status", "-f", saved(tmp_path, FEEDS, FEED, SET, adopting)).stdout

    file = saved(tmp_path, FEEDS, FEED, SET, failing(adopting, "Adopting", message, reason))
    assert waiting(file) == {message.replace("Feed default/news", "it"): ["news"]}
    assert f"waits: {message}" in moorage("explain", "feed/news", "-f", file).stdout


def test_a_refused_scale_makes_no_room(tmp_path):
    scaling, demand = pool(autoscaling={"maxReplicas": 5}), manifest("Placeable", "v", {"pool": "p", "vreplicas": 8})
    assert "there is room" in moorage("status", "-f", saved(tmp_path, SET, scaling, demand)).stdout

    file = saved(tmp_path, SET, failing(scaling, "Autoscaling", f"StatefulSet default/d {DENIED}"), demand)
    for command in (("status",), ("explain", "placeable/v")):
        shown = moorage(*command, "-f", file).stdout
        assert "5/8 vreplicas placed" in shown
        assert shown.count(f"PodPool default/p: StatefulSet default/d {DENIED}") == 1


def test_one_condition_can_tell_of_several_objects(tmp_path):
    adopting = pool(adopt=[{"crd": "feeds.example.com", "replicasPath": ".spec.readers"}])
    other = FEED | {"metadata": FEED["metadata"] | {"name": "sport"}}
    stored = failing(adopting, "Adopting", f"Feed default/news {DENIED}; Feed default/sport {DENIED}")
    assert waiting(saved(tmp_path, FEEDS, FEED, other, SET, stored)) == {f"it {DENIED}": ["news", "sport"]}

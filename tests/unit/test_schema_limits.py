"""The schemas refuse a tenant's long lists and texts, and files saved from a cluster may still have them."""

from collections.abc import Iterator

import pytest

from moorage.install import crds
from tests.support.commands import as_data, moorage, saved

NOT_READ = {"Space": [".tierName"], "LandscaperDeployment": [".purpose"]}
BOUNDS = {"string": {"maxLength", "enum"}, "array": {"maxItems"}}
ROLES = {"targetCluster": "a", "targetClusterRoles": [f"r{n}" for n in range(65)]}


def unbounded(schema: dict, path: str = "") -> Iterator[str]:
    bounds = {"maxProperties"} if "additionalProperties" in schema else BOUNDS.get(schema.get("type"))
    if bounds and bounds.isdisjoint(schema):
        yield path
    for part in ("items", "additionalProperties"):
        yield from unbounded(schema[part], f"{path}[]") if part in schema else ()
    for name, inner in schema.get("properties", {}).items():
        yield from unbounded(inner, f"{path}.{name}")


@pytest.mark.parametrize("kind", ["Placement", "Space", "LandscaperDeployment", "Shoot", "Placeable", "PodPool"])
def test_all_that_a_tenant_writes_and_moorage_reads_is_bounded(kind):
    [definition] = (it for it in crds.definitions() if it["spec"]["names"]["kind"] == kind)
    for version in definition["spec"]["versions"]:
        assert list(unbounded(version["schema"]["openAPIV3Schema"]["properties"]["spec"])) == NOT_READ.get(kind, [])


def test_a_plan_refuses_a_new_object_past_a_limit(tmp_path):
    result = moorage("plan", "-f", saved(tmp_path, {"kind": "Space", "metadata": {"name": "s"}, "spec": ROLES}))
    assert result.exit_code == 2
    assert "Space/s: spec.targetClusterRoles: has 65 items, and may have at most 64" in result.output


def test_a_plan_counts_a_saved_object_past_a_limit(tmp_path):
    space = {"kind": "Space", "metadata": {"name": "s", "uid": "1"}, "spec": ROLES}
    plan = as_data("plan", "-f", saved(tmp_path, {"kind": "ToolchainCluster", "metadata": {"name": "a"}}, space))
    assert [(it["name"], it["after"]) for it in plan["targets"]] == [("a", 1)]


def test_check_finds_a_saved_object_past_a_limit(tmp_path):
    space = {"kind": "Space", "metadata": {"name": "s", "uid": "1"}, "spec": ROLES}
    result = moorage("check", "-f", saved(tmp_path, space))
    assert result.exit_code == 1
    assert "spec.targetClusterRoles: has 65 items, and may have at most 64" in result.output


@pytest.mark.parametrize(("edit", "status"), [({"tierName": "gold"}, 0), ({"targetClusterRoles": ["r"] * 66}, 2)])
def test_a_change_to_a_saved_object_is_refused_only_if_it_touches_what_is_past_a_limit(tmp_path, edit, status):
    space = {"kind": "Space", "metadata": {"name": "s"}, "spec": ROLES | edit}
    base = saved(tmp_path, space | {"metadata": {"name": "s", "uid": "1"}, "spec": ROLES}, name="base.yaml")
    assert moorage("plan", "--base", base, "-f", saved(tmp_path, space)).exit_code == status

"""A backup made as docs/spreadsheets.md says restores every decision, where only the fleet family is installed."""

import shlex
import sys
from pathlib import Path

from moorage.sandbox.operator_process import OperatorProcess
from tests.support.client import manifest
from tests.support.cluster import Cluster
from tests.support.pages import code_blocks
from tests.support.planes import QuickPlane
from tests.support.waiting import eventually

EXAMPLE = "docs/examples/saas"
TRICKY_LABELS = {"a": "y", "b": "1e3", "c": "0o7", "d": "1.30", "e": "null", "f": "2031-01-31", "g": ""}


def follow(cluster, block, folder):
    setting = f"PATH={shlex.quote(str(Path(sys.executable).parent))}:$PATH; cd {shlex.quote(str(folder))}"
    return cluster.run("bash", "-euc", f"{setting}\n{block}")


def decisions(api):
    return {
        (it["metadata"]["namespace"], it["metadata"]["name"]): (it["status"]["clusters"], it["status"]["requests"])
        for it in api.list("Placement")
        if it.get("status", {}).get("clusters")
    }


def test_an_export_restores_every_decision_on_an_empty_control_plane(api, cluster, tmp_path):
    for name in ("customers", "internal"):
        api.create_namespace(name)
    api.own("Fleet", "default")
    for line in Path(__file__).parents[2].joinpath(EXAMPLE, "clusters.csv").read_text().splitlines()[1:]:
        api.own("FleetCluster", line.partition(",")[0])
    cluster.kubectl("apply", "-f", EXAMPLE)
    source = cluster.client()
    eventually(lambda: len(decisions(source)) == 39)
    # A history that no spec tells: a move, a new cluster that would now be chosen first, and growth that waits.
    target = {"kind": "FleetCluster", "name": "iad-3"}
    api.create(manifest("Drain", "iad-3", {"target": target, "maxInFlight": 20, "settleSeconds": 1}))
    eventually(lambda: not any("iad-3" in clusters for clusters, _ in decisions(source).values()))
    api.create(manifest("FleetCluster", "ams-1", {"capacity": {"cpu": 90, "memory": "1Ti"}}, labels=TRICKY_LABELS))
    api.patch("Placement", "elm-retail", {"spec": {"requests": {"cpu": 400}}}, "customers")
    api.wait_for("Placement", "elm-retail", "Satisfied", "customers", reason="GrowthWaiting")
    before = decisions(source)
    backing_up, restoring = code_blocks("spreadsheets", "sh")

    notes = follow(cluster, backing_up, tmp_path).stderr

    assert "Placement customers/elm-retail waits to grow" in notes
    assert "Drain iad-3 is not exported" in notes
    assert "would not come back on" not in notes
    with QuickPlane() as plane:
        empty = Cluster.of(plane)
        empty.run("make", "--assume-old=venv", "deploy", "FAMILIES=fleet", f"VENV={sys.prefix}")
        restored = empty.client()
        assert {it["spec"]["group"] for it in restored.list("CustomResourceDefinition")} == {"moorage.dev"}
        empty.kubectl("wait", "crd", "--all", "--for=condition=Established")
        OperatorProcess(plane).wait_until_ready()
        empty.kubectl("apply", "-f", f"{EXAMPLE}/fleet.yaml")

        follow(empty, restoring, tmp_path)

        eventually(lambda: len(decisions(restored)) == len(before))
        restored.wait_for("Placement", "redwood-genomics", "Scheduled", "customers", reason="Unschedulable")
        assert decisions(restored) == before
        assert restored.get("FleetCluster", "ams-1")["metadata"]["labels"] == TRICKY_LABELS

"""The commands of the two walk-throughs, run as printed."""

import re
import shlex
import sys
from pathlib import Path

import yaml

from tests.support import promises
from tests.support.cluster import REPOSITORY
from tests.support.pages import code_blocks
from tests.support.waiting import eventually

ARGO_CONTROLLER = "system:serviceaccount:argocd:argocd-applicationset-controller"


def reserve_namespaces(api, *names):
    """A page creates these, and the test removes them. So they must not be anyone else's."""
    for name in names:
        eventually(lambda name=name: not api.find("Namespace", name))
        api.own("Namespace", name)


def follow(cluster, page):
    """Runs the page's shell blocks in one shell, and returns what they print."""
    finding_moorage = f"PATH={shlex.quote(str(Path(sys.executable).parent))}:$PATH"
    return cluster.run("bash", "-euo", "pipefail", "-c", "\n".join([finding_moorage, *code_blocks(page, "sh")])).stdout


def test_retiring_a_cluster(api, cluster, record):
    reserve_namespaces(api, "fleet")
    spaces = record("Space", everywhere=True)

    try:
        follow(cluster, "retiring-a-cluster")
    finally:
        left = [drain for drain in api.list("Drain") if drain["spec"]["target"].get("namespace") == "fleet"]
        for drain in left:
            api.own("Drain", drain["metadata"]["name"])

    assert left == []
    changes = [change for change in spaces.changes() if change.object["metadata"]["namespace"] == "fleet"]
    assert promises.journeys(changes) == {tenant: ["old", "new"] for tenant in ("ash", "birch", "cedar")}
    assert promises.total(api.list("Space", "fleet"), promises.places_taken) == {"new": 3}


def test_a_cluster_joined(api, cluster):
    reserve_namespaces(api, "shops")
    for kind, name in (("Fleet", "shops"), *(("FleetCluster", f"shops-{number}") for number in (1, 2, 3))):
        api.own(kind, name)

    try:
        output = follow(cluster, "rebalancing")
    finally:
        plans = [it for it in api.list("MovePlan") if it["spec"]["moves"][0]["namespace"] == "shops"]
        for plan in plans:
            api.own("MovePlan", plan["metadata"]["name"])

    assert code_blocks("rebalancing", "text")[0] in output
    assert output.endswith("Proposed: no moves.\n")
    assert [(it["status"]["next"], it["status"]["skippedCount"]) for it in plans] == [(2, 0)]
    eventually(lambda: [api.get("FleetCluster", f"shops-{n}")["status"]["usedPercent"] for n in (1, 2, 3)] == [60] * 3)


def test_tenants_onto_clusters_with_argo_cd(api, cluster):
    reserve_namespaces(api, "tenants", "argocd")

    output = follow(cluster, "argocd")

    assert code_blocks("argocd", "text")[0].strip() in output
    # From here on the test takes the generator's steps, with its identity.
    text = (REPOSITORY / "deploy/argocd/applicationset.yaml").read_text()
    application_set = yaml.safe_load(text)
    namespace = application_set["metadata"]["namespace"]
    generator = application_set["spec"]["generators"][0]["clusterDecisionResource"]
    shape = api.get("ConfigMap", generator["configMapRef"], namespace)["data"]
    path = f"/apis/{shape['apiVersion']}/namespaces/{namespace}/{shape['kind']}"
    listing = "get", "--raw", f"{path}?fieldSelector=metadata.name={generator['name']}", f"--as={ARGO_CONTROLLER}"
    [export] = yaml.safe_load(eventually(lambda: cluster.kubectl(*listing).stdout))["items"]
    [row] = export["status"][shape["statusListKey"]]

    assert row[shape["matchKey"]] == "malmo"
    used = set(re.findall(r"{{\.(\w+)}}", text))
    assert {"tenant", "server"} <= used <= {"name", "server", *row}

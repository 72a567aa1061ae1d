"""A made-up fleet of any size, as manifests. The same arguments give the same fleet."""

import random
from collections.abc import Iterator

_REGIONS = {
    "fra": "eu-central",
    "dub": "eu-west",
    "iad": "us-east",
    "pdx": "us-west",
    "sin": "ap-south",
    "syd": "ap-east",
}
_TRADES = "bank", "shop", "clinic", "studio", "airline", "school", "press", "lab"


def own(kind: str, name: str, spec: dict | None = None, **metadata) -> dict:
    return {
        "apiVersion": "moorage.dev/v1alpha1",
        "kind": kind,
        "metadata": {"name": name, **metadata},
        "spec": spec or {},
    }


def estate(clusters: int, placements: int, fullness: float = 0.7) -> Iterator[dict]:
    """Clusters of three sizes in up to six regions. Of the tenants, some must stay in one region, or in the EU."""
    chance = random.Random(1)
    sites = list(_REGIONS)[: max(min(clusters // 4, 6), 2)]
    yield own("Fleet", "default", {"failover": {}})
    cores = 0
    for number in range(clusters):
        site, cpu = sites[number % len(sites)], chance.choice([200, 400, 400, 800])
        labels = {"region": _REGIONS[site], "law": _REGIONS[site][:2]}
        capacity = {"cpu": cpu, "memory": f"{cpu * chance.choice([4, 4, 5])}Gi"}
        yield own("FleetCluster", f"{site}-{number // len(sites) + 1}", {"capacity": capacity}, labels=labels)
        cores += cpu
    weights = [min(chance.lognormvariate(0, 0.8), 8) for _ in range(placements)]
    unit = fullness * cores / sum(weights) / 1.2  # a fifth have two copies
    for number, weight in enumerate(weights):
        cpu = max(round(weight * unit * 2), 1) * 500
        spec = {"requests": {"cpu": f"{cpu}m", "memory": f"{-(-cpu * chance.choice([2, 4, 4, 6]) // 1000)}Gi"}}
        if (luck := chance.random()) < 0.2:
            spec |= {"copies": 2, "spread": {"topologyKey": "region"}, "priority": 1}
        elif luck < 0.36:
            spec |= {"clusterSelector": {"matchLabels": {"law": "eu"}}, "priority": 2}
        elif luck < 0.5:
            spec |= {"clusterSelector": {"matchLabels": {"region": _REGIONS[chance.choice(sites[:3])]}}, "priority": 3}
        yield own("Placement", f"{chance.choice(_TRADES)}-{number}", spec, namespace="customers")

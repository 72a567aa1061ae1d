"""When a config lets a Space into its cluster."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from moorage.engine.rules import FULL_STAGE, Way
from moorage.engine.verdict import Cause
from moorage.families.spaces.models import CLUSTERS, Cluster, Config
from moorage.families.spaces.probe import MEMORY_MEASURED
from moorage.kube import conditions
from moorage.kube.conditions import READY, SCHEDULABLE, Condition
from moorage.kube.objects import Key

TENANT_ROLE = "cluster-role.toolchain.dev.openshift.com/tenant"

_CONDITIONS = {
    "disabled": ("False", "Disabled"),
    "missing": ("False", "ToolchainClusterNotFound"),
    "not ready": ("False", "ToolchainClusterNotReady"),
    "draining": ("False", "Draining"),
    "full": ("False", "InsufficientCapacity"),
    "short of memory": ("False", "InsufficientCapacity"),
    "memory unknown": ("Unknown", "FailedToDetermineCapacity"),
}


class Ask(NamedTuple):
    namespace: str
    roles: tuple[str, ...] = ()
    parent: str | None = None
    parent_cluster: str | None = None


def is_healthy(cluster: Cluster) -> bool:
    ready = conditions.find(cluster.status, READY)
    proven = ready["status"] == "True" if ready else cluster.spec.secret_ref is None
    return proven and not cluster.deleting


def memory_of(config: Config, cluster: Cluster | None) -> dict[str, int]:
    """KubeSaw stores the figures on the config, so those stand until Moorage has measured the cluster itself."""
    if cluster is None:
        return {}
    measured = cluster.status.get("memoryUsagePercentPerNodeRole", {})
    if measured or cluster.spec.secret_ref is None or conditions.find(cluster.status, MEMORY_MEASURED):
        return measured
    return stored_memory(config)


def stored_memory(config: Config) -> dict[str, int]:
    return config.status.get("consumedCapacity", {}).get("memoryUsagePercentPerNodeRole", {})


def cluster_key(config: Config) -> Key:
    return CLUSTERS.key(config.key.namespace, config.spec.toolchain_cluster)


def ways_into(cluster: Cluster, configs: Sequence[Config], ask: Ask) -> Iterator[Way[Key]]:
    name = cluster.key.name
    first: tuple[Cause, ...] = ()
    if ask.parent and ask.parent_cluster != name:
        first = (Cause(1, "not the parent's", f"parent Space {ask.parent} is not on {name}"),)
    if not configs:
        fix = f"create an enabled SpaceProvisionerConfig for {name}"
        yield Way(cluster.key, (*first, Cause(2, "without config", "no SpaceProvisionerConfig names it", fix)))
    for config in configs:
        yield way_through(config, cluster, (*first, *_missing_roles(config, ask.roles)))


def way_through(config: Config, cluster: Cluster | None, first: tuple[Cause, ...] = ()) -> Way[Key]:
    return Way(
        cluster_key(config),
        (*first, *_closed(config, cluster), *_memory(config, cluster)),
        limit=config.spec.capacity_thresholds.max_number_of_spaces or None,
        limit_field=f"maxNumberOfSpaces on {config.key.name}",
        rule=f"SpaceProvisionerConfig {config.key.name}",
    )


def schedulable(causes: Sequence[Cause]) -> Condition:
    if not causes:
        return conditions.passed(SCHEDULABLE)
    return Condition(SCHEDULABLE, *_CONDITIONS[causes[0].code], causes[0].detail)


def not_found(config: Config) -> str:
    name = config.spec.toolchain_cluster
    return f'ToolchainCluster "{name}" does not exist' if name else "spec.toolchainCluster names no cluster"


def _missing_roles(config: Config, roles: Sequence[str]) -> Iterator[Cause]:
    for role in dict.fromkeys(roles):
        if role not in config.spec.placement_roles:
            fix = f"add {role} to placementRoles on {config.key.name}"
            yield Cause(3, "lacks role", f"lacks role {role}", fix, f"lacks role {role}", f"lack role {role}")


def _closed(config: Config, cluster: Cluster | None) -> Iterator[Cause]:
    name = config.key.name
    if config.deleting:
        yield Cause(4, "disabled", f"SpaceProvisionerConfig {name} is being deleted")
    elif not config.spec.enabled:
        yield Cause(4, "disabled", f"SpaceProvisionerConfig {name} is not enabled", f"set enabled on {name} to true")
    if cluster is None:
        yield Cause(5, "missing", not_found(config))
    elif cluster.deleting:
        yield Cause(6, "not ready", f"{_named(cluster)} is being deleted")
    elif not is_healthy(cluster):
        ready = conditions.find(cluster.status, READY)
        why = f"is not ready ({ready.get('reason') or ready['status']})" if ready else "has not been probed yet"
        yield Cause(6, "not ready", f"{_named(cluster)} {why}", f"make {_named(cluster)} ready")


def _memory(config: Config, cluster: Cluster | None) -> Iterator[Cause]:
    limit = config.spec.capacity_thresholds.max_memory_utilization_percent
    if not limit:
        return
    field = f"maxMemoryUtilizationPercent on {config.key.name}"
    memory = memory_of(config, cluster)
    if over := {role: use for role, use in sorted(memory.items()) if use >= limit}:
        uses = ", ".join(f"{role} at {use}%" for role, use in over.items())
        highest = max(over.values())
        fix = f"raise {field} to {highest + 1}" if highest < 100 else f"remove {field}"
        yield Cause(FULL_STAGE + 1, "short of memory", f"{uses}, and {field} is {limit}", fix)
    elif not memory:
        detail = f"{field} is {limit}, but the cluster has no memory figures"
        yield Cause(FULL_STAGE + 2, "memory unknown", detail, f"remove {field}")


def _named(cluster: Cluster) -> str:
    return f"ToolchainCluster {cluster.key.name}"

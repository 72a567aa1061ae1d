"""Keeps Spaces placed, and the status of configs and clusters true."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from moorage.engine.claims import Claim, Constraint
from moorage.engine.rules import Survey, Way, exact_ratio
from moorage.engine.verdict import Cause
from moorage.families.agenda import Tier
from moorage.families.answers import Load
from moorage.families.pacing import Report
from moorage.families.placing import PlacingReconciler
from moorage.families.probing import Probe
from moorage.families.reconciler import Settings, key_of
from moorage.families.spaces import rules
from moorage.families.spaces.models import CLUSTERS, CONFIGS, SPACES, Cluster, Config, Space
from moorage.families.spaces.probe import cluster_status
from moorage.kube import conditions
from moorage.kube.conditions import READY, SCHEDULED, Condition
from moorage.kube.faults import Fault, describe, listed
from moorage.kube.index import Index
from moorage.kube.objects import Key
from moorage.kube.plain import Json, present
from moorage.kube.store import Store
from moorage.kube.words import counted
from moorage.kube.writes import Write, set_status


class SpacesReconciler(PlacingReconciler):
    noun = "clusters"
    target_kind = CLUSTERS
    demand_kind = holder_kind = SPACES
    mismatches = ("lacks role", "not the parent's")

    def __init__(self, store: Store, settings: Settings) -> None:
        super().__init__(store, settings)
        self._clusters: Index[str, str] = Index()
        self._configs: Index[Key, Key] = Index()
        self._followers: Index[Key, Key] = Index()
        self._strays: Index[str, Key] = Index()
        """Spaces that name no existing cluster, by namespace. Their message lists those that exist."""
        self._faults: dict[Key, list[Fault]] = {}
        """Of the Spaces that have any."""
        self._outlines: dict[Key, object] = {}
        self._probes: dict[Key, Probe | None] = {}
        # A cluster's health decides where Spaces go, so it does not wait behind them.
        self._report_cluster = self.agenda.task(Tier.ANSWER, self._cluster_status)
        self._report_config = Report(self, self._config_status)
        self.watch(CLUSTERS, self._cluster_changed)
        self.watch(CONFIGS, self._config_changed)
        self.watch(SPACES, self._space_changed)

    def probed(self, cluster: Key, probe: Probe | None) -> None:
        if self._probes.get(cluster) != probe:
            self._probes[cluster] = probe
            self._report_cluster.add(cluster)

    # Changes

    def _cluster_changed(self, old: Cluster | None, new: Cluster | None) -> None:
        key = key_of(old, new)
        if old is None or new is None:
            self._clusters.set(key.namespace, key.name, present=new is not None)
            self.report.add_all((*self.ledger.holders(key), *self._strays[key.namespace]))
            for parent in self.ledger.holders(key):
                self.review.add_all(self._followers[parent])
        if new is None or (old and old.spec.secret_ref != new.spec.secret_ref):
            self._probes.pop(key, None)
        if old is None or new is None or (old.spec, old.status, old.deleting) != (new.spec, new.status, new.deleting):
            self._reconsider(key)
            self.target_changed(key)
            self._report_cluster.add(key)

    def _config_changed(self, old: Config | None, new: Config | None) -> None:
        key = key_of(old, new)
        self._configs.move(key, old and rules.cluster_key(old), new and rules.cluster_key(new))
        for cluster in {rules.cluster_key(it) for it in (old, new) if it}:
            self._reconsider(cluster)
        self._report_config.changed(old, new)

    def _reconsider(self, key: Key) -> None:
        before, outline = (
            self._outlines.pop(key, []),
            rules.outline(self.store.at(CLUSTERS, key), self._configs_of(key)),
        )
        if outline:
            self._outlines[key] = outline
        if outline != before:
            self.placer.reconsider(key.namespace)

    def _space_changed(self, old: Space | None, new: Space | None) -> None:
        key = key_of(old, new)
        if new and (faults := rules.faults(new)):
            self._faults[key] = faults
        else:
            self._faults.pop(key, None)
        if (old and old.spec.parent_space) or (new and new.spec.parent_space):
            self._followers.move(key, old and _parent_key(old), new and _parent_key(new))
        self.recount(key)
        self.revisit(key)
        if (old and old.spec.target_cluster) != (new and new.spec.target_cluster):
            for follower in self._followers[key]:
                self.recount(follower)
                self.revisit(follower)

    def target_changed(self, target: Key) -> None:
        self._report_config.later.add_all(self._configs[target])

    # Placement

    def scope_of(self, target: Key) -> str:
        return target.namespace

    def waits(self, demand: Space) -> bool:
        return not demand.spec.target_cluster and not demand.deleting and demand.key not in self._faults

    def ask(self, demand: Space) -> str:
        return demand.key.namespace

    def claim(self, demand: Space) -> Claim:
        namespace, roles = demand.key.namespace, demand.spec.target_cluster_roles
        if faults := self._faults.get(demand.key):
            return Claim(namespace, namespace, blocker=Cause(0, "invalid", describe(faults)))
        if not (name := demand.follows):
            needs = tuple(map(rules.needs_role, dict.fromkeys(roles))) if roles else rules.NEEDS_TENANT_ROLE
            return Claim(namespace, namespace, needs)
        parent = self.leader(demand)
        cluster, blocker = parent and parent.spec.target_cluster, None
        if cluster not in self._clusters[namespace]:
            cluster = None
            blocker = Cause(0, "parent not placed", f"parent Space {name} is not placed", f"get Space {name} placed")
        return Claim(namespace, namespace, (rules.needs_cluster_of(name, cluster),), blocker=blocker)

    def survey(self, ask: str) -> Survey[Key]:
        clusters = (it for name in sorted(self._clusters[ask]) if (it := self.store.get(CLUSTERS, ask, name)))
        return Survey([way for cluster in clusters for way in rules.ways_into(cluster, self._configs_of(cluster.key))])

    def spell_out(self, constraint: Constraint, way: Way[Key]) -> Cause:
        return rules.spell_out(constraint, way)

    def rank(self, way: Way[Key], load: int, all_limited: bool) -> int:
        return exact_ratio(load, way.limit) if all_limited and way.limit else load

    def standing(self, way: Way[Key], load: int, all_limited: bool) -> str:
        return f"{load / way.limit:.1%} of its limit" if all_limited and way.limit else counted(load, "Space")

    def decision(self, holder: Space) -> Key | None:
        name = holder.spec.target_cluster
        return Key(CLUSTERS, holder.key.namespace, name) if name else None

    def decision_spec(self, target: Key) -> Json:
        return {"targetCluster": target.name}

    def arrival(self, holder: Space) -> str | None:
        return holder.status.get("targetCluster")

    def obstacle(self, holder: Space) -> str:
        return f"invalid: {describe(faults)}" if (faults := self._faults.get(holder.key)) else ""

    def leader(self, holder: Space) -> Space | None:
        return self.store.at(SPACES, _parent_key(holder))

    def followers(self, holder: Any) -> Collection[Key]:
        return self._followers[holder.key]

    def is_reachable(self, target: Key) -> bool:
        cluster = self.store.at(CLUSTERS, target)
        return cluster is not None and rules.is_healthy(cluster)

    def loads(self) -> Iterator[Load]:
        for cluster in self.store.all(CLUSTERS):
            ways = rules.ways_into(cluster, self._configs_of(cluster.key))
            limits = [way.limit or 0 for way in ways]
            limit = max(limits) if all(limits) else None
            yield Load(cluster.key, self.ledger.stored_load(cluster.key), limit, self.problem(ways))

    def loads_of(self, subject: Key) -> list[Load]:
        config = self.store.at(CONFIGS, subject)
        return super().loads_of(rules.cluster_key(config) if config else subject)

    def closed_for_want_of_a_probe(self) -> Iterator[Key]:
        for cluster in self.store.all(CLUSTERS):
            if cluster.spec.secret_ref and not conditions.find(cluster.status, READY):
                well = replace(cluster, status={"conditions": [{"type": READY, "status": "True"}]})
                well.key, load = cluster.key, self.ledger.stored_load(cluster.key)
                ways = rules.ways_into(well, self._configs_of(cluster.key))
                if any(all(it.code == "memory unknown" for it in self.placer.causes(way, load)) for way in ways):
                    yield cluster.key

    def _configs_of(self, cluster: Key) -> list[Config]:
        keys = sorted(self._configs[cluster], key=lambda key: key.name)
        return [config for key in keys if (config := self.store.at(CONFIGS, key))]

    # Status

    def revisit(self, demand: Key) -> None:
        self.review.add(demand)
        if not self.settings.is_forecast:
            self.report.add(demand)

    def report_demand(self, key: Key) -> Write | None:
        space, scheduled = self.store.at(SPACES, key), self.scheduled(key)
        self._strays.set(key.namespace, key, present=scheduled is not None and scheduled.reason == "Invalid")
        return set_status(space, self.now, [scheduled]) if space and scheduled else None

    def scheduled(self, demand: Key) -> Condition | None:
        space = self.store.at(SPACES, demand)
        name = space and space.spec.target_cluster
        if name in self._clusters[demand.namespace]:
            return conditions.placed(f"placed on {name}")
        if space is None or (space.deleting and not name):
            return None
        if faults := self._faults.get(demand):
            return conditions.invalid(SCHEDULED, faults)
        if not name:
            return self.why_waiting(demand)
        existing = listed(sorted(self._clusters[demand.namespace]))
        fault = Fault("spec.targetCluster", f'no ToolchainCluster is named "{name}"; there are: {existing}')
        return conditions.invalid(SCHEDULED, [fault])

    def _cluster_status(self, key: Key) -> Write | None:
        cluster = self.store.at(CLUSTERS, key)
        return cluster and cluster_status(cluster, self._probes.get(key), self.now)

    def _config_status(self, key: Key) -> Write | None:
        config = self.store.at(CONFIGS, key)
        if config is None:
            return None
        target = rules.cluster_key(config)
        cluster = self.store.at(CLUSTERS, target)
        count = self.ledger.stored_load(target)
        missing = conditions.false(READY, "ToolchainClusterNotFound", rules.not_found(config))
        schedulable = rules.schedulable(self.placer.causes(rules.way_through(config, cluster), count))
        consumed = present(spaceCount=count, memoryUsagePercentPerNodeRole=rules.memory_of(config, cluster))
        fields = {"observedGeneration": config.metadata.generation, "consumedCapacity": consumed}
        return set_status(config, self.now, [conditions.passed() if cluster else missing, schedulable], fields)


def _parent_key(space: Space) -> Key | None:
    return SPACES.key(space.key.namespace, parent) if (parent := space.follows) else None

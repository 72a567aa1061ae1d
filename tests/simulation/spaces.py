from moorage.families.spaces.models import CLUSTERS, CONFIGS, SPACES
from moorage.families.spaces.rules import TENANT_ROLE
from moorage.kube.plain import dig
from tests.simulation.placing import DEMANDS, NS, PlacingScenario
from tests.simulation.scenario import condition, name_of


class Spaces(PlacingScenario):
    family = "spaces"
    _admitted = frozenset()
    target_kind, demand_kind, holder_kind = CLUSTERS, SPACES, SPACES

    def changes(self):
        return [*super().changes(), self.arrive, self.remove_config, *[self.change_parent] * 2]

    def set_target(self, rng, name):
        ready = {"type": "Ready", "status": rng.choice(["True"] * 7 + ["False"])}
        memory = rng.choice(({"worker": 40}, {"worker": 40}, {"worker": 90}, None))
        self.world.apply(CLUSTERS, NS, name, status={"conditions": [ready], "memoryUsagePercentPerNodeRole": memory})
        spec = {
            "toolchainCluster": name,
            "enabled": rng.random() < 0.9,
            "placementRoles": rng.choice(([TENANT_ROLE], [TENANT_ROLE], [TENANT_ROLE, "gpu"], ["gpu"])),
            "capacityThresholds": {
                "maxNumberOfSpaces": rng.choice((0, 1, 2, 2, 3, 3, 5)),
                "maxMemoryUtilizationPercent": rng.choice((0, 0, 0, 80)),
            },
        }
        self.world.apply(CONFIGS, NS, f"{name}-{rng.choice((1, 1, 2))}", spec=spec)

    def remove_config(self, rng):
        with self.world.changing_rules(rng):
            self.delete_any(rng, CONFIGS)

    def add_demand(self, rng):
        name, parent = rng.sample(DEMANDS, 2)
        spec = rng.choice(({}, {}, {"targetClusterRoles": ["gpu"]}, {"parentSpace": parent}, {"parentSpace": "d0"}))
        if not self.world.get(SPACES, NS, name) and spec.get("parentSpace") != name:
            self.world.apply(SPACES, NS, name, spec=spec)

    def change_parent(self, rng):
        """Mostly to a Space that is moving, as that is how a tenant could jump the queue."""
        spaces = self.world.all(SPACES)
        parents = [name_of(it) for it in spaces if self.source(it)] or DEMANDS
        with self.world.changing_rules(rng):
            if (space := self.any(rng, SPACES)) and (parent := rng.choice([*parents, None])) != name_of(space):
                self.world.edit(SPACES, space, spec={"parentSpace": parent, "targetClusterRoles": None})

    def arrive(self, rng):
        for space in self.world.all(SPACES):
            self.world.edit(SPACES, space, status={"targetCluster": self.decision(space)})

    def decision(self, holder):
        return dig(holder, "spec", "targetCluster")

    def decision_spec(self, name):
        return {"targetCluster": name}

    def arrival(self, holder):
        return dig(holder, "status", "targetCluster")

    def admit_group(self, holder):
        spaces, group = self.world.all(SPACES), [name_of(holder)]
        for member in group:
            following = (name_of(it) for it in spaces if dig(it, "spec", "parentSpace") == member)
            group += [it for it in following if it not in group]
        is_admitted, drain = group[0] in self._admitted, self.drain_of(self.source(holder))
        self._admitted = self._admitted - {group[0]}
        moving = [it for it in spaces if self.source(it) == self.source(holder)]
        is_within_budget = drain and len(moving) <= drain["spec"]["maxInFlight"]
        if is_admitted or is_within_budget or self.is_one_group(moving) or not self.world.rules_are_seen:
            self._admitted |= set(group[1:])
        return is_admitted

    def is_one_group(self, holders):
        names = [name_of(it) for it in holders]
        return (
            sum("targetClusterRoles" in it["spec"] or it["spec"].get("parentSpace") not in names for it in holders) <= 1
        )

    def limit(self, name):
        specs = [it["spec"] for it in self.world.all(CONFIGS) if it["spec"]["toolchainCluster"] == name]
        limits = [spec["capacityThresholds"]["maxNumberOfSpaces"] for spec in specs if spec["enabled"]]
        return None if 0 in limits else max(limits, default=0)

    def fits_somewhere(self, demand):
        return any(self._fits(demand["spec"], config["spec"]) for config in self.world.all(CONFIGS))

    def _fits(self, space, config):
        name, thresholds = config["toolchainCluster"], config["capacityThresholds"]
        cluster = self.target(name)
        if not cluster or not config["enabled"] or condition(cluster, "Ready")["status"] != "True":
            return False
        memory = dig(cluster, "status", "memoryUsagePercentPerNodeRole", "worker")
        if thresholds["maxMemoryUtilizationPercent"] and memory != 40:
            return False
        if "parentSpace" in space:
            suits = self.decision(self.world.get(SPACES, NS, space["parentSpace"])) == name
        else:
            suits = set(space.get("targetClusterRoles", [TENANT_ROLE])) <= set(config["placementRoles"])
        return suits and self.has_room(name, thresholds["maxNumberOfSpaces"] or None)

    def check_at_rest(self):
        super().check_at_rest()
        for config in self.world.all(CONFIGS):
            count = config["status"]["consumedCapacity"]["spaceCount"]
            assert count == self.loads()[config["spec"]["toolchainCluster"]]

"""A usable pool's pods, and how many it should have."""

import math
from collections.abc import Callable, Iterator
from itertools import islice

from moorage.families.vreplicas.layout import Layout, Member
from moorage.families.vreplicas.models import POOL_LABEL, Pool
from moorage.kube import conditions
from moorage.kube.builtin import NODES, PODS, StatefulSet
from moorage.kube.conditions import Condition
from moorage.kube.objects import Key
from moorage.kube.store import Store
from moorage.kube.times import parse_time

AUTOSCALING = "Autoscaling"
ZONE_LABEL = "topology.kubernetes.io/zone"
MOST_MEMBERS = 1000


def member_names(stateful_set: StatefulSet) -> list[str]:
    first = stateful_set.first_ordinal
    return [f"{stateful_set.key.name}-{first + n}" for n in range(min(stateful_set.replicas, MOST_MEMBERS))]


class Membership:
    """Remembers since when pods are unready or surplus. The pool's status carries that over a restart."""

    def __init__(self, pool: Pool) -> None:
        stored = {it.get("name", ""): parse_time(it.get("unreadySince")) for it in pool.status.get("pods", ())}
        self.unready_since = {name: since for name, since in stored.items() if since is not None}
        self.surplus_since = parse_time(pool.status.get("surplusSince"))
        self.members: dict[Key, Member] = {}
        self.nodes: set[str] = set()
        self.autoscaling: Condition | None = None
        self.scale_to: int | None = None
        self.deadlines: list[float] = []

    def clear(self) -> None:
        self.unready_since, self.members, self.nodes, self.deadlines = {}, {}, set(), []
        self.surplus_since = self.autoscaling = self.scale_to = None

    def observe(self, store: Store, pool: Pool, stateful_set: StatefulSet, now: float) -> None:
        earlier, self.unready_since, self.members, self.deadlines = self.unready_since, {}, {}, []
        self.nodes = set()
        for name in member_names(stateful_set):
            key = PODS.key(pool.key.namespace, name)
            pod = store.at(PODS, key)
            if pod and pod.controller != stateful_set.metadata.uid:
                pod = None
            if pod and pod.node:
                self.nodes.add(pod.node)
            node = pod and store.get(NODES, "", pod.node)
            zone = node.metadata.labels.get(ZONE_LABEL, "") if node else ""
            if pod and pod.ready and not pod.deleting:
                self.members[key] = Member(True, zone)
            else:
                since = self.unready_since[name] = earlier.get(name, math.floor(now))
                self.members[key] = Member(False, zone, self._is_past(since + pool.spec.unready_grace_seconds, now))

    def scale(self, pool: Pool, stateful_set: StatefulSet, wanted: int, now: float, *, may_shrink: bool) -> None:
        bounds, surplus_since = pool.spec.autoscaling, self.surplus_since
        self.surplus_since = self.autoscaling = self.scale_to = None
        if bounds is None:
            return
        if stateful_set.metadata.labels.get(POOL_LABEL) != pool.key.name:
            message = f"StatefulSet {stateful_set.key.name} lacks the label {POOL_LABEL}: {pool.key.name}"
            self.autoscaling = conditions.false(AUTOSCALING, "NotPermitted", message)
            return
        enough = -(-wanted // pool.spec.pod_capacity)
        needed = min(max(enough, bounds.min_replicas), bounds.max_replicas)
        if enough > needed:
            self.autoscaling = conditions.true(
                AUTOSCALING, "AtMaximum", f"maxReplicas is {needed}, and more are needed"
            )
        else:
            self.autoscaling = conditions.true(AUTOSCALING, "WithinLimits")
        if stateful_set.replicas < needed:
            self.scale_to = needed
        elif stateful_set.replicas > needed:
            self.surplus_since = math.floor(now) if surplus_since is None else surplus_since
            overdue = self._is_past(self.surplus_since + bounds.scale_down_delay_seconds, now)
            if overdue and may_shrink and all(member.ready for member in islice(self.members.values(), needed)):
                self.scale_to = needed

    def layout(self, pool: Pool, staying: int) -> Layout:
        members = dict(islice(self.members.items(), staying))
        return Layout(pool.spec.pod_capacity, pool.spec.strategy == "spread", pool.spec.zone_spread, members)

    def coming_changes(self, pool: Pool, load: Callable[[Key], int]) -> Iterator[tuple[float, str]]:
        if self.surplus_since is not None and pool.spec.autoscaling:
            time = self.surplus_since + pool.spec.autoscaling.scale_down_delay_seconds
            yield time, f"StatefulSet {pool.spec.stateful_set} is scaled down"
        for name, since in self.unready_since.items():
            if count := load(PODS.key(pool.key.namespace, name)):
                yield since + pool.spec.unready_grace_seconds, f"{count} vreplicas leave the unready pod {name}"

    def _is_past(self, deadline: float, now: float) -> bool:
        if deadline > now:
            self.deadlines.append(deadline)
        return deadline <= now

"""Stands in for the StatefulSet controller in a forecast, where pods are ready at once."""

from collections.abc import Iterator

from moorage.families.answers import Note
from moorage.families.hooks import StandIn
from moorage.families.vreplicas.members import member_names
from moorage.families.vreplicas.models import POOLS
from moorage.kube.builtin import PODS, STATEFUL_SETS, StatefulSet
from moorage.kube.memory import MemoryCluster
from moorage.kube.objects import Key
from moorage.kube.plain import Json, merged
from moorage.kube.store import Store

_READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}


class StatefulSetStandIn(StandIn):
    def __init__(self, cluster: MemoryCluster, store: Store) -> None:
        super().__init__(cluster, store)
        self._replicas: dict[Key, int] = {}
        """The replicas that each pool's StatefulSet had at the last look."""
        self._reasons: dict[Key, str] = {}
        """The StatefulSets whose pods are made up, and why."""

    def fill_in(self) -> None:
        for stateful_set in self._sets_in_use():
            pods = (PODS.key(stateful_set.key.namespace, name) for name in member_names(stateful_set))
            if stateful_set.replicas and not any(pod in self.cluster.bodies for pod in pods):
                self._start_pods(stateful_set, "has no pods in the input")

    def react(self) -> None:
        for stateful_set in self._sets_in_use():
            if self._replicas.setdefault(stateful_set.key, stateful_set.replicas) != stateful_set.replicas:
                self._replicas[stateful_set.key] = stateful_set.replicas
                self._start_pods(stateful_set, "is scaled")

    def notes(self) -> Iterator[Note]:
        for key, reason in self._reasons.items():
            text = f"{key} {reason}, so all its pods count as ready; those that do not exist yet have no zone."
            yield Note("assumed pods", text)

    def _sets_in_use(self) -> list[StatefulSet]:
        keys = (STATEFUL_SETS.key(pool.key.namespace, pool.spec.stateful_set) for pool in self.store.all(POOLS))
        return [it for key in dict.fromkeys(keys) if (it := self.store.at(STATEFUL_SETS, key))]

    def _start_pods(self, stateful_set: StatefulSet, reason: str) -> None:
        key, uid, names = stateful_set.key, stateful_set.metadata.uid, member_names(stateful_set)
        self._reasons.setdefault(key, reason)
        for pod in self.store.all(PODS):
            if pod.controller == uid and pod.key.name not in names:
                self.cluster.remove(pod.key)
        owner = {"apiVersion": STATEFUL_SETS.api_version, "kind": STATEFUL_SETS.name, "name": key.name, "uid": uid}
        for name in names:
            meta = {"name": name, "namespace": key.namespace, "ownerReferences": [owner | {"controller": True}]}
            ready: Json = {"metadata": meta | {"deletionTimestamp": None}, "status": _READY}
            self.cluster.put(PODS, merged(self.cluster.bodies.get(PODS.key(key.namespace, name)), ready))

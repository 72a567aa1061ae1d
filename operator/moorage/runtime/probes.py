"""Probes every ToolchainCluster that has a Secret, each in a task of its own."""

import asyncio
import contextlib
import time
from collections.abc import Callable

from moorage.families.reconciler import key_of
from moorage.families.spaces.kubeconfig import Refused, read_kubeconfig
from moorage.families.spaces.models import CLUSTERS, Cluster
from moorage.families.spaces.probe import Probe, not_ready
from moorage.families.spaces.reconciler import SpacesReconciler
from moorage.kube.builtin import one_secret
from moorage.kube.objects import Key
from moorage.kube.store import Store
from moorage.runtime.api import Api
from moorage.runtime.member import Member, tls_context
from moorage.runtime.mirror import mirror
from moorage.runtime.supervisor import Supervisor

SECRET_READER = "moorage-secret-reader"


class Probes:
    def __init__(
        self, api: Api, reconciler: SpacesReconciler, poke: Callable[[], None], supervisor: Supervisor
    ) -> None:
        self._api = api
        self._reconciler = reconciler
        self._poke = poke
        self._supervisor = supervisor
        self._tasks: dict[Key, asyncio.Task[None]] = {}
        reconciler.watch(CLUSTERS, self._cluster_changed)

    def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()

    def _cluster_changed(self, old: Cluster | None, new: Cluster | None) -> None:
        if old and new and old.spec == new.spec:
            return
        key = key_of(old, new)
        if task := self._tasks.pop(key, None):
            task.cancel()
        if new and new.spec.secret_ref:
            self._tasks[key] = self._supervisor.start(self._follow_secret(key, new.spec.secret_ref.name))

    async def _follow_secret(self, cluster: Key, name: str) -> None:
        """Starts probing anew whenever the Secret, or the right to read it, changes."""
        store, kind, changed = Store(), one_secret(cluster.namespace, name), asyncio.Event()
        store.subscribe(kind, lambda old, new: changed.set())
        store.on_access.append(lambda _: changed.set())
        probing: asyncio.Task[None] | None = None
        known: object = None
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(mirror(store, self._api, kind))
            while await changed.wait():
                changed.clear()
                secret = store.get(kind, cluster.namespace, name)
                state = store.is_forbidden(kind), secret is None, secret and secret.kubeconfig
                if state == known or not (store.is_listed(kind) or store.is_forbidden(kind)):
                    continue
                known = state
                if probing:
                    probing.cancel()
                if store.is_forbidden(kind):
                    advice = f"bind the ClusterRole {SECRET_READER} to its ServiceAccount in {cluster.namespace}"
                    self._tell(cluster, not_ready("SecretForbidden", f'Moorage may not read Secret "{name}"; {advice}'))
                elif secret is None:
                    self._tell(cluster, not_ready("SecretNotFound", f'Secret "{name}" does not exist'))
                else:
                    probing = tasks.create_task(self._probe_with(cluster, name, secret.kubeconfig))

    async def _probe_with(self, cluster: Key, secret: str, kubeconfig: str | None) -> None:
        try:
            access = await asyncio.to_thread(read_kubeconfig, kubeconfig)
            tls = await asyncio.to_thread(tls_context, access)
        except Exception as error:
            # No Secret may end the process, and an error that nobody foresaw could quote it.
            cause = error if isinstance(error, Refused | OSError) else "the kubeconfig is unusable"
            self._tell(cluster, not_ready("InvalidKubeconfig", f'Secret "{secret}": {cause}'))
            return
        async with Member(access, tls) as member:
            while True:
                started = time.monotonic()
                probe = not_ready("ClusterNotReachable", "the probe failed")
                # Whatever a member answers must spoil only its own status, and no traceback may quote it.
                with contextlib.suppress(Exception):
                    probe = await member.probe()
                self._tell(cluster, probe)
                await asyncio.sleep(started + self._api.timing.probe_seconds - time.monotonic())

    def _tell(self, cluster: Key, probe: Probe) -> None:
        self._reconciler.probed(cluster, probe)
        self._poke()

"""The API client that tests use: the sandbox's, with bulk creation, waiting and cleanup."""

import secrets
import ssl
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from moorage.catalog import CUSTOM_KINDS
from moorage.sandbox.api import Api, ApiError, Object, Objects
from tests.support.waiting import eventually


def manifest(kind: str, name: str, spec: Object | None = None, **metadata: Any) -> Object:
    """manifest("Space", "ann", {"tierName": "base"}, labels={"team": "a"})"""
    return {"kind": kind, "metadata": {"name": name, **metadata}} | ({} if spec is None else {"spec": spec})


def condition(stored: Object, condition_type: str) -> Object:
    """That condition of the object, or {}."""
    conditions = stored.get("status", {}).get("conditions", [])
    return next((found for found in conditions if found["type"] == condition_type), {})


class Client(Api):
    """`Api` has create, apply, get, list, patch, delete, watch and request. A refusal raises `ApiError`.

    `clean_up` removes the namespaces and cluster-scoped objects that `create` and `apply` made.
    """

    def __init__(self, server: str, tls: ssl.SSLContext, headers: Mapping[str, str]) -> None:
        super().__init__(server, tls, headers)
        self._owned: list[tuple[str, str]] = []

    def create(self, manifest: Object) -> Object:
        """Create it. A `status` in the manifest is written too."""
        stored = super().create(manifest)
        kind, metadata = manifest["kind"], stored["metadata"]
        if not self.resource(kind).namespaced:
            self.own(kind, metadata["name"])
        if "status" in manifest:
            return self.patch_status(kind, metadata["name"], manifest["status"], metadata.get("namespace"))
        return stored

    def apply(self, manifest: Object) -> Object:
        kind, name = manifest["kind"], manifest["metadata"]["name"]
        if not self.resource(kind).namespaced and not self.find(kind, name):
            self.own(kind, name)
        return super().apply(manifest)

    def create_all(self, manifests: Iterable[Object], concurrency: int = 16) -> Objects:
        """Create them concurrently, so in no particular order."""
        with ThreadPoolExecutor(concurrency) as workers:
            return [*workers.map(self.create, manifests)]

    def create_namespace(self, name: str | None = None) -> str:
        """Create one, by default with a random name. An earlier test's of that name is waited out."""
        if name:
            eventually(lambda: not self.find("Namespace", name))
        return self.create(manifest("Namespace", name or f"test-{secrets.token_hex(4)}"))["metadata"]["name"]

    def find(self, kind: str, name: str, namespace: str | None = None) -> Object | None:
        """Like `get`, but None if there is no such object."""
        try:
            return self.get(kind, name, namespace)
        except ApiError as error:
            if error.code == 404:
                return None
            raise

    def patch_status(self, kind: str, name: str, status: Object, namespace: str | None = None) -> Object:
        return self.patch(kind, name, {"status": status}, namespace, "status")

    def wait_for(
        self, kind: str, name: str, condition_type: str, namespace: str | None = None, **expected: str
    ) -> Object:
        """Wait until the condition is up to date and has these fields (by default status="True").

        Returns the object: api.wait_for("Space", "ann", "Scheduled", reason="Unschedulable")
        """
        __tracebackhide__ = True
        expected = expected or {"status": "True"}

        def matching() -> Object:
            stored = self.get(kind, name, namespace)
            found, generation = condition(stored, condition_type), stored["metadata"].get("generation")
            problem = f"{kind} {name} has {condition_type} {found}, not {expected} at generation {generation}"
            assert expected.items() <= found.items(), problem
            assert found.get("observedGeneration", generation) == generation, problem
            return stored

        return eventually(matching)

    def own(self, kind: str, name: str) -> None:
        """Have `clean_up` remove a cluster-scoped object that was made another way, such as by kubectl."""
        self._owned.append((kind, name))

    def clean_up(self, only_empty: str | None = None) -> None:
        """Afterwards nothing of this test's can affect a decision. Namespaces may linger; `only_empty` stays."""
        for kind, name in reversed(self._owned):
            if kind == "Namespace":
                if name != only_empty:
                    with suppress(ApiError):
                        self.delete("Namespace", name)
                self.empty(name)  # its controller would begin only 5 s later
        for kind, name in reversed(self._owned):
            if kind != "Namespace":
                self._remove(kind, name)
        self._owned.clear()

    def empty(self, namespace: str) -> None:
        """Removes all from it that bears on a decision."""
        kinds = [*(kind.name for kind in CUSTOM_KINDS if kind.namespaced), "StatefulSet", "Pod"]
        # Until none is found, as an owner that is still there brings its child back.
        while kinds := [kind for kind in kinds if self._delete_all(kind, namespace)]:
            for kind in kinds:
                for stuck in self.list(kind, namespace):
                    self._remove(kind, stuck["metadata"]["name"], namespace)

    def _delete_all(self, kind: str, namespace: str) -> bool:
        """Whether there were any."""
        try:
            return bool(self.request("DELETE", self.path(kind, namespace), {"gracePeriodSeconds": 0})["items"])
        except ApiError as error:
            if error.code != 404:  # the cluster need not have every family
                raise
            return False

    def _remove(self, kind: str, name: str, namespace: str | None = None) -> None:
        with suppress(ApiError):
            self.delete(kind, name, namespace, gracePeriodSeconds=0)
            if kind != "CustomResourceDefinition":
                self.patch(kind, name, {"metadata": {"finalizers": None}}, namespace)
        eventually(lambda: not self.find(kind, name, namespace))

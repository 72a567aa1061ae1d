"""A small blocking Kubernetes client that speaks plain JSON and names things by kind.

It is apart from the operator's, which is asynchronous, takes paths, and finds its cluster and proxy in the
environment. This one is called from plain scripts and threads, and reaches only the server that it is given.
"""

import ssl
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode

import orjson
import urllib3

Object = dict[str, Any]
Objects = list[Object]

_JSON = "application/json"
_TIMEOUT_SECONDS = 60
_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


class ApiError(Exception):
    """The API server said no."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message


@dataclass(frozen=True)
class Resource:
    api_version: str
    plural: str
    namespaced: bool

    def path(self, namespace: str | None = None, *rest: str | None) -> str:
        root = "/apis" if "/" in self.api_version else "/api"
        scope = ["namespaces", namespace] if self.namespaced and namespace else []
        return "/".join([root, self.api_version, *scope, self.plural, *filter(None, rest)])


class Api:
    """Safe to share between threads.

    Calls that name no namespace use `self.namespace`. If that is None, lists and watches span all.
    Manifests may leave out `apiVersion`.
    """

    def __init__(self, server: str, tls: ssl.SSLContext, headers: Mapping[str, str]) -> None:
        self.server = server
        self.namespace: str | None = None
        self._headers = headers
        self._pool = urllib3.PoolManager(
            ssl_context=tls, maxsize=64, retries=urllib3.Retry(connect=0, read=0, status=10, other=0)
        )
        self._resources: dict[str, Resource] = {}

    @classmethod
    def with_token(cls, server: str, authority: Path, token: str) -> Self:
        return cls(server, ssl.create_default_context(cafile=authority), {"Authorization": f"Bearer {token}"})

    def create(self, manifest: Object) -> Object:
        resource, namespace, body = self._locate(manifest)
        return self.request("POST", resource.path(namespace), body, fieldValidation="Strict")

    def apply(self, manifest: Object) -> Object:
        """Create or update, by server-side apply."""
        resource, namespace, body = self._locate(manifest)
        path = resource.path(namespace, body["metadata"]["name"])
        return self.request(
            "PATCH", path, body, "application/apply-patch+yaml", fieldManager="moorage-sandbox", force="true"
        )

    def get(self, kind: str, name: str, namespace: str | None = None) -> Object:
        return self.request("GET", self.path(kind, namespace, name))

    def list(self, kind: str, namespace: str | None = None, **query: str) -> Objects:
        """`query` takes the API's own parameters, such as labelSelector."""
        items: Objects = self.request("GET", self.path(kind, namespace), None, **query)["items"]
        return items

    def patch(
        self, kind: str, name: str, changes: Object, namespace: str | None = None, subresource: str = ""
    ) -> Object:
        """Merge-patch: None removes a field, and a list replaces the stored one."""
        path = self.path(kind, namespace, name, subresource)
        return self.request("PATCH", path, changes, "application/merge-patch+json", fieldValidation="Strict")

    def delete(self, kind: str, name: str, namespace: str | None = None, **options: Any) -> None:
        """Ask for deletion, without waiting. `options` are DeleteOptions."""
        self.request("DELETE", self.path(kind, namespace, name), options)

    def watch(self, kind: str, namespace: str | None = None, **query: str) -> Iterator[tuple[str, Object]]:
        """Yield (type, object) until the server ends the watch."""
        response = self._send("GET", self.path(kind, namespace), {"watch": "true", **query}, timeout=None)
        with response:
            for line in response:
                event = orjson.loads(line)
                if event["type"] == "ERROR":
                    raise ApiError(event["object"]["code"], event["object"]["message"])
                yield event["type"], event["object"]

    def request(
        self, method: str, path: str, body: Object | None = None, content_type: str = _JSON, **query: str
    ) -> Object:
        reply: Object = orjson.loads(self._send(method, path, query, body, content_type).data)
        return reply

    def text(self, path: str) -> str:
        """GET something that is not JSON, such as /metrics."""
        return self._send("GET", path, {}, accept="*/*").data.decode()

    def is_ready(self) -> bool:
        try:
            return self.text("/readyz") == "ok"
        except (ApiError, urllib3.exceptions.HTTPError):
            return False

    def serves(self, kind: str) -> bool:
        if kind not in self._resources:
            self._discover()
        return kind in self._resources

    def resource(self, kind: str) -> Resource:
        if not self.serves(kind):
            raise ApiError(404, f"the server has no kind {kind}")
        return self._resources[kind]

    def path(self, kind: str, namespace: str | None = None, *rest: str | None) -> str:
        return self.resource(kind).path(namespace or self.namespace, *rest)

    def _locate(self, manifest: Object) -> tuple[Resource, str | None, Object]:
        preferred = self.resource(manifest["kind"])
        body = {"apiVersion": preferred.api_version, **manifest}
        resource = Resource(body["apiVersion"], preferred.plural, preferred.namespaced)
        return resource, manifest["metadata"].get("namespace", self.namespace), body

    def _discover(self) -> None:
        # Groups and versions come in order of preference, so the first of each kind wins.
        for root in ("/api", "/apis"):
            for group in orjson.loads(self._send("GET", root, {}, accept=_DISCOVERY).data)["items"]:
                for version in group["versions"]:
                    api_version = f"{group['metadata'].get('name', '')}/{version['version']}".lstrip("/")
                    for served in version.get("resources", []):
                        resource = Resource(api_version, served["resource"], served["scope"] == "Namespaced")
                        self._resources.setdefault(served["responseKind"]["kind"], resource)

    def _send(
        self,
        method: str,
        path: str,
        query: Mapping[str, str],
        body: Object | None = None,
        content_type: str = _JSON,
        accept: str = _JSON,
        timeout: float | None = _TIMEOUT_SECONDS,
    ) -> urllib3.BaseHTTPResponse:
        response = self._pool.request(
            method,
            f"{self.server}{path}?{urlencode(query)}",
            body=None if body is None else orjson.dumps(body),
            headers={**self._headers, "Content-Type": content_type, "Accept": accept},
            timeout=timeout,
            preload_content=False,
        )
        if response.status < 400:
            return response
        is_status = response.headers.get("Content-Type") == _JSON
        raise ApiError(response.status, response.json()["message"] if is_status else response.data.decode())

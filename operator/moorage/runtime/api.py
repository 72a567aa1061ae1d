"""Requests to the API server. The `kubernetes` client supplies the credentials, and bodies stay plain JSON."""

import json
import os
import ssl
import sys
import time
from collections.abc import AsyncIterator, Mapping
from http import HTTPStatus
from typing import Any, NamedTuple, Self

import aiohttp
import yaml
from kubernetes import config as kubeconfig
from kubernetes.client import Configuration

from moorage import __version__
from moorage.kube.objects import Kind
from moorage.kube.plain import Json
from moorage.runtime.timing import Timing

PAGE_SIZE = 500

NETWORK_ERRORS = (aiohttp.ClientError, TimeoutError, json.JSONDecodeError)


class NoCredentials(Exception):
    """The message says what to do."""


class ApiError(Exception):
    """The server answered with a failure."""

    def __init__(self, code: int, message: str, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.code = code
        self.retry_after = retry_after


FAILURES = (ApiError, *NETWORK_ERRORS)


def describe(error: BaseException) -> str:
    return str(error) or type(error).__name__


class Credentials:
    """From a kubeconfig, or from the pod's ServiceAccount where no kubeconfig is named."""

    def __init__(self, path: str | None = None, context: str | None = None) -> None:
        self._path, self._context = path or os.environ.get("KUBECONFIG"), context
        self._loaded_at = time.monotonic()
        self._in_cluster = not self._path and not context and "KUBERNETES_SERVICE_HOST" in os.environ
        self._settings = self._load()
        self._header: str | None = None
        self._ask_again_at = 0.0
        self.server: str = self._settings.host.rstrip("/")
        self.server_name: str | None = self._settings.tls_server_name
        self.proxy: str | None = self._settings.proxy
        try:
            self.tls = ssl.create_default_context(cafile=self._settings.ssl_ca_cert)
            self._load_certificate()
        except OSError as error:
            raise NoCredentials(f"a certificate in the kubeconfig is unusable ({error}); replace it") from error
        if not self._settings.verify_ssl:
            self.tls.check_hostname, self.tls.verify_mode = False, ssl.CERT_NONE

    @property
    def namespace(self) -> str:
        """The context's namespace."""
        if self._in_cluster:
            return "default"
        contexts, current = kubeconfig.list_kube_config_contexts(self._path)
        chosen = next((it for it in contexts if it["name"] == self._context), current)
        return str(chosen["context"].get("namespace") or "default")

    def authorization(self) -> str | None:
        """The header's value. The client renews a token that it knows to be due, but asking it is slow."""
        if (now := time.monotonic()) > self._ask_again_at:
            self._header = next((setting["value"] for setting in self._settings.auth_settings().values()), None)
            self._ask_again_at = now + 1
        return self._header

    def renew(self) -> None:
        """Reads everything again, after the server has rejected what was read before."""
        if time.monotonic() - self._loaded_at > 1:
            self._loaded_at = time.monotonic()
            try:
                self._settings, self._ask_again_at = self._load(), 0.0
                self._load_certificate()
            except (NoCredentials, OSError):
                return  # caught in the middle of being replaced; the next rejection tries again

    def _load(self) -> Any:
        settings = Configuration()
        try:
            if self._in_cluster:
                kubeconfig.load_incluster_config(settings)
            else:
                kubeconfig.load_kube_config(self._path, self._context, settings, persist_config=False)
        except (kubeconfig.ConfigException, yaml.YAMLError, OSError, ValueError, TypeError) as error:
            cause = describe(error).splitlines()[0].rstrip(".")
            advice = "check --context and KUBECONFIG" if self._context else "set KUBECONFIG or pass --kubeconfig"
            raise NoCredentials(f"no cluster to talk to ({cause}); {advice}") from error
        return settings

    def _load_certificate(self) -> None:
        if self._settings.cert_file:
            self.tls.load_cert_chain(self._settings.cert_file, self._settings.key_file)


class Page(NamedTuple):
    items: list[Json]
    version: int


class Api:
    def __init__(self, credentials: Credentials, timing: Timing | None = None) -> None:
        sys.setrecursionlimit(25_000)  # the API server stores JSON nested 10,000 deep, and a list is parsed whole
        self.credentials = credentials
        self.timing = timing or Timing()
        self._connector = aiohttp.TCPConnector(ssl=credentials.tls, limit=0)
        self._session = self.session()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()
        await self._connector.close()

    def session(self, *middlewares: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
        """A session over the same connections and credentials."""
        return aiohttp.ClientSession(
            connector=self._connector,
            connector_owner=False,
            headers={"User-Agent": f"moorage/{__version__}", "Accept": "application/json"},
            skip_auto_headers=("Accept-Encoding",),  # inside a cluster, compressing costs more than it saves
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=self.credentials.proxy,
            middlewares=(*middlewares, self._authenticate),
        )

    async def send(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        query: Mapping[str, str] | None = None,
        seconds: float = 30,
    ) -> Json:
        """Raises one of FAILURES."""
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        async with self._session.request(
            method,
            self.credentials.server + path,
            params=query,
            data=None if body is None else json.dumps(body).encode(),
            headers={"Content-Type": content_type},
            timeout=aiohttp.ClientTimeout(total=seconds),
        ) as response:
            await raise_for_status(response)
            reply: Json = json.loads(await response.read())
            return reply

    async def pages(self, kind: Kind[Any]) -> AsyncIterator[Page]:
        """Lists without a resourceVersion, so the result is no older than the request."""
        query = {**_selectors(kind), "limit": str(PAGE_SIZE)}
        while True:
            reply = await self.send("GET", kind.path(kind.only_namespace), query=query, seconds=65)
            yield page_of(reply)
            if not (token := reply["metadata"].get("continue")):
                return
            query["continue"] = token

    async def events(self, kind: Kind[Any], since: str) -> AsyncIterator[Json]:
        """One watch, until the server ends it."""
        query = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(self.timing.watch_seconds)}
        async with self._session.get(
            self.credentials.server + kind.path(kind.only_namespace),
            params={**_selectors(kind), **query, "resourceVersion": since},
            timeout=aiohttp.ClientTimeout(sock_connect=10, sock_read=self.timing.silence_seconds),
        ) as response:
            await raise_for_status(response)
            unfinished = b""
            async for chunk in response.content.iter_any():
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                for line in lines:
                    event = json.loads(line)
                    if event["type"] == "ERROR":
                        raise ApiError(event["object"].get("code", 0), event["object"].get("message", ""))
                    yield event

    async def _authenticate(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        if authorization := self.credentials.authorization():
            request.headers["Authorization"] = authorization.strip()
        request.server_hostname = self.credentials.server_name
        response = await send(request)
        if response.status == HTTPStatus.UNAUTHORIZED:
            self.credentials.renew()
        return response


def page_of(reply: Json) -> Page:
    return Page(reply.get("items") or [], int(reply["metadata"]["resourceVersion"]))


async def raise_for_status(response: aiohttp.ClientResponse) -> None:
    if response.ok:
        return
    text = await response.text(errors="replace")
    try:
        message = str(json.loads(text)["message"])
    except (ValueError, KeyError, TypeError):
        message = f"{response.status} {text.strip()[:200] or response.reason}"
    retry_after = response.headers.get("Retry-After", "")
    raise ApiError(response.status, message, float(retry_after) if retry_after.isdecimal() else 0.0)


def _selectors(kind: Kind[Any]) -> dict[str, str]:
    selectors = {"labelSelector": kind.only_label} if kind.only_label else {}
    if kind.only_name:
        escaped = kind.only_name.translate({ord(special): f"\\{special}" for special in "\\,="})
        selectors["fieldSelector"] = f"metadata.name={escaped}"
    return selectors

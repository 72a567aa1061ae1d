"""Kopf's part in watching: event handlers on the main kinds and Moorage's own, which only fill the store.

Kopf neither says when a list is complete nor reports what was deleted while it was not watching, and it ends the
process on errors that Moorage must outlive. A middleware on its session makes up for all three.
"""

import asyncio
import itertools
import json
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any, cast

import aiohttp
import kopf
from yarl import URL

from moorage.kube.objects import Kind
from moorage.kube.plain import Json
from moorage.kube.store import HistoryRewound
from moorage.runtime.api import FAILURES, ApiError, describe, page_of, raise_for_status
from moorage.runtime.feeds import Feeds
from moorage.runtime.mirror import list_into, note_failure
from moorage.runtime.supervisor import Supervisor
from moorage.runtime.timing import Timing


class _NoDiffBase(kopf.DiffBaseStorage):
    """The default copies every body in depth, for change handlers that Moorage does not have."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


def kopf_settings(timing: Timing) -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.scanning.disabled = True  # it misses CRDs that arrive during a gap, and races with their removal
    settings.persistence.diffbase_storage = _NoDiffBase()
    settings.queueing.idle_timeout = 0.1
    settings.queueing.exit_timeout = 0.5
    settings.networking.request_timeout = None  # the middleware may hold a request for as long as a CRD is away
    settings.networking.error_backoffs = itertools.repeat(1.0)
    settings.watching.server_timeout = timing.watch_seconds
    settings.watching.inactivity_timeout = timing.silence_seconds
    return settings


class KopfWatches:
    def __init__(self, feeds: Feeds, kinds: Iterable[Kind[Any]], supervisor: Supervisor) -> None:
        self._feeds, self._store, self._api = feeds, feeds.store, feeds.api
        self._supervisor = supervisor
        self._kinds = {URL(self._api.credentials.server + kind.path()).path: kind for kind in kinds}
        self._failing: set[Kind[Any]] = set()

    def register(self, registry: kopf.OperatorRegistry) -> None:
        @kopf.on.login(registry=registry)
        async def login(**_: Any) -> kopf.AiohttpSession:
            session = self._api.session(self._middleware)
            return kopf.AiohttpSession(server=self._api.credentials.server, aiohttp_session=session)

        for kind in self._kinds.values():
            kopf.on.event(kind.group, kind.version, kind.plural, id=kind.plural, param=kind, registry=registry)(
                self._on_event
            )

    async def _on_event(self, *, event: kopf.RawEvent, param: Any = None, **_: Any) -> None:
        if self._feeds.is_live(param):
            take = self._store.remove if event["type"] == "DELETED" else self._store.put
            try:
                take(param, cast(Json, event["object"]))
            except Exception as error:
                self._supervisor.fail(error)  # Kopf would log it and go on with a store that lacks the change

    async def _middleware(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        kind = self._kinds.get(request.url.path)
        if kind:
            await self._feeds.hand_to_kopf(kind)
        try:
            async with asyncio.timeout(65):
                if kind is None:
                    return await self._discover(request, send)
                response = await (self._watch if "watch" in request.url.query else self._list)(kind, request, send)
        except HistoryRewound as error:
            self._supervisor.fail(error)
            raise aiohttp.ClientConnectionError from error
        except FAILURES as error:
            if kind and self._feeds.is_live(kind):
                note_failure(self._store, kind, error, log=kind not in self._failing)
                self._failing.add(kind)
            await asyncio.sleep(error.retry_after if isinstance(error, ApiError) else 0)
            # The one kind of error that Kopf retries for good, whatever the request was.
            raise aiohttp.ClientConnectionError(describe(error)) from error
        self._failing.discard(kind)
        return response

    async def _discover(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        response = await send(request)
        if response.status != 404:  # a group that has just gone, which Kopf passes over
            await raise_for_status(response)
        return response

    async def _list(
        self, kind: Kind[Any], request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        self._store.set_access(kind, listed=False)
        with self._store.listing(kind) as take_page:
            response = await send(request)
            await raise_for_status(response)
            take_page(*page_of(json.loads(await response.read())))
        return response

    async def _watch(
        self, kind: Kind[Any], request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        if kind in self._failing:
            # Kopf would resume where it was, and nothing would say when it had caught up.
            version = await list_into(self._store, self._api, kind)
            request.url = request.url.update_query(resourceVersion=version)
        response = await send(request)
        await raise_for_status(response)
        response.content = cast(aiohttp.StreamReader, _UpToError(response.content, lambda: self._interrupted(kind)))
        return response

    def _interrupted(self, kind: Kind[Any]) -> None:
        self._failing.add(kind)
        if self._feeds.is_live(kind):
            self._store.set_access(kind, listed=False)


class _UpToError:
    """A watch's stream that ends, as a lost connection would, where the server reports an error in it."""

    _MARK = b'\n{"type":"ERROR"'

    def __init__(self, stream: aiohttp.StreamReader, on_error: Callable[[], None]) -> None:
        self._stream = stream
        self._on_error = on_error

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    async def iter_chunked(self, size: int) -> AsyncIterator[bytes]:
        seen = b"\n"
        async for chunk in self._stream.iter_chunked(size):
            seen = seen[-len(self._MARK) :] + chunk
            if self._MARK in seen:
                self._on_error()
                await asyncio.sleep(0.1)  # a server that fails every watch at once must not make Kopf spin
                raise aiohttp.ClientConnectionError("the watch reported an error")
            yield chunk

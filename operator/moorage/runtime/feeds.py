"""Keeps the store fed with each kind for as long as some family wants it."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from moorage.kube.objects import Kind
from moorage.kube.store import Store
from moorage.runtime.api import Api
from moorage.runtime.installation import Installation
from moorage.runtime.mirror import mirror
from moorage.runtime.supervisor import Supervisor

logger = logging.getLogger(__name__)


@dataclass
class _Feed:
    users: int = 0
    task: asyncio.Task[None] | None = None
    by_kopf: bool = False
    absent: bool = False
    live: asyncio.Event = field(default_factory=asyncio.Event)
    """Set while the kind is wanted and installed."""
    fresh: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once a list that began after the last restart is complete."""


class Feeds:
    def __init__(
        self,
        store: Store,
        api: Api,
        installation: Installation,
        supervisor: Supervisor,
        optional: Iterable[Kind[Any]] = (),
    ) -> None:
        """An `optional` kind counts as empty while it is not installed, or may not be read."""
        self._optional = frozenset(optional)
        self.store = store
        self.api = api
        self._installation = installation
        self._supervisor = supervisor
        self._feeds: defaultdict[Kind[Any], _Feed] = defaultdict(_Feed)
        installation.on_change(self._follow_installation)

    def want(self, kind: Kind[Any]) -> None:
        self._feeds[kind].users += 1
        if self._feeds[kind].users == 1:
            self._restart(kind)

    def drop(self, kind: Kind[Any]) -> None:
        self._feeds[kind].users -= 1
        if not self._feeds[kind].users:
            self._restart(kind)

    @contextmanager
    def wanting(self, kinds: Iterable[Kind[Any]]) -> Iterator[None]:
        kinds = list(kinds)
        for kind in kinds:
            self.want(kind)
        try:
            yield
        finally:
            for kind in kinds:
                self.drop(kind)

    async def list_afresh(self, kinds: Iterable[Kind[Any]]) -> None:
        """Returns when the store has all that was stored before the call. A quiet watch cannot show that."""
        for feed in [self._restart(kind) for kind in kinds]:
            await feed.fresh.wait()

    def is_live(self, kind: Kind[Any]) -> bool:
        return self._feeds[kind].live.is_set()

    async def hand_to_kopf(self, kind: Kind[Any]) -> None:
        """Waits until the kind is wanted, and leaves its watching to Kopf.

        Kopf only asks for the kinds that existed when it started. The mirror watches those that come later.
        """
        feed = self._feeds[kind]
        await feed.live.wait()
        if not feed.by_kopf:
            feed.by_kopf = True
            self._restart(kind)

    def _follow_installation(self) -> None:
        for kind, feed in list(self._feeds.items()):
            known = feed.live.is_set(), feed.absent
            if feed.users and known != (self._installation.has(kind), self._installation.is_absent(kind)):
                self._restart(kind)

    def _restart(self, kind: Kind[Any]) -> _Feed:
        feed = self._feeds[kind]
        if feed.task:
            feed.task.cancel()
        feed.absent = self._installation.is_absent(kind)
        if not feed.users or not self._installation.has(kind):
            feed.task = None
            feed.live.clear()
            feed.fresh.set()
            if feed.users and not feed.absent and kind in self._optional:
                cause = f"the CRD {kind.crd_name} is another project's, or does not serve {kind.version}"
                logger.warning("Going without a kind", extra={"kind": kind.name, "cause": cause})
            self.store.clear(kind, listed=bool(feed.users) and (feed.absent or kind in self._optional))
            return feed

        def listed() -> bool:
            feed.fresh.set()
            return not feed.by_kopf

        feed.live.set()
        feed.fresh.clear()
        self.store.set_access(kind, listed=False)
        feed.task = self._supervisor.start(mirror(self.store, self.api, kind, listed, optional=kind in self._optional))
        return feed

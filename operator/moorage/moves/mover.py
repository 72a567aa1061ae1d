"""Starts and finishes every move of one family, whoever has asked for it."""

from collections import ChainMap, OrderedDict
from collections.abc import Callable, Collection, Container, Hashable, Mapping
from itertools import chain
from typing import Any, NamedTuple, Protocol

from moorage.engine.ledger import room_on
from moorage.engine.placer import Placer, Shortfall
from moorage.families.agenda import LONGEST_TIMER, Tier
from moorage.families.movable import Movable, Move, Tenancy
from moorage.families.reconciler import Reconciler, key_of
from moorage.kube import writes
from moorage.kube.index import Index
from moorage.kube.objects import Key, Resource
from moorage.kube.sorted_index import SortedIndex
from moorage.kube.writes import Write

ChangeListener = Callable[[Key, Collection[Key]], None]
"""Takes a holder that has changed or whose write is resolved, and the targets that this concerns."""


class Departure(NamedTuple):
    group: list[Tenancy]
    """A demand, then its followers, each after its leader."""
    source: Key
    destination: Key


class Requester(Hashable, Protocol):
    """What asks for moves: a Drain's evacuation, or a running MovePlan."""

    @property
    def order(self) -> Any:
        """Where several compete for room, the lowest goes first."""

    def next_departure(self) -> Departure | None:
        """The move to start now. The mover may put it off, and then asks again."""

    def started(self, holder: Key) -> None: ...

    @property
    def include_pinned(self) -> bool: ...

    def left_behind(self, follower: Tenancy, why: str) -> None:
        """A member of a group that has begun to move cannot go after all."""


class Promise(NamedTuple):
    """Room held for a follower until its own move is written. The ledger counts it apart from the follower."""

    follower: Key
    source: Key
    destination: Key
    requester: Requester


class Mover:
    def __init__(self, loop: Reconciler, placer: Placer[Key], family: Movable) -> None:
        self.loop, self.placer, self.family = loop, placer, family
        self.moves: dict[Key, Move] = {}
        """The moves that are stored, by holder."""
        self.leaving: Index[Key, Key] = Index()
        """The holders of stored moves, by source."""
        self.left_by_hand: Index[Key, Key] = Index()
        self.starting: dict[Key, Key] = {}
        """Holders whose move is being written, with its source."""
        self.promises: OrderedDict[Key, Promise] = OrderedDict()
        """By follower, the next to go first."""
        self._listeners: dict[ChangeListener, None] = {}
        self.settle_seconds: list[Callable[[Key, Move], int | None]] = []
        """Each says after how long a holder's move may finish without an acknowledgement."""
        self.acknowledgers: list[Callable[[Tenancy], bool]] = []
        self._stranded: dict[Key, str] = {}
        """The holders whose destination is lost, each with what to do."""
        loop.stranded_moves = self._stranded
        self._arriving: Index[Key, Key] = Index()
        self._by_hand: dict[Key, Key] = {}
        loop.in_transit = ChainMap[Key, Any](self.moves, self._by_hand)
        self._asking: SortedIndex[None, Requester] = SortedIndex()
        self._following: dict[Key, Promise] = {}
        """The followers among those that are starting. One whose write fails is promised its room again."""
        self._start = loop.agenda.task(Tier.MOVE, self._start_next)
        self.advance = loop.agenda.task(Tier.MOVE, self._advance)
        family.on_holder.append(self._holder_changed)
        loop.on_settled.append(self._settled)
        loop.watch(family.target_kind, self._target_changed)
        for holder in loop.store.all(family.holder_kind):
            self._holder_changed(holder.key, {})

    def listen(self, listener: ChangeListener, *, wanted: bool = True) -> None:
        """Every holder changes several times on its way to a place, so listen only while there is a use for it."""
        if wanted:
            self._listeners[listener] = None
        else:
            self._listeners.pop(listener, None)

    def ask(self, requester: Requester) -> None:
        """Queues the requester, which is then asked for departures until it has none."""
        self._asking.put(requester, None, (requester.order, id(requester)))  # no two may have the same order
        self._start.add(None)

    def promise(self, followers: list[Tenancy], source: Key, destination: Key, requester: Requester) -> None:
        """Has these follow a leader that has left, each after its own leader. The budget must allow for them all."""
        for follower in followers:
            if (key := follower.holder.key) not in self.promises:
                promise = self.promises[key] = Promise(key, source, destination, requester)
                self.loop.ledger.take(promise, room_on([destination], self.family.claim(follower, source).size))
                self._start.add(None)

    def withdraw(self, requester: Requester) -> None:
        self._asking.discard(requester)
        self._following = {key: it for key, it in self._following.items() if it.requester is not requester}
        for promise in [it for it in self.promises.values() if it.requester is requester]:
            self._drop(promise)

    def starting_from(self, source: Key) -> list[Key]:
        """The holders whose move off this source is being written, and is not in the store yet."""
        return [key for key, it in self.starting.items() if it == source and key not in self.leaving[source]]

    def is_bringing_followers(self, requester: Requester) -> bool:
        return any(it.requester is requester for it in chain(self._following.values(), self.promises.values()))

    def strandings(self, holders: Container[Key]) -> list[str]:
        """What to do about the first of these moves that waits for a person, if any does."""
        stranded = sorted(advice for key, advice in self._stranded.items() if key in holders)
        return [stranded[0] + (f" ({len(stranded) - 1} more wait so)" if stranded[1:] else "")] if stranded else []

    # Starting

    def _start_next(self, _: None) -> Write | None:
        # 1. Let waiting demands go first, and then the rest of a group that has begun to move.
        if self._must_wait_for(self.loop.awaited):
            return None
        if self.promises:
            return self._keep_promise()

        # 2. Ask the most urgent requester who goes next.
        if (requester := self._asking.first(None)) is None:
            return None
        self._asking.discard(requester)  # first, so that one who fails holds up no other
        self._start.add(None)
        departure = requester.next_departure()
        if departure is None:
            return None
        self.ask(requester)
        (first, *followers), source, destination = departure
        if self._must_wait_for(first.holder.key):
            return None

        # 3. Take room for the whole group, and write its first move.
        self.promise(followers, source, destination, requester)
        return self._write_start(first, source, destination, requester)

    def _keep_promise(self) -> Write | None:
        key, source, destination, requester = promise = next(iter(self.promises.values()))
        follower = self.family.tenancy(key)
        if self._must_wait_for(key) or (follower and self._must_wait_for(follower.leader)):
            return None
        self._drop(promise)
        self.ask(requester)
        leader = self.family.tenancy(follower.leader) if follower and follower.leader else None
        if not follower or not leader or source not in follower.targets or destination not in leader.targets:
            return None
        # Its leader is there now, so it is judged like any other, with its own followers' room still promised.
        claim = self.family.claim(follower, source)._replace(only=(destination,))
        why = self.family.obstacle(follower, include_pinned=requester.include_pinned)
        if not why and isinstance(outcome := self.placer.assign(claim), Shortfall):
            why = outcome.message
        if why:
            requester.left_behind(follower, why)
            return None
        self._following[key] = promise
        return self._write_start(follower, source, destination, requester)

    def _drop(self, promise: Promise) -> None:
        self.loop.ledger.release(self.promises.pop(promise.follower))
        for callback in self._listeners:
            callback(promise.follower, [promise.source])

    def _must_wait_for(self, key: Key | None) -> bool:
        if key is None or key not in self.loop.in_flight:
            return False
        self.loop.wait_for(key)
        self._start.clear()
        return True

    def _write_start(self, tenancy: Tenancy, source: Key, destination: Key, requester: Requester) -> Write:
        write = self.family.start(tenancy, source, destination)
        message = f"moving from {self.family.spell(source)} to {self.family.spell(destination)}"
        write.notices = (writes.notice(tenancy.subject, "MoveStarted", message), *write.notices)
        write.starts_move = True
        self.starting[write.key] = source
        requester.started(write.key)
        return write

    # Finishing

    def _advance(self, holder: Key) -> Write | None:
        tenancy = self.family.tenancy(holder)
        self._note_stranding(holder, tenancy)
        if tenancy is None:
            return None
        is_acknowledged = has_settled = False
        if move := tenancy.move:
            is_acknowledged = any(acknowledges(tenancy) for acknowledges in self.acknowledgers)
            waits = [it for ask in self.settle_seconds if (it := ask(holder, move)) is not None]
            if waits and move.since is not None:
                has_settled = (due := move.since + min(waits)) <= self.loop.now
                if not has_settled:
                    self.advance.at(min(due, self.loop.now + LONGEST_TIMER), holder)
        return self.family.advance(tenancy, is_acknowledged=is_acknowledged, has_settled=has_settled)

    def _note_stranding(self, holder: Key, tenancy: Tenancy | None) -> None:
        before, move = self._stranded.pop(holder, None), tenancy.move if tenancy else None
        if tenancy and move and move.destination and (way_back := self.family.way_back(tenancy)):
            lost = f"{self.family.spell(move.destination)}, which is missing or not ready"
            self._stranded[holder] = f"{tenancy.subject.key} is moving to {lost}: to abort that, {way_back}"
        for callback in self._listeners if before != self._stranded.get(holder) else ():
            callback(holder, self.loop.ledger.stored(holder))

    # Changes

    def _holder_changed(self, key: Key, counted_before: Mapping[Any, int]) -> None:
        if key in self.moves or key in self._by_hand or self.family.is_in_transit(key):
            tenancy = self.family.tenancy(key)
            old, new = self.moves.pop(key, None), tenancy.move if tenancy else None
            self.leaving.move(key, old and old.source, new and new.source)
            self._arriving.move(key, old and old.destination, new and new.destination)
            if new:
                self.moves[key] = new
            left = tenancy.left_by_hand if tenancy else None
            self.left_by_hand.move(key, self._by_hand.pop(key, None), left)
            if left:
                self._by_hand[key] = left
            self.advance.add(key)
        for callback in self._listeners:
            callback(key, {**counted_before, **self.loop.ledger.stored(key)})

    def _settled(self, key: Key) -> None:
        if key.kind is self.family.holder_kind:
            source = self.starting.pop(key, None)
            if promise := self._following.pop(key, None):
                self.ask(promise.requester)
                if (follower := self.family.tenancy(key)) and promise.source in follower.targets:
                    self.promise([follower], *promise[1:])
                    self.promises.move_to_end(key, last=False)
            for callback in self._listeners:
                callback(key, [source, *self.loop.ledger.stored(key)] if source else self.loop.ledger.stored(key))

    def _target_changed(self, old: Resource | None, new: Resource | None) -> None:
        self.advance.add_all(self._arriving[key_of(old, new)])

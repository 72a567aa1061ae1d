"""The placement cycle: which demand is served next, what it gets, and why the others wait."""

from collections import Counter
from typing import Any, NamedTuple, Protocol

from moorage.engine.claims import Claim
from moorage.engine.placer import Placer, Shortfall
from moorage.engine.waiting import Grant, Group, WaitingRoom
from moorage.families.agenda import Task, Tier
from moorage.families.reconciler import LONGEST_BACKOFF, Reconciler
from moorage.kube.objects import Key
from moorage.kube.writes import Write

_SWEEP_SECONDS = 30.0
_RECHECKS_PER_INTERVAL = 500


class Entry(NamedTuple):
    """A demand in the queue."""

    order: Any
    claims: tuple[Claim, ...]
    """Alternatives. The first that fits is granted."""


class Demands(Protocol):
    """What the cycle needs of a family."""

    def entry(self, demand: Key) -> Entry | None:
        """None unless the demand waits for a decision that could be written now."""

    def decision_key(self, demand: Key) -> Key:
        """The object to which the next decision about the demand is written."""

    def grant(self, demand: Key, claim: Claim, targets: tuple[Key, ...]) -> Write: ...

    def queues_more(self, demand: Key, claim: Claim) -> bool:
        """Whether storing this grant puts more in the queue, such as its followers, whom nobody may overtake."""


class Scheduler:
    def __init__(self, loop: Reconciler, placer: Placer[Key], demands: Demands, report: Task[Key]) -> None:
        """`report` gets the demands whose reasons to wait have changed."""
        self._loop, self._placer, self._demands, self._report = loop, placer, demands, report
        self.review = loop.agenda.task(Tier.PREPARE, self._review)
        self._serve = loop.agenda.task(Tier.DECIDE, self._serve_next)
        self._recheck = loop.agenda.task(Tier.MESSAGES, self._recheck_group)
        self._find_outdated = loop.agenda.task(Tier.MESSAGES, self._queue_rechecks)
        self._sweep = loop.agenda.task(Tier.MESSAGES, self._sweep_caches)
        self._next_rechecks = 0.0
        self.room: WaitingRoom[Key] = WaitingRoom(
            placer, on_wake=lambda: self._serve.add(None), on_outdated=lambda: self._find_outdated.add(None)
        )
        loop.on_settled.append(self._settled)
        placer.on_survey.append(lambda: self._sweep.at(loop.now + _SWEEP_SECONDS, None))

    # The cycle

    def _review(self, demand: Key) -> None:
        # 1. A demand has changed. Queue it with what it claims, or take it out of the queue.
        if entry := self._demands.entry(demand):
            self.room.join(demand, *entry)
            self._serve.add(None)
        else:
            self.room.leave(demand)

    def _serve_next(self, _: None) -> Write | None:
        # 2. Take the first in serving order that may fit, unless that order depends on a write in flight.
        if self._loop.awaited in self._loop.in_flight:
            return None
        self._loop.awaited = None
        if (group := self.room.oldest()) is None:
            return None
        self._serve.add(None)
        demand = group.first
        try:
            # 3. Ask the engine for targets. If there are none, all that claim the same wait with it.
            if (grant := self._try(group)) is None:
                return None

            # 4. Keep its turn while an earlier write to it is under way.
            key = self._demands.decision_key(demand)
            if key in self._loop.in_flight:
                self._loop.awaited = key
                return None

            # 5. Write the decision. The reconciler takes its room in the ledger before the write is sent.
            self.room.leave(demand)
            if self._demands.queues_more(demand, grant.claim):
                self._loop.awaited = key
            return self._demands.grant(*grant)
        except Exception:
            self.room.leave(demand)  # so that a rule that fails on one demand holds up no other
            self.review.at(self._loop.now + LONGEST_BACKOFF, demand)
            raise

    def _settled(self, key: Key) -> None:
        if key == self._loop.awaited:
            self._loop.awaited = None
            self._serve.add(None)

    # Why the others wait

    def shortfalls(self, demand: Key) -> tuple[Shortfall, ...]:
        """One for each of its claims. Empty if it is not in the queue, or has yet to have its turn."""
        group = self.room.group_of(demand)
        if group is None:
            return ()
        self._recheck_group(group)
        if not group.stuck:
            group.shortfalls = ()  # so that its members are reported again, should it get stuck after all
        return group.shortfalls

    def waiting(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for group in self.room.groups():
            counts[group.shortfalls[-1].main_cause if group.stuck else "queued"] += len(group.members)
        return counts

    def _try(self, group: Group[Key]) -> Grant[Key] | None:
        told = group.shortfalls
        grant = self.room.try_first(group)
        if grant is None and _messages(group.shortfalls) != _messages(told):
            self._report.add_all(group.members)
        return grant

    def _queue_rechecks(self, _: None) -> None:
        """A target that fills lets nobody in, but it can change their messages."""
        loop = self._loop
        if loop.now < self._next_rechecks:
            self._find_outdated.at(self._next_rechecks, None)
            return
        outdated = list(filter(self.room.is_outdated, self.room.groups()))
        self._recheck.add_all(outdated)
        self._next_rechecks = loop.now + loop.settings.write_interval * max(1, len(outdated) / _RECHECKS_PER_INTERVAL)

    def _recheck_group(self, group: Group[Key]) -> None:
        if self.room.is_outdated(group):
            self._try(group)

    def _sweep_caches(self, _: None) -> None:
        if self._placer.sweep():
            self._sweep.at(self._loop.now + _SWEEP_SECONDS, None)


def _messages(shortfalls: tuple[Shortfall, ...]) -> list[str]:
    return [shortfall.message for shortfall in shortfalls]

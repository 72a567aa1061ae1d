"""One target that a Drain names: who is on it, who goes next, and why the others cannot."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any

from sortedcontainers import SortedList

from moorage.engine.waiting import WaitingRoom
from moorage.families.movable import Tenancy
from moorage.kube.objects import Key
from moorage.moves.departures import Obstacle, Party, group_of, is_one_group, party_of
from moorage.moves.models import Drain
from moorage.moves.mover import Departure, Mover


class Evacuation:
    def __init__(
        self, mover: Mover, target: Key, drain: Drain, report: Callable[[], None], is_halted: Callable[[Drain], bool]
    ) -> None:
        """`report` is called when the reasons why demands cannot move may have changed."""
        self._mover, self._family, self._report, self._is_halted = mover, mover.family, report, is_halted
        self.scopes: set[Hashable] = set()
        """The scopes of its residents."""
        self.target, self.drain = target, drain
        self.residents: dict[Key, tuple[Any, Key | None]] = {}
        """The holders that the Drain is to move, each with its order and its leader."""
        self._oldest_first: SortedList[tuple[Any, Key]] = SortedList()
        self._obstacles: dict[Key, str] = {}
        self._stragglers: WaitingRoom[Key] = WaitingRoom(mover.placer, lambda: mover.ask(self), report)
        """Those whose leader is on its way. Their group has had its turn, so they go first, and even when paused."""
        self._others: WaitingRoom[Key] = WaitingRoom(mover.placer, lambda: mover.ask(self), report)
        self._is_over = False

    @property
    def order(self) -> Any:
        return not self.drain.is_failover, self.drain.order

    def end(self) -> None:
        self._is_over = True
        self._mover.withdraw(self)
        self._stragglers.close()
        self._others.close()

    def resume_groups(self) -> None:
        """Holds room again for the followers of groups that an earlier process left half moved."""
        family = self._family
        # Followers go with their leader even if the selector leaves them out.
        on_target = (it for key in self._mover.loop.ledger.holders(self.target) if (it := family.tenancy(key)))
        followers = sorted((it for it in on_target if it.leader and self.target in it.targets), key=lambda it: it.order)
        # A leader that was acknowledged meanwhile still has the traces that only Moorage removes.
        for key in dict.fromkeys(it.leader for it in followers if it.leader and family.is_in_transit(it.leader)):
            leader = family.tenancy(key)
            if not leader or not leader.targets or self.target in leader.targets or leader.left_by_hand:
                continue
            group = group_of(family, leader, self.target)
            if (leader.move is None or leader.move.source == self.target) and self._has_budget_for(group):
                self._mover.promise(group[1:], self.target, leader.targets[0], self)

    def review(self, key: Key) -> Party | None:
        """Files a holder where it now belongs. If it may go, returns who goes with it."""
        tenancy, spec = self._family.tenancy(key), self.drain.spec
        if tenancy and (self.target not in tenancy.targets or not spec.selects(tenancy.subject)):
            tenancy = None
        if key in self.residents:
            self._oldest_first.remove((self.residents.pop(key)[0], key))
        self._obstacles.pop(key, None)
        room = party = None
        if tenancy:
            self.residents[key] = tenancy.order, tenancy.leader
            self._oldest_first.add((tenancy.order, key))
            self.scopes.add(self._mover.placer.scope_of(tenancy.subject.key))
            is_straggler = tenancy.leader in self._mover.leaving[self.target]
            is_going = key in self._mover.starting or key in self._mover.promises
            if not is_going and (is_straggler or not spec.paused):
                found = party_of(self._family, tenancy, self.target, include_pinned=spec.include_pinned)
                if isinstance(found, str):
                    self._obstacles[key] = found
                else:
                    room, party = self._stragglers if is_straggler else self._others, found
                    room.join(key, tenancy.order, (party.claim,))
        for other in (self._stragglers, self._others):
            if other is not room:
                other.leave(key)
        return party

    # For the mover

    def next_departure(self) -> Departure | None:
        if self._is_over or self._is_halted(self.drain):
            return None
        spec, starting = self.drain.spec, self._mover.starting_from(self.target)
        if departure := self._first_in(self._stragglers):
            return departure if self._has_budget_for(departure.group) else None
        moving = len(self._mover.leaving[self.target]) + len(starting)
        if len(self.residents) - sum(it in self.residents for it in starting) <= spec.keep:
            return None
        departure = self._first_in(self._others) if moving < spec.max_in_flight else None
        # A group larger than the budget goes when nothing else is moving.
        return None if departure and moving and moving + len(departure.group) > spec.max_in_flight else departure

    def started(self, holder: Key) -> None:
        self.review(holder)

    @property
    def include_pinned(self) -> bool:
        return self.drain.spec.include_pinned

    def left_behind(self, follower: Tenancy, why: str) -> None:
        """It stays a resident, so the Drain tries it again and reports it like any other."""

    def _has_budget_for(self, group: list[Tenancy]) -> bool:
        """Only a group that moves alone may pass the budget. A tenant can join a group that has begun to move."""
        moving = [*self._mover.leaving[self.target], *self._mover.starting_from(self.target)]
        together = list({*moving, *self._mover.promises, *(it.holder.key for it in group)})
        return len(together) <= self.drain.spec.max_in_flight or is_one_group(self._family, together)

    def _first_in(self, room: WaitingRoom[Key]) -> Departure | None:
        while group := room.oldest():
            # What a placed demand would claim can change without a word, so ask again.
            key = group.first
            party = self.review(key)
            if party is None or room.group_of(key) is not group:
                self._mover.ask(self)
            elif grant := room.try_first(group):
                return Departure(party.group, self.target, grant.targets[0])
            else:
                self._report()
        return None

    # For the Drain's status

    def can_go_on(self) -> bool:
        return bool(self._stragglers.oldest() or self._others.oldest())

    def blocked(self) -> Iterator[Obstacle]:
        """Oldest first."""
        for _, key in self._oldest_first:
            message = self._obstacles.get(key, "")
            for room in (self._stragglers, self._others):
                if (group := room.group_of(key)) and (not room.is_outdated(group) or not room.try_first(group)):
                    message = group.shortfalls[0].message if group.stuck else ""
            if message and (tenancy := self._family.tenancy(key)):
                yield Obstacle(tenancy.subject.key, message)

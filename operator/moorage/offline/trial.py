"""Moves and arrivals that are tried on a reconciler's own ledger, and then taken back.

Every answer is the engine's, so none can differ from the operator's. No object changes, so the demands that wait are
not served meanwhile, and the reconciler must not run until all is rolled back.
"""

from collections import Counter
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from moorage.engine.claims import Claim, Objections
from moorage.engine.ledger import Account, room_on
from moorage.engine.placer import Shortfall
from moorage.engine.rules import FULL_STAGE, Closure
from moorage.engine.verdict import Cause
from moorage.families.placing import PlacingReconciler
from moorage.kube.objects import Key
from moorage.moves.departures import Party

_RULED_OUT = (Cause(FULL_STAGE, "ruled out", ""),)


def going_elsewhere(party: Party) -> Party:
    """Rules out the target that the party is on, which would otherwise be offered as a destination.

    A Drain does so by closing the target. A Placement's claim lists its clusters already, and the others' do not.
    """
    return party if party.claim.holds else party._replace(claim=party.claim._replace(holds=party.group[0].targets))


class Trial:
    def __init__(self, family: PlacingReconciler) -> None:
        self.family = family
        self._moved: dict[Key, dict[Key, Key]] = {}
        """By holder, where each of its copies has gone."""
        self._undo: list[Callable[[], object]] = []

    @property
    def mark(self) -> int:
        return len(self._undo)

    def roll_back(self, mark: int = 0) -> None:
        while len(self._undo) > mark:
            self._undo.pop()()

    @contextmanager
    def for_a_moment(self) -> Iterator[None]:
        mark = self.mark
        try:
            yield
        finally:
            self.roll_back(mark)

    def when_rolled_back(self, undo: Callable[[], object]) -> None:
        """Registers how to undo the caller's own record of the last step."""
        self._undo.append(undo)

    def close(self, target: Key, by: str) -> None:
        """Closes the target as a Drain of this name would."""
        placer = self.family.placer
        self._undo.append(partial(placer.close, target, placer.closure(target)))
        placer.close(target, Closure(0, by))

    def destination(self, party: Party, only: Key | None = None) -> Key | Shortfall:
        """Where the operator would move them now, with their room on the source still held."""
        claim = self.updated(party.claim, party.group[0].holder.key)
        outcome = self.family.placer.assign(claim._replace(only=(only,)) if only else claim)
        return outcome if isinstance(outcome, Shortfall) else outcome[0]

    def destination_among(self, party: Party, targets: Container[Key]) -> Key | None:
        """As `destination`, if there were only these targets."""
        own = party.claim.objections

        def against(target: Key) -> tuple[Cause, ...]:
            return _RULED_OUT if target not in targets else own.against(target) if own else ()

        found = self.destination(party._replace(claim=party.claim._replace(objections=Objections(None, against))))
        return None if isinstance(found, Shortfall) else found

    def lacks_only_room(self, claim: Claim, target: Key) -> bool:
        """Whether one copy would fit the target, if enough others left it."""
        ways = self.family.placer.causes_against(claim, target)
        return any(all(cause.stage == FULL_STAGE for cause in causes) for causes in ways)

    def updated(self, claim: Claim, holder: Key) -> Claim:
        """Brings a holder's claim up to date with the moves of its copies in this trial."""
        if not (moved := self._moved.get(holder)):
            return claim
        is_growth = not claim.slots
        only = tuple(moved.get(it, it) for it in claim.only) if is_growth else claim.only
        return claim._replace(holds=tuple(moved.get(it, it) for it in claim.holds), only=only)

    def move(self, party: Party, source: Key, destination: Key) -> None:
        """Counts the move as finished. Each copy can be moved once."""
        for holder in (it.holder.key for it in party.group):
            room: Counter[Any] = Counter()
            for account, amount in self.family.ledger.stored(holder).items():
                is_moving = type(account) is Account and account.target == source
                room[Account(destination, account.resource) if is_moving else account] += amount
            room[destination] += room.pop(source, 0)
            self._record(holder, dict(room))
            self._moved.setdefault(holder, {})[source] = destination
            self._undo.append(partial(self._moved[holder].pop, source))

    def admit(self, claim: Claim) -> tuple[Key, ...] | Shortfall:
        """Gives a claim its room, if it fits."""
        outcome = self.family.placer.assign(claim)
        if not isinstance(outcome, Shortfall):
            counted_on = (*outcome, *[claim.quota.target] * claim.quota.copies) if claim.quota else outcome
            room = room_on(counted_on, claim.size)
            slots = {target: room[target] * claim.slots for target in counted_on}
            self._record(object(), {account: amount for account, amount in (room | slots).items() if amount})
        return outcome

    def _record(self, holder: object, room: dict[Any, int]) -> None:
        ledger = self.family.ledger
        self._undo.append(partial(ledger.record, holder, ledger.stored(holder)))
        ledger.record(holder, room)

"""Who holds how much room where.

Room is taken when a decision is made and given back only when its release is stored. So on each target a
holder weighs the larger of what is stored and what it has taken.

Under a target itself, the ledger counts slots: one for each copy of a demand. Any other resource is counted under
an `Account` of that target.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Generic, NamedTuple, TypeVar

Holder = TypeVar("Holder", bound=Hashable)
Target = TypeVar("Target", bound=Hashable)

NOTHING: Mapping[Any, int] = {}


Size = tuple[tuple[str, int], ...]
"""Resources with amounts above zero, sorted by name."""


class Account(NamedTuple):
    """One resource of one target."""

    target: Any
    resource: str


def room_on(targets: Iterable[Any], size: Size = ()) -> dict[Any, int]:
    """What the ledger counts for one copy of this size on each target. A target that repeats has several."""
    room: dict[Any, int] = {}
    for target in targets:
        room[target] = copies = room.get(target, 0) + 1
        for resource, amount in size:
            room[Account(target, resource)] = amount * copies if copies > 1 else amount  # shares the int, for memory
    return room


class Ledger(Generic[Holder, Target]):
    def __init__(self) -> None:
        self._stored: dict[Holder, Mapping[Target, int]] = {}
        self._taken: dict[Holder, Mapping[Target, int]] = {}
        self._loads: dict[Target, int] = {}
        self._stored_loads: dict[Target, int] = {}
        self._holders: defaultdict[Target, dict[Holder, None]] = defaultdict(dict)
        self._keys: dict[Target, Target] = {}
        """One key for each target and account, which all its holders share."""
        self.on_load: list[Callable[[Target, int, int], None]] = []
        """Called with a target, its load before and its load now."""

    def load(self, target: Target) -> int:
        """The stored load, plus the room taken by decisions whose writes are still under way."""
        return self._loads.get(target, 0)

    def stored_load(self, target: Target) -> int:
        return self._stored_loads.get(target, 0)

    @property
    def occupied(self) -> Collection[Target]:
        """The targets that have stored room taken."""
        return self._holders.keys()

    def holders(self, target: Target) -> Collection[Holder]:
        """Those with stored room on the target."""
        if isinstance(target, Account):
            return [it for it in self._holders.get(target.target, ()) if target in self._stored[it]]
        return self._holders.get(target, ())

    def stored(self, holder: Holder) -> Mapping[Target, int]:
        return self._stored.get(holder, NOTHING)

    def taken(self, holder: Holder) -> Mapping[Target, int] | None:
        return self._taken.get(holder)

    def weight(self, holder: Holder, target: Target) -> int:
        return max(self.stored(holder).get(target, 0), self._taken.get(holder, NOTHING).get(target, 0))

    def record(self, holder: Holder, amounts: Mapping[Target, int]) -> None:
        """Notes what the holder's stored state says."""
        old = self._stored.get(holder, NOTHING)
        if amounts == old:
            return
        given, amounts = amounts, {}
        for target, amount in given.items():
            amounts[target := self._keys.setdefault(target, target)] = amount
            _add(self._stored_loads, target, amount)
            if type(target) is not Account:
                self._holders[target][holder] = None
        for target, amount in old.items():
            if not _add(self._stored_loads, target, -amount):
                self._keys.pop(target, None)
            if target not in amounts and type(target) is not Account:
                del self._holders[target][holder]
                if not self._holders[target]:
                    del self._holders[target]
        if amounts:
            self._stored[holder] = amounts
        else:
            del self._stored[holder]
        taken = self._taken.get(holder, NOTHING)
        if old or amounts != taken:  # else a first decision has landed, and weighs what it did
            self._reweigh(old, amounts, taken)

    def take(self, holder: Holder, amounts: Mapping[Target, int]) -> None:
        """Holds room for a decision that is not stored yet."""
        old = self._taken.get(holder, NOTHING)
        self._taken[holder] = amounts
        self._reweigh(old, amounts, self.stored(holder))

    def release(self, holder: Holder) -> None:
        """Leaves the holder with what is stored. Harmless if it has taken nothing."""
        taken, stored = self._taken.pop(holder, NOTHING), self.stored(holder)
        if taken != stored:
            self._reweigh(taken, NOTHING, stored)

    @contextmanager
    def disregarding(self, held: Mapping[Target, int]) -> Iterator[None]:
        """Within this, `load` leaves out these amounts. No listener is told, so it is only for explanations."""
        for target, amount in held.items():
            _add(self._loads, target, -amount)
        try:
            yield
        finally:
            for target, amount in held.items():
                _add(self._loads, target, amount)

    def _reweigh(self, old: Mapping[Target, int], new: Mapping[Target, int], other: Mapping[Target, int]) -> None:
        for target in {**old, **new} if old else new:
            floor = other.get(target, 0)
            if change := max(new.get(target, 0), floor) - max(old.get(target, 0), floor):
                load = _add(self._loads, target, change)
                for callback in self.on_load:
                    callback(target, load - change, load)


def _add(totals: dict[Target, int], target: Target, change: int) -> int:
    total = totals.pop(target, 0) + change
    if total:
        totals[target] = total
    return total

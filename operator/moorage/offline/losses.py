"""Whether the demands on some targets would all find room elsewhere, if those targets were lost."""

from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from moorage.engine.placer import Shortfall
from moorage.families.movable import Tenancy
from moorage.families.placing import PlacingReconciler
from moorage.kube.objects import Key
from moorage.moves.departures import Party, party_of
from moorage.offline.estate import Tick
from moorage.offline.trial import Trial


class Stranded(NamedTuple):
    demand: Key
    copies: int
    is_down: bool
    """Whether those are all the copies that it has."""
    message: str


class Loss(NamedTuple):
    name: str
    targets: Sequence[Key]
    displaced: int
    demands: list[Stranded]

    @property
    def stranded(self) -> int:
        return sum(it.copies for it in self.demands)

    @property
    def down(self) -> int:
        return sum(it.is_down for it in self.demands)


class _Copy(NamedTuple):
    tenancy: Tenancy
    source: Key


def losses(family: PlacingReconciler, groups: Mapping[str, Sequence[Key]], tick: Tick) -> list[Loss]:
    """What losing each group of targets would strand, with the worst loss first."""
    trial, found = Trial(family), []
    for name, targets in groups.items():
        with trial.for_a_moment():
            found.append(_Outage(trial, name, targets).loss())
        tick(len(found), len(groups))
    return sorted(found, key=lambda it: (-it.down, -it.stranded, -it.displaced))


class _Outage:
    def __init__(self, trial: Trial, name: str, targets: Sequence[Key]) -> None:
        self._trial, self._movable, self._targets = trial, trial.family.movable, targets
        self._name, self._is_closed = name, False
        self._moved: dict[tuple[Key, Key], Key] = {}
        """Each copy's destination, by its holder and source."""

    def loss(self) -> Loss:
        copies = self._copies()
        self._move(copies)
        left = [it for it in copies if not self._has_moved(it)]
        counts, demands = Counter(it.tenancy.holder.key for it in left), []
        for copy in left:
            if count := counts.pop(copy.tenancy.holder.key, 0):
                why, tenancy = self._way_out(copy), copy.tenancy
                assert isinstance(why, str), f"{tenancy.subject.key} could still move"
                demands.append(Stranded(tenancy.subject.key, count, count == len(tenancy.targets), why))
        return Loss(self._name, self._targets, len(copies), demands)

    def _copies(self) -> list[_Copy]:
        """In the order of a Drain. What is being deleted needs no other place."""
        lost, ledger = set(self._targets), self._trial.family.ledger
        holders = dict.fromkeys(key for target in self._targets for key in ledger.holders(target))
        tenancies = [it for key in holders if (it := self._movable.tenancy(key))]
        staying = (it for it in tenancies if not it.holder.deleting and not it.subject.deleting)
        ordered = sorted(staying, key=lambda it: it.order)
        return [_Copy(tenancy, source) for tenancy in ordered for source in tenancy.targets if source in lost]

    def _move(self, copies: list[_Copy]) -> None:
        # Room only shrinks, so a copy that is stuck stays so, unless its leader or another of its copies moves.
        queue = deque(copies)
        stuck_on: defaultdict[Key, list[_Copy]] = defaultdict(list)
        while queue:
            if self._has_moved(copy := queue.popleft()):
                continue
            if isinstance(way_out := self._way_out(copy), str):
                stuck_on[copy.tenancy.leader or copy.tenancy.holder.key].append(copy)
                continue
            party, destination = way_out
            self._trial.move(party, copy.source, destination)
            for member in party.group:
                self._moved[member.holder.key, copy.source] = destination
                queue.extendleft(reversed(stuck_on.pop(member.holder.key, [])))

    def _has_moved(self, copy: _Copy) -> bool:
        return (copy.tenancy.holder.key, copy.source) in self._moved

    def _way_out(self, copy: _Copy) -> tuple[Party, Key] | str:
        party = party_of(self._movable, copy.tenancy, copy.source, include_pinned=True)
        if isinstance(party, str):
            return party
        self._close_to(party)
        leader = self._movable.tenancy(copy.tenancy.leader) if copy.tenancy.leader else None
        if leader and leader.targets and (went_to := self._moved.get((leader.holder.key, leader.targets[0]))):
            # Its claim is for the leader's stored target, which a trial does not rewrite.
            outcome = self._trial.destination(party._replace(claim=party.claim._replace(constraints=())), went_to)
        else:
            outcome = self._trial.destination(party)
        return outcome.message if isinstance(outcome, Shortfall) else (party, outcome)

    def _close_to(self, party: Party) -> None:
        """Closing a target ranks all targets anew, so it is skipped for a single one that the claim avoids anyway."""
        if not self._is_closed and (len(self._targets) > 1 or self._targets[0] not in party.claim.holds):
            self._is_closed = True
            for target in self._targets:
                self._trial.close(target, self._name)

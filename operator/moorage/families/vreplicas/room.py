"""A pool's free room, kept in the order of preference, so that placing a demand costs only the pods that it gets."""

from collections.abc import Callable

from sortedcontainers import SortedList

from moorage.families.vreplicas.demands import Entries
from moorage.families.vreplicas.layout import Layout
from moorage.kube.objects import Key


class FreeRoom:
    def __init__(self, layout: Layout, load: Callable[[Key], int]) -> None:
        self._layout = layout
        self._room: dict[Key, int] = {}
        self._by_zone: dict[str, SortedList[tuple[tuple[int, int], Key]]] = {}
        """All members are in one zone unless the pool spreads by zone."""
        for pod in layout.members:
            self.update(pod, load(pod))

    def __bool__(self) -> bool:
        return bool(self._room)

    def update(self, pod: Key, load: int) -> None:
        layout = self._layout
        member = layout.members[pod]
        if not member.ready:
            return
        if (zone := member.zone if layout.by_zone else "") not in self._by_zone:
            self._by_zone[zone] = SortedList()
        if old := self._room.pop(pod, 0):
            self._by_zone[zone].remove((layout.preference(pod, old), pod))
        if (room := layout.capacity - load) > 0:
            self._room[pod] = room
            self._by_zone[zone].add((layout.preference(pod, room), pod))

    def candidates(self, entries: Entries, amount: int) -> dict[Key, int]:
        """The room on every pod that adding `amount` to these entries could reach."""
        found = {pod: self._room[pod] for pod in entries if pod in self._room}
        for pods in self._by_zone.values():
            left = amount
            for _, pod in pods:
                if left <= 0:
                    break
                if pod not in entries:
                    found[pod] = self._room[pod]
                    left -= 1 if self._layout.even else found[pod]
        return found

"""Keeps reports that change with every decision from being written with every decision."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from moorage.families.agenda import Task, Tier
from moorage.kube.objects import Key, Resource
from moorage.kube.writes import Write

if TYPE_CHECKING:
    from moorage.families.reconciler import Reconciler


class Pacer:
    def __init__(self, reconciler: "Reconciler", interval: float) -> None:
        self._reconciler = reconciler
        self._interval = interval
        self._cooling: dict[Key, float] = {}
        self._forget = reconciler.agenda.task(Tier.PREPARE, self._forget_if_cool)

    def paced(self, task: Task[Key], write: Write | None) -> Write | None:
        """Holds back a report that follows the last too closely, unless it is news: a transition or generation."""
        if write is None:
            return None
        is_news = write.notices or "observedGeneration" in write.body["status"]
        if not is_news and not self.may_write(task, write.key):
            return None
        self.start_cooling(write.key)
        return write

    def may_write(self, task: Task[Key], key: Key) -> bool:
        """Whether the object's last write is long enough ago. If not, the task comes back when it is."""
        if key in self._reconciler.in_flight:
            self._reconciler.wait_for(key)
            return False
        if key in self._cooling and self._cooling[key] > self._reconciler.now:
            task.at(self._cooling[key], key)
            return False
        return True

    def start_cooling(self, key: Key) -> None:
        if self._interval:
            self._cooling[key] = self._reconciler.now + self._interval
            self._forget.at(self._cooling[key], key)

    def answered(self, key: Key) -> None:
        """The interval counts from the answer, as the write may have been stored at any time until then."""
        if key in self._cooling:
            self.start_cooling(key)

    def _forget_if_cool(self, key: Key) -> None:
        if self.may_write(self._forget, key):
            self._cooling.pop(key, None)


class Report:
    """The status of a target or policy. Counts can wait for a burst to end, but a new generation is answered
    at once, because people wait for that before they apply demands."""

    def __init__(self, reconciler: "Reconciler", run: Callable[[Key], Write | None]) -> None:
        def paced(key: Key) -> Write | None:
            return reconciler.pacer.paced(self.later, run(key))

        self._prompt = reconciler.agenda.task(Tier.ANSWER, paced)
        self.later: Task[Key] = reconciler.agenda.task(Tier.COUNTS, paced)

    def changed(self, old: Resource | None, new: Resource | None) -> None:
        if new is not None:
            is_new = old is None or old.metadata.generation != new.metadata.generation
            (self._prompt if is_new else self.later).add(new.key)

"""What a reconciler tells those who ask: the commands, and the metrics."""

from collections.abc import Mapping
from typing import NamedTuple

from moorage.kube.objects import Key


class Load(NamedTuple):
    """How full a target is."""

    target: Key
    used: int
    limit: int | None
    problem: str = ""
    """Why it takes nothing new, if so."""
    resource: str = ""
    """What is counted, where that is not demands: cpu in thousandths, any other in whole units."""
    wording: str = ""
    """What people are told in place of the problem, if anything."""

    @property
    def state(self) -> str:
        return self.wording or self.problem


class Whereabouts(NamedTuple):
    """A demand's stored decision."""

    targets: tuple[str, ...] = ()
    """As people spell them."""
    amounts: Mapping[str, int | str] | None = None
    """Where a decision has them: vreplicas by pod, or quantities by resource."""
    size: Mapping[str, str] | None = None
    """Where each copy has a size: its quantities, by resource."""


NOWHERE = Whereabouts()


class Note(NamedTuple):
    """Something that the reader of a plan must know, though it stops nothing."""

    sort: str
    """A long run of notes of one sort is cut short."""
    text: str
    namespace: str = ""
    """If set, a plan for another namespace leaves the note out."""
    subject: Key | None = None
    """If set, `explain` of that object has the note too."""


class Later(NamedTuple):
    """What will happen to an object if nothing changes but the time."""

    subject: Key
    time: float
    message: str

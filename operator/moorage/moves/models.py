"""Drain and PlacementExport. `schemas.py` adds the kinds that they may name."""

from dataclasses import field
from typing import Annotated

from typing_extensions import TypedDict

from moorage.families.family import OWN_API
from moorage.kube.conditions import READY, READY_COLUMN, Conditions, Observed, column
from moorage.kube.labels import LabelSelector
from moorage.kube.objects import AGE, Column, Custom, Kind, Resource
from moorage.kube.schema import IMMUTABLE, Count, Int32, Schema, Text, model

Name = Annotated[Text, Schema(maxLength=253)]


@model
class DrainTarget:
    kind: str
    """The kind of target."""
    name: Name
    """Its name."""
    namespace: Name | None = None
    """Its namespace, unless the kind is cluster-scoped."""


@model
class DrainSpec:
    target: Annotated[DrainTarget, IMMUTABLE]
    """What to empty. Immutable."""
    keep: Count = 0
    """How many demands may stay. Above 0, the Drain rebalances."""
    max_in_flight: Annotated[Int32, Schema(minimum=1)] = 1
    """The most moves off the target that may be unfinished at once."""
    paused: bool = False
    """Closes the target, but starts no move: a cordon."""
    include_pinned: bool = False
    """Also moves demands whose target a user wrote, which unpins them. Take the pins out of Git first."""
    settle_seconds: Int32 | None = None
    """Finishes a move after this long without an acknowledgement, if its destination is ready."""


class Blocked(TypedDict, total=False):
    namespace: str
    """The demand's namespace."""
    name: str
    """The demand's name."""
    message: str
    """Why it cannot move."""


class DrainStatus(Observed, total=False):
    conditions: Conditions
    """Ready is True once the target is drained."""
    remaining: Count
    """The demands that are still placed on the target."""
    inFlight: Count
    """The moves off the target that are unfinished."""
    blocked: list[Blocked]
    """While nothing can move: the oldest 20 demands, and why."""


@model
class Drain(Resource):
    """Closes a target and moves its demands elsewhere, a few at a time."""

    spec: DrainSpec
    """The target, and how fast and how far to empty it."""
    status: DrainStatus = field(default_factory=DrainStatus)
    """The progress."""


@model
class ExportSpec:
    kind: Annotated[str, IMMUTABLE]
    """The kind of demand to list. Immutable."""
    namespace: str | None = None
    """Lists only the demands in this namespace."""
    selector: LabelSelector = field(default_factory=LabelSelector)
    """Lists only the demands with these labels."""

    def selects(self, demand: Resource) -> bool:
        return self.namespace in (None, "", demand.key.namespace) and self.selector.matches(demand.metadata.labels)


class Decision(TypedDict):
    tenantNamespace: str
    """The demand's namespace."""
    tenant: str
    """The demand's name."""
    clusterName: str
    """A target that it counts on."""


class ExportStatus(Observed, total=False):
    conditions: Conditions
    """Ready: the list is up to date. Otherwise the last one stays."""
    decisions: list[Decision]
    """One row for each demand and target. A demand has two while it moves."""


@model
class Export(Resource):
    """Publishes where demands are placed, in the form that Argo CD's Cluster Decision Resource generator reads."""

    spec: ExportSpec
    """Which demands to list."""
    status: ExportStatus = field(default_factory=ExportStatus)
    """The list."""


DRAINS = Kind(
    OWN_API,
    "Drain",
    "drains",
    Drain,
    namespaced=False,
    custom=Custom(
        columns=(
            Column("Target", ".spec.target.name"),
            Column("Remaining", ".status.remaining", "integer"),
            Column("Moving", ".status.inFlight", "integer"),
            column(READY, "Status", "reason"),
            AGE,
        )
    ),
)
EXPORTS = Kind(
    OWN_API,
    "PlacementExport",
    "placementexports",
    Export,
    custom=Custom(columns=(Column("Kind", ".spec.kind"), READY_COLUMN, AGE)),
)

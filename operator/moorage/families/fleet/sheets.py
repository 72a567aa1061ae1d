"""The columns of the two spreadsheets: clusters, and placements."""

from moorage.families.fleet import cells
from moorage.families.fleet.backup import backup
from moorage.families.fleet.models import CLUSTERS, PLACEMENTS, SLOTS
from moorage.families.sheets import Sheet, SheetColumn, SheetHooks
from moorage.kube.plain import Json

_NAME = SheetColumn(("metadata", "name"))
_FLEET = SheetColumn(("spec", "fleet"), cells.name)
_LABELS = SheetColumn(("metadata", "labels"), cells.label_value)
_CAPACITY, _REQUESTS = ("spec", "capacity"), ("spec", "requests")


def _count_copies(placement: Json) -> list[str]:
    spec = placement.get("spec", {})
    clusters = spec.get("startOn", ())
    if len(clusters) > 1:
        spec.setdefault("copies", len(clusters))
    if (copies := spec.get("copies", 1)) < len(clusters):
        return [f"copies is {copies}, so no room is reserved on {', '.join(clusters[max(copies, 0) :])}"]
    return []


_CLUSTERS = Sheet(
    kind=CLUSTERS,
    columns={
        "name": _NAME,
        "fleet": _FLEET,
        "cpu": SheetColumn((*_CAPACITY, "cpu"), cells.cpu),
        "memory": SheetColumn((*_CAPACITY, "memory"), cells.memory),
        SLOTS: SheetColumn((*_CAPACITY, SLOTS), cells.amount),
    },
    maps={"resource": SheetColumn(_CAPACITY, cells.amount), "label": _LABELS},
)
_PLACEMENTS = Sheet(
    kind=PLACEMENTS,
    columns={
        "name": _NAME,
        "namespace": SheetColumn(("metadata", "namespace")),
        "fleet": _FLEET,
        "cpu": SheetColumn((*_REQUESTS, "cpu"), cells.cpu),
        "memory": SheetColumn((*_REQUESTS, "memory"), cells.memory),
        "clusters": SheetColumn(("spec", "startOn"), cells.names),
        "copies": SheetColumn(("spec", "copies"), cells.whole_number),
        "spread": SheetColumn(("spec", "spread", "topologyKey"), cells.label_key),
        "priority": SheetColumn(("spec", "priority"), cells.whole_number),
        "pinned": SheetColumn(("spec", "pinned"), cells.flag),
    },
    maps={
        "resource": SheetColumn(_REQUESTS, cells.amount),
        "require": SheetColumn(("spec", "clusterSelector", "matchLabels"), cells.label_value),
        "label": _LABELS,
    },
    synonyms={"cluster": "clusters"},
    ruled_out={(*_REQUESTS, SLOTS): f"each copy takes one of {SLOTS}, so it cannot be requested"},
    complete=_count_copies,
)

SHEETS = SheetHooks(
    sheets={"clusters": _CLUSTERS, "placements": _PLACEMENTS},
    backup=backup,
    advice="Keep the Fleet paused until all is applied, or a new tenant may take the room of one that already runs.",
)

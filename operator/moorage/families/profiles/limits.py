"""The limits on the lists and texts of a Shoot that Moorage reads."""

from collections.abc import Iterator
from typing import Any, TypeAlias

from moorage.families.profiles.shoot_model import MOST_ITEMS, Shoot
from moorage.kube.faults import Fault
from moorage.kube.limits import LONGEST_LABEL_KEY, LONGEST_NAME, too_long, too_many
from moorage.kube.plain import Steps, field_path

MOST_WORKERS = 256

Limit: TypeAlias = int | tuple[int, "Limit"] | dict[str, "Limit"]
"""The length of a text, the length of a list with the limit of each item, or the limits of a map's fields."""

_TEXT = LONGEST_NAME
_TEXTS: Limit = MOST_ITEMS, _TEXT
_KUBERNETES: Limit = {"version": _TEXT, "kubelet": {"kubeReserved": {"cpu": _TEXT, "memory": _TEXT}}}
_WORKER: Limit = {
    "name": _TEXT,
    "machine": {"type": _TEXT, "architecture": _TEXT, "image": {"name": _TEXT, "version": 256}},
    "volume": {"type": _TEXT, "size": _TEXT},
    "zones": _TEXTS,
    "cri": {"name": _TEXT, "containerRuntimes": (MOST_ITEMS, {"type": _TEXT})},
    "kubernetes": _KUBERNETES,
    "updateStrategy": _TEXT,
}
_SHOOT: Limit = {
    "spec": {
        "cloud_profile": {"name": _TEXT, "kind": _TEXT},
        "cloud_profile_name": _TEXT,
        "region": _TEXT,
        "purpose": _TEXT,
        "seed_name": _TEXT,
        "scheduler_name": _TEXT,
        "provider": {"type": _TEXT, "workers": (MOST_WORKERS, _WORKER)},
        "kubernetes": _KUBERNETES,
        "seed_selector": {"provider_types": _TEXTS},
        "tolerations": (MOST_ITEMS, {"key": LONGEST_LABEL_KEY, "value": _TEXT}),
        "networking": {"nodes": _TEXT, "pods": _TEXT, "services": _TEXT, "ip_families": _TEXTS},
        "access_restrictions": (MOST_ITEMS, {"name": _TEXT}),
        "control_plane": {"zones": _TEXTS, "highAvailability": {"failureTolerance": {"type": _TEXT}}},
        "dns": {"domain": _TEXT},
    },
    "status": {"networking": {"nodes": _TEXTS, "pods": _TEXTS, "services": _TEXTS}},
}


def oversized(shoot: Shoot) -> Fault | None:
    """The first limit that it passes."""
    if found := _first_excess(shoot, _SHOOT):
        steps, value, most = found
        path = field_path(_camel(step) if isinstance(step, str) else step for step in steps)
        faults: Iterator[Fault] = too_long(path, value, most) if isinstance(value, str) else too_many(path, value, most)
        return next(faults)
    selector = shoot.spec.seed_selector
    return (
        next(selector.oversized("spec.seedSelector"), None)
        if selector.match_labels or selector.match_expressions
        else None
    )


def _first_excess(value: Any, limit: Limit) -> tuple[Steps, Any, int] | None:
    if isinstance(limit, int):
        return ((), value, limit) if isinstance(value, str) and len(value) > limit else None
    if isinstance(limit, tuple):
        if len(value) > limit[0]:
            return (), value, limit[0]
        for index, item in enumerate(value):
            if found := _first_excess(item, limit[1]):
                return (index, *found[0]), found[1], found[2]
        return None
    is_map = isinstance(value, dict)
    for name, inner in limit.items():
        member = value.get(name) if is_map else getattr(value, name)
        if member and (found := _first_excess(member, inner)):
            return (name, *found[0]), found[1], found[2]
    return None


def _camel(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join(map(str.capitalize, others))

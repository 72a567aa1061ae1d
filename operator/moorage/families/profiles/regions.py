"""How far apart two regions are, judged by their names as Gardener's scheduler does."""

from rapidfuzz.distance import Levenshtein

_DIRECTIONS = ("north", "south", "east", "west", "central")


def region_distance(one: str, other: str) -> int:
    if one == other:
        return 0
    (one, direction), (other, other_direction) = _without_direction(one), _without_direction(other)
    penalty = 0 if direction == other_direction else bool(direction) + bool(other_direction)
    return 2 * Levenshtein.distance(one, other) + penalty


def _without_direction(region: str) -> tuple[str, str]:
    direction = next((it for it in _DIRECTIONS if it in region), "")
    return region.replace(direction, ":", 1) if direction else region, direction

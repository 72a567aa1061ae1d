"""Timestamps: RFC 3339 text in objects, seconds since the epoch in rules."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated

from moorage.kube.caching import cache_short
from moorage.kube.schema import Schema

# The server's date-time format also admits the year 0, offsets like +99:99 and any mark before a fraction.
Timestamp = Annotated[
    str,
    Schema(
        format="date-time",
        pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt][0-9:]{8}(\.[0-9]+)?([Zz]|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$",
        **{"not": {"pattern": "^0000"}},
    ),
]

_EARLIEST = datetime(1, 1, 1, tzinfo=UTC).timestamp()
_LATEST = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC).timestamp()


@cache_short
def parse_time(text: str | None) -> float | None:
    """None for what is absent, malformed or without an offset."""
    try:
        moment = datetime.fromisoformat((text or "").upper())
    except ValueError:
        return None
    return moment.timestamp() if moment.tzinfo else None


def format_time(seconds: float) -> str:
    return _format_whole(seconds // 1)


@lru_cache(maxsize=64)
def _format_whole(seconds: float) -> str:
    moment = datetime.fromtimestamp(min(max(seconds, _EARLIEST), _LATEST), UTC)
    return moment.isoformat().replace("+00:00", "Z")

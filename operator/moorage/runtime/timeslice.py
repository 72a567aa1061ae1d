"""Shares the event loop, so that long work delays neither a Lease's renewal nor another family."""

import asyncio
import time

SLICE_SECONDS = 0.01
_OVERLONG_SECONDS = 0.05
_LONGEST_REST = 0.25


class TimeSlice:
    """Work cannot be interrupted, so it asks between two objects whether its time is up."""

    def __init__(self, already_used: float = 0.0) -> None:
        self._began = time.monotonic() - already_used

    @property
    def used(self) -> float:
        return time.monotonic() - self._began

    @property
    def is_over(self) -> bool:
        return self.used >= SLICE_SECONDS

    @property
    def rest_seconds(self) -> float:
        """A request takes several rounds of the loop. After one slow object, the others get time for them all."""
        took = self.used
        return min(took / 4, _LONGEST_REST) if took > _OVERLONG_SECONDS else 0.0

    async def yield_if_over(self) -> None:
        if self.is_over:
            await asyncio.sleep(self.rest_seconds)
            self._began = time.monotonic()

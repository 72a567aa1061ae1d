"""Gives memory back after objects have gone, without the long pauses of Python's default garbage collection."""

import asyncio
import ctypes
import gc
import sys

_SECONDS = 2.0
_SHRUNK = 0.7


class Heap:
    def __init__(self) -> None:
        self._peak = 0
        self._has_old_cycles = False
        # glibc keeps what is freed in the middle of its heap until it is asked. Other C libraries lack the call.
        self._trim = getattr(ctypes.CDLL(None), "malloc_trim", None)

    @staticmethod
    def tune() -> None:
        """The store is large, long-lived and free of cycles, so scanning it would find nothing."""
        gc.freeze()
        gc.set_threshold(50_000, 20, 100)

    def expect_cycles(self) -> None:
        """To be called when a reconciler is dropped, since its parts refer to each other."""
        self._has_old_cycles = True

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_SECONDS)
            self.release()

    def release(self) -> None:
        """A full collection takes time in proportion to what is alive, so it waits until much has gone."""
        blocks = sys.getallocatedblocks()
        if self._has_old_cycles or blocks < _SHRUNK * self._peak:
            gc.collect()
            self._has_old_cycles, self._peak = False, 0
        else:
            # The thresholds count objects, and a few in a cycle, such as a traceback, can hold megabytes.
            gc.collect(1)
            self._peak = max(self._peak, blocks)
        if self._trim:
            self._trim(0)

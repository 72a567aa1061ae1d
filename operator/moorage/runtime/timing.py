"""How long the operator waits for things. The defaults suit production, and tests shorten them."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Timing:
    watch_seconds: int = 30
    """How long the server keeps a watch open."""
    probe_seconds: float = 10
    """From one probe of a member cluster to the next."""

    @property
    def silence_seconds(self) -> float:
        """A watch that outlasts this has gone silent."""
        return self.watch_seconds + min(self.watch_seconds, 5)

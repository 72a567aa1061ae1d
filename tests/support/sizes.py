"""`make test` gives the costliest tests smaller fleets and fewer cases. `make test-full`, and so CI, runs all."""

import os

FULL = bool(os.environ.get("MOORAGE_FULL"))


def cases(count: int) -> int:
    return count if FULL else -(-count // 3)

"""`make test` runs the largest tests on smaller fleets. `make test-full`, and so CI, runs them at their full size."""

import os

FULL = bool(os.environ.get("MOORAGE_FULL"))

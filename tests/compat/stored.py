"""The objects in `stored.jsonl`, one a line, as the operator of commit 1031b1a left them on its own sandbox.

They are the sandbox's examples and a few more, with a Drain in the middle of a move and an export for each of
Spaces, Instances and Shoots. An admission policy refused the update of the Shoot `weather`, which left its
maintenance pending. They were listed through the API server, and only `managedFields` was removed.
"""

import json
from pathlib import Path

from moorage.kube.times import parse_time

STORED_AT = parse_time("2026-12-26T09:36:38Z")


def stored_objects() -> list[dict]:
    return [json.loads(line) for line in Path(__file__).with_suffix(".jsonl").read_text().splitlines()]

"""A watch misses changes. Spaces are watched by the mirror, and their configs by Kopf."""

from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from tests.chaos.calls import BOTH_WAYS_OF_WATCHING, CONFIGS, SPACES, Call, is_watch
from tests.chaos.faults import Expire, Lag, Skip
from tests.chaos.proxy import Proxy
from tests.chaos.stage import WAVE, Stage
from tests.support.client import condition
from tests.support.waiting import eventually


@contextmanager
def gap_ending_in_410(proxy: Proxy, collection: str) -> Iterator[None]:
    """What the body does to that kind never reaches the operator as events."""

    def is_its_watch(call: Call) -> bool:
        return is_watch(call) and call.collection == collection

    with proxy.injecting(Skip(is_its_watch)) as gap:
        yield
        eventually(lambda: gap.hits)
        with proxy.injecting(Expire(is_its_watch)) as expiry:
            gap.lifted = True
            eventually(lambda: expiry.hits[0].expired)


@pytest.mark.longest
def test_silent_watches_are_replaced(stage: Stage):
    leader, fleet = stage.leader()
    with stage.mid_burst(leader, fleet):
        doomed = leader.proxy.open_watches()
        silence = stage.enter_context(leader.proxy.injecting(Lag(lambda call: call in doomed)))
    fleet.open("new", 4)
    fleet.add(WAVE)

    stage.check_promises(fleet)
    assert {call.collection for call in silence.hits} >= BOTH_WAYS_OF_WATCHING
    assert leader.exits == []


def test_410_on_a_mirrored_kind(stage: Stage):
    leader, fleet = stage.leader()
    with stage.mid_burst(leader, fleet):
        # Nothing more is written to these, so only a list can show that their room is free.
        finished = fleet.having("Placed")
    with gap_ending_in_410(leader.proxy, SPACES):
        for name in finished:
            fleet.api.delete("Space", name)
        fleet.add(WAVE)

    stage.check_promises(fleet)
    assert leader.exits == []


def test_410_on_a_kind_that_kopf_watches(stage: Stage):
    leader, fleet = stage.leader()
    fleet.configure("withdrawn", 4)
    fleet.api.wait_for(fleet.target_kind, "withdrawn", "Ready", reason="ToolchainClusterNotFound")
    with gap_ending_in_410(leader.proxy, CONFIGS):
        fleet.add(WAVE)
        fleet.api.delete(fleet.target_kind, "withdrawn")
        fleet.open("new", 4)
        fleet.add(WAVE)
    eventually(lambda: fleet.loads()["new"])

    # A config that lingered in the store would now let Spaces in.
    fleet.register("withdrawn")

    def all_who_wait_are_told() -> bool:
        """Messages are rewritten at a slow pace, so the first is no sign that the writes are over."""
        scheduled = (condition(it, "Scheduled") for it in fleet.api.list("Space"))
        waiting = [it.get("message", "") for it in scheduled if it.get("status") != "True"]
        return bool(waiting) and all("without config" in it for it in waiting)

    eventually(lambda: all_who_wait_are_told() or fleet.loads()["withdrawn"])
    stage.check_promises(fleet)
    assert leader.exits == []

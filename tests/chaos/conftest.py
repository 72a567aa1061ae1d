"""Runs the scenarios side by side on one API server, since they mostly wait for Leases and timeouts.

A scenario is a test whose only fixture is `stage`. All the selected ones start in a pool of threads, and
pytest then collects each outcome in turn. Those marked `alone` disturb the whole server, and run last.
So do the tests that start servers of their own.
"""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import pytest

from tests.chaos.plane import Plane
from tests.chaos.stage import Stage

_AT_ONCE = 6


class Run(NamedTuple):
    stage: Stage
    outcome: Future[None] | None


_RUNS = pytest.StashKey[dict[pytest.Item, Run]]()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "alone: a chaos scenario that disturbs the whole API server")
    config.addinivalue_line("markers", "longest: a chaos scenario to start first")


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    items.sort(key=lambda item: (_is_marked(item, "alone"), not _is_marked(item, "longest")))


@pytest.fixture(scope="session")
def runs(request: pytest.FixtureRequest) -> Iterator[dict[pytest.Item, Run]]:
    if request.config.getoption("--context"):
        pytest.skip("injects faults, which only a sandbox allows")
    scenarios = [item for item in request.session.items if "stage" in item.fixturenames]
    started = request.config.stash[_RUNS] = {}
    with Plane() as plane:
        plane.install()
        pool = ThreadPoolExecutor(_AT_ONCE)
        for item in scenarios:
            stage = Stage(plane)
            started[item] = Run(stage, None if _is_marked(item, "alone") else pool.submit(_play, item, stage))
        yield started
        pool.shutdown(cancel_futures=True)


@pytest.fixture
def stage(request: pytest.FixtureRequest, runs: dict[pytest.Item, Run]) -> Stage:
    return runs[request.node].stage


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> bool | None:
    if "stage" not in pyfuncitem.fixturenames:
        return None
    stage, outcome = pyfuncitem.config.stash[_RUNS][pyfuncitem]
    try:
        if outcome:
            outcome.result()
        else:
            _play(pyfuncitem, stage)
    finally:
        for replica in stage.replicas:
            log = replica.process.log
            pyfuncitem.add_report_section("call", f"{log.name}, exits {replica.exits}", log.read_text()[-3000:])
    return True


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    for run in config.stash.get(_RUNS, {}).values():
        for line in run.stage.measurements:
            terminalreporter.write_line(line)


def _play(item: pytest.Function, stage: Stage) -> None:
    with stage:
        stage.set_up()
        item.function(stage, **(item.callspec.params if hasattr(item, "callspec") else {}))


def _is_marked(item: pytest.Item, marker: str) -> bool:
    return item.get_closest_marker(marker) is not None

"""A family written by the recipe of commit 1031b1a runs unchanged. Every test here passes on that commit too."""

import pytest

from moorage.families.answers import Load
from moorage.families.family import Right
from moorage.kube import crd
from moorage.moves.models import DRAINS, EXPORTS
from tests.compat.harbours import BOATS, FAMILY, QUAYS
from tests.support.pure import DENIED, NAMESPACE, Rig


@pytest.fixture
def rig() -> Rig:
    rig = Rig(FAMILY)
    rig.put(QUAYS, "inner", {"berths": 2, "priority": 1, "services": ["fuel"]})
    rig.put(QUAYS, "outer", {"berths": 3})
    return rig


def launch(rig: Rig, names: str, **spec) -> None:
    for name in names.split():
        rig.put(BOATS, name, spec)


def quays_of(rig: Rig, names: str) -> list[str | None]:
    return [rig.get(BOATS, name, "spec.quay") for name in names.split()]


def drain(rig: Rig, **spec) -> None:
    rig.put(DRAINS, "d", {"target": {"kind": "Quay", "namespace": NAMESPACE, "name": "inner"}, **spec})


def test_demands_are_placed_by_rank_and_the_oldest_that_waits_gets_freed_room(rig):
    launch(rig, "a b c d e g f")
    assert quays_of(rig, "a b c d e g f") == [*["inner"] * 2, *["outer"] * 3, None, None]
    assert rig.get(BOATS, "b", "metadata.labels") == {"harbours.example/arrival": "2"}
    assert rig.get(BOATS, "b", "metadata.annotations") == {"moorage.dev/placed-on": "inner"}
    assert (rig.reason(BOATS, "g"), rig.message(BOATS, "g")) == ("Unschedulable", "0/2 quays fit: 2 full")
    assert rig.reconciler.waiting() == {"full": 2}
    rig.restart()
    assert rig.settle() == []
    rig.delete(BOATS, "c")
    assert quays_of(rig, "g f") == ["outer", None]
    rig.patch(QUAYS, "inner", {"berths": 3})
    assert rig.message(BOATS, "f") == "placed on inner"


def test_of_equal_priority_the_emptier_share_wins(rig):
    rig.patch(QUAYS, "inner", {"priority": 0, "berths": 9})
    launch(rig, "a b c d")
    assert quays_of(rig, "a b c d") == ["inner", "outer", "inner", "inner"]


def test_targets_report_their_load_and_why_they_take_no_more(rig):
    launch(rig, "a b c")
    assert [rig.get(QUAYS, "inner", f"status.{it}") for it in ("boats", "names")] == [2, "a, b"]
    assert rig.message(QUAYS, "inner", "Schedulable") == "2 of 2 places are taken (berths on inner)"
    inner, outer = rig.key(QUAYS, "inner"), rig.key(QUAYS, "outer")
    assert list(rig.reconciler.loads()) == [Load(inner, 2, 2, "full"), Load(outer, 1, 3)]
    assert rig.reconciler.residents(*rig.reconciler.loads_of(outer)) == {rig.key(BOATS, "c"): 1}
    assert rig.reconciler.whereabouts(rig.key(BOATS, "c")).targets == ("outer",)
    rig.delete(QUAYS, "outer")
    assert (rig.reason(BOATS, "c"), rig.message(BOATS, "c")) == ("Invalid", "spec.quay: there are only: inner")


def test_counts_are_paced():
    rig = Rig(FAMILY, write_interval=1)
    rig.put(QUAYS, "inner")
    rig.settle()
    launch(rig, "a")
    assert rig.get(QUAYS, "inner", "status.boats") == 0
    rig.wait(1)
    assert rig.get(QUAYS, "inner", "status.boats") == 1


def test_explain_has_every_cause_in_order_and_the_smallest_fix_first(rig):
    launch(rig, "a b")
    rig.patch(QUAYS, "outer", {"state": "Closed"})
    launch(rig, "thirsty", needs=["fuel"])
    assert rig.message(BOATS, "thirsty") == "0/2 quays fit: 1 closed, 1 full"
    verdict = rig.reconciler.explain(rig.key(BOATS, "thirsty"))
    causes = {it.target.name: [cause.code for cause in it.causes] for it in verdict.assessments}
    assert causes == {"inner": ["full"], "outer": ["closed", "lacks"]}
    assert verdict.fixes == [["raise berths on inner to 3"], ["open outer", "add fuel to outer"]]

    placed = rig.reconciler.explain(rig.key(BOATS, "a"))
    best = placed.assessments[0]
    assert placed.winner == rig.key(QUAYS, "inner")
    assert (best.rank, best.load, best.limit, best.rule, best.standing) == (1, 1, 2, "Quay inner", "priority 1, 1 of 2")


def test_causes_are_counted_in_the_familys_words(rig):
    launch(rig, "a", needs=["ice"])
    assert rig.message(BOATS, "a") == "0/2 quays fit: 2 lack ice"


def test_a_follower_waits_for_its_leader(rig):
    launch(rig, "dinghy", tenderOf="yacht")
    assert rig.message(BOATS, "dinghy") == "0/2 quays fit: Boat yacht is not placed"
    launch(rig, "yacht other")
    assert quays_of(rig, "yacht dinghy other") == ["inner", "inner", "outer"]


def test_bad_objects_and_refused_writes_are_reported(rig):
    rig.intercept = lambda write: DENIED if write.key.name == "denied" and not write.subresource else None
    launch(rig, "denied")
    launch(rig, "unreadable", needs=7)
    launch(rig, "faulty", crew={"matchLabels": {"not a key": "mate"}})
    assert [rig.reason(BOATS, it) for it in ("denied", "unreadable", "faulty")] == ["WriteRefused", *["Invalid"] * 2]
    assert len(FAMILY.faults(rig.store.get(BOATS, NAMESPACE, "faulty"))) == 1
    rig.intercept = lambda write: None
    rig.wait(5)
    assert quays_of(rig, "denied faulty") == ["inner", None]


def test_a_drain_moves_a_leader_with_its_follower_and_an_export_lists_both_ends(rig):
    launch(rig, "yacht")
    launch(rig, "dinghy", tenderOf="yacht")
    rig.put(EXPORTS, "boats", {"kind": "Boat"})
    rig.settle()
    drain(rig)

    assert quays_of(rig, "yacht dinghy") == ["outer", "outer"]
    assert rig.message(BOATS, "yacht") == "placed on outer, from inner"
    assert (rig.reason(DRAINS, "d", "Ready"), rig.reason(QUAYS, "inner", "Schedulable")) == ("Moving", "Draining")
    assert [rig.get(QUAYS, it, "status.boats") for it in ("inner", "outer")] == [2, 2]
    assert len(rig.get(EXPORTS, "boats", "status.decisions")) == 4

    for name in ("yacht", "dinghy"):
        rig.patch(BOATS, name, status={"mooredAt": "outer"})
    assert (rig.reason(DRAINS, "d", "Ready"), rig.get(QUAYS, "inner", "status.boats")) == ("Drained", 0)
    assert [row["clusterName"] for row in rig.get(EXPORTS, "boats", "status.decisions")] == ["outer", "outer"]


def test_a_drain_says_what_cannot_move(rig):
    launch(rig, "wreck", aground=True)
    launch(rig, "thirsty", needs=["fuel"])
    rig.settle()
    drain(rig)
    blocked = {it["name"]: it["message"] for it in rig.get(DRAINS, "d", "status.blocked")}
    assert blocked == {"wreck": "it is aground", "thirsty": "0/2 quays fit: 1 lacks fuel, 1 draining"}


def test_a_move_settles_only_on_a_reachable_target(rig):
    launch(rig, "a")
    rig.settle()
    drain(rig, settleSeconds=10)
    assert quays_of(rig, "a") == ["outer"]
    rig.patch(QUAYS, "outer", {"state": "Flooded"})
    rig.wait(60)
    assert rig.reason(DRAINS, "d", "Ready") == "Moving"
    rig.patch(QUAYS, "outer", {"state": "Open"})
    rig.wait(60)
    assert rig.reason(DRAINS, "d", "Ready") == "Drained"


def test_crds_and_rights_follow_from_the_declaration():
    definition = crd.definition(BOATS, FAMILY.name)
    schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    assert definition["metadata"]["name"] == "boats.harbours.example"
    assert schema["properties"]["spec"]["properties"]["tenderOf"]["minLength"] == 1
    assert schema["x-kubernetes-validations"][0]["fieldPath"] == ".spec.tenderOf"
    assert {QUAYS, BOATS, DRAINS, EXPORTS} <= set(FAMILY.reads)
    assert {Right(BOATS, ("get", "list", "watch")), Right(DRAINS, ("patch",), "status")} <= set(FAMILY.rights)

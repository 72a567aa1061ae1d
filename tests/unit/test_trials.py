"""Moves that are only tried: on the ledger, and as the preview of `moorage move`."""

import pytest

from moorage.catalog import FAMILIES
from moorage.engine.placer import Shortfall
from moorage.families.fleet.models import CLUSTERS, PLACEMENTS
from moorage.families.reconciler import Settings
from moorage.families.spaces.models import SPACES
from moorage.families.targets.models import DEPLOYMENTS
from moorage.moves.departures import party_of
from moorage.offline.errors import Unanswerable
from moorage.offline.forecast import Forecast
from moorage.offline.single_move import CannotMove, propose_move
from moorage.offline.snapshot import Snapshot
from moorage.offline.trial import Trial
from tests.support.pure import Rig
from tests.unit import builders
from tests.unit.fleet_builders import cluster, fleet_rig, placement

A, B, C = (CLUSTERS.key("", name) for name in "abc")


def party(rig, name, source):
    movable = rig.reconciler.movable
    return party_of(movable, movable.tenancy(rig.key(PLACEMENTS, name)), source, include_pinned=False)


def test_a_trial_follows_each_copy_and_leaves_no_trace():
    rig = fleet_rig("a b c")
    placement(rig, "p", 3, "a b")
    rig.settle()
    trial, before = Trial(rig.reconciler), list(rig.reconciler.loads())
    first, second = party(rig, "p", A), party(rig, "p", B)

    with trial.for_a_moment():
        assert trial.destination(first) == C
        trial.move(first, A, C)
        assert [it.used for it in rig.reconciler.loads()] == [0, 0, 3000, 1, 3000, 1]
        assert trial.destination(second, C).message == "c: in use"
        assert (trial.destination(second), trial.destination_among(second, {C})) == (A, None)
        trial.close(A, "d")
        assert isinstance(trial.destination(second), Shortfall)

    assert (list(rig.reconciler.loads()), trial.destination(first), rig.settle()) == (before, C, [])


def test_an_admitted_claim_takes_room_until_it_is_rolled_back():
    rig = fleet_rig("a b")
    placement(rig, "p", 3, "a")
    cluster(rig, "c", taints=[{"key": "k", "effect": "NoSchedule"}])
    rig.settle()
    trial, claim = Trial(rig.reconciler), rig.reconciler.claim(rig.store.at(PLACEMENTS, rig.key(PLACEMENTS, "p")))

    assert trial.admit(claim) == (B,)
    assert isinstance(trial.admit(claim), Shortfall)
    assert [trial.lacks_only_room(claim, it) for it in (A, B, C)] == [True, True, False]
    trial.roll_back()
    assert trial.admit(claim) == (B,)


def preview(rig, kind, name, source=None, destination=None, include_pinned=False):
    rig.settle()
    forecast = Forecast(Snapshot(is_live=True, stored=dict(rig.cluster.bodies)), FAMILIES, Settings(), rig.now)
    return propose_move(forecast, rig.key(kind, name), source, destination, include_pinned=include_pinned)


def test_a_space_goes_elsewhere_though_its_own_cluster_ranks_first():
    rig = Rig("spaces")
    builders.member(rig, "a", 100)
    builders.space(rig, "ann")
    builders.space(rig, "child", parent="ann")
    rig.settle()
    builders.member(rig, "b", 3)
    builders.space(rig, "bo", on="b")
    builders.member(rig, "elsewhere/b")

    for destination in (None, "B"):
        proposal = preview(rig, SPACES, "ann", destination=destination)
        assert [(it.source, it.destination, it.followers) for it in proposal.moves] == [("a", "b", 1)]
        assert [(it.before, it.load.used) for it in proposal.targets] == [(2, 0), (1, 3)]
    assert "unpin" in preview(rig, SPACES, "bo", include_pinned=True).notes[0].text
    for name, why in (("child", "follows ann"), ("bo", "--include-pinned")):
        with pytest.raises(CannotMove, match=why):
            preview(rig, SPACES, name)


def test_a_config_is_named_with_or_without_its_namespace():
    rig = Rig("targets")
    builders.target_config(rig, "a")
    builders.deployment(rig, "d")
    rig.settle()
    builders.target_config(rig, "b")
    for destination in ("b", "home/b"):
        assert preview(rig, DEPLOYMENTS, "d", "a", destination).moves[0][1:3] == ("home/a", "home/b")


@pytest.mark.parametrize(
    ("name", "source", "destination", "error", "why"),
    [
        ("p", None, None, Unanswerable, "pass --from with one of: a, b"),
        ("p", "c", None, Unanswerable, '--from: "c" is not one of'),
        ("p", "a", "z", Unanswerable, '--to: "z" is not one of'),
        ("p", "a", "b", CannotMove, "is on b already"),
        ("p", "a", "c", CannotMove, "c: short of cpu: needs 3"),
        ("p", "a", None, CannotMove, "0/3 clusters fit"),
        ("waiting", None, None, CannotMove, "no place to move from"),
    ],
)
def test_a_move_that_would_be_skipped_is_refused_with_the_reason(name, source, destination, error, why):
    rig = fleet_rig("a b c")
    placement(rig, "p", 3, "a b")
    placement(rig, "q", 2, "c")
    placement(rig, "waiting", 9)
    with pytest.raises(error, match=why):
        preview(rig, PLACEMENTS, name, source, destination)

"""A Drain's status: how far it is, and what holds it up."""

from itertools import islice

from moorage.kube import conditions, writes
from moorage.kube.conditions import READY, Condition
from moorage.kube.writes import Write
from moorage.moves.evacuation import Evacuation
from moorage.moves.models import Drain
from moorage.moves.mover import Mover

_MOST_BLOCKED = 20
_LONGEST_MESSAGE = 1024


def drain_status(mover: Mover, drain: Drain, evacuation: Evacuation) -> Write | None:
    target, remaining, now = evacuation.target, len(evacuation.residents), mover.loop.now
    # A demand that a user has moved by hand is in flight too, though it spends none of the budget.
    leaving = {*mover.leaving[target], *mover.left_by_hand[target]}
    ready: Condition
    blocked = []
    if faults := list(drain.spec.faults()):
        ready = conditions.invalid(READY, faults)
    elif not mover.loop.store.version(target) and not mover.loop.ledger.stored_load(target):
        ready = conditions.false(READY, "TargetNotFound", f"{target} does not exist")
    elif evacuation.drain.key != drain.key:
        ready = conditions.false(READY, "Duplicate", f"Drain {evacuation.drain.key.name} applies to this target")
    elif leaving:
        since = {key: (key in mover.moves and mover.moves[key].since) or now for key in leaving}
        earliest = min(since.values())
        first = (it.holder for key in leaving if since[key] == earliest and (it := mover.family.tenancy(key)))
        oldest = min(first, key=lambda it: it.order)
        message = "; ".join([f"{len(leaving)} in flight; the oldest is {oldest.key}", *mover.strandings(leaving)])
        ready = conditions.false(READY, "Moving", message)
    elif remaining <= drain.spec.keep:
        ready = conditions.true(READY, "Drained")
    elif drain.spec.paused:
        ready = conditions.false(READY, "Paused", "the target is closed, and nothing moves")
    elif mover.starting_from(target) or mover.is_bringing_followers(evacuation) or evacuation.can_go_on():
        return None
    else:
        ready = conditions.false(READY, "Blocked", f"none of the {remaining} that remain can move; see status.blocked")
        blocked = [
            {"namespace": it.demand.namespace, "name": it.demand.name, "message": it.message[:_LONGEST_MESSAGE]}
            for it in islice(evacuation.blocked(), _MOST_BLOCKED)
        ]
    fields = {
        "observedGeneration": drain.metadata.generation,
        "remaining": remaining,
        "inFlight": len(leaving),
        "blocked": blocked or None,
    }
    return writes.set_status(drain, now, [ready], fields)

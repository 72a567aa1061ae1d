"""What `moorage move` would do: one copy, from where, and to where."""

from moorage.engine.placer import Shortfall
from moorage.families.placing import PlacingReconciler
from moorage.kube.faults import listed
from moorage.kube.objects import Key
from moorage.moves.departures import Party, party_of
from moorage.offline.errors import Unanswerable
from moorage.offline.findings import compared, findings
from moorage.offline.forecast import Forecast
from moorage.offline.loads import all_loads
from moorage.offline.move_plans import PINS_IN_GIT, PlanDryRun, Proposal, ProposedMove, shifts_since
from moorage.offline.trial import Trial, going_elsewhere


class CannotMove(Exception):
    """The call is right, and the operator would skip the move. The text says why."""


def propose_move(
    forecast: Forecast, demand: Key, source: str | None, destination: str | None, *, include_pinned: bool
) -> Proposal:
    forecast.apply()
    # Moves that are in flight stay so, as this one would start beside them.
    forecast.run(acknowledge_moves=False)
    family = next(it for it in forecast.placing_reconcilers if it.demand_kind is demand.kind)
    holder = family.movable.holder_key(demand)
    tenancy = family.movable.tenancy(holder) if holder else None
    if tenancy is None or not tenancy.targets:
        raise CannotMove(f"{demand} has no place to move from; moorage explain says why")
    if source is None and tenancy.targets[1:]:
        raise Unanswerable(
            f"{demand} has several copies, so pass --from with one of: {_names(family, tenancy.targets)}"
        )
    old = tenancy.targets[0] if source is None else _named(family, source, tenancy.targets, "--from")
    known = [
        it.target for it in family.loads() if family.spell(it.target) != it.target.name or _is_near(it.target, demand)
    ]
    new = None if destination is None else _named(family, destination, tuple(dict.fromkeys(known)), "--to")
    if new in tenancy.targets:
        raise CannotMove(f"{demand} is on {destination} already")

    party = party_of(family.movable, tenancy, old, include_pinned=include_pinned)
    if isinstance(party, str):
        raise CannotMove(f"{demand} cannot move: {party.replace('includePinned', '--include-pinned')}")
    new = _destination(family, party, new)
    reason = "its family's choice" if destination is None else "as asked"
    move = ProposedMove(demand, family.spell(old), family.spell(new), reason, len(party.group) - 1)

    before, present = [it for it in all_loads(forecast) if it.target in (old, new)], findings(forecast)
    dry_run = PlanDryRun(forecast, family, include_pinned=include_pinned)
    for why in dry_run.run([move]):
        raise CannotMove(f"{demand} cannot move: {why}")
    on_outcome = family.notes({demand: family.whereabouts(demand)._replace(targets=(move.source,))})
    notes = [it for it in forecast.notes() if str(demand) in it.text]
    notes += (it for it in on_outcome if it.subject == demand)
    if family.is_pinned(tenancy.holder):
        notes.append(PINS_IN_GIT)
    brought = [it for it in compared(findings(forecast), present) if it.is_new]
    return Proposal(demand.kind, [move], shifts_since(before, forecast), brought, notes=notes)


def _destination(family: PlacingReconciler, party: Party, only: Key | None) -> Key:
    found = Trial(family).destination(going_elsewhere(party), only)
    if not isinstance(found, Shortfall):
        return found
    why = found.message
    if only and not found.blocker:
        causes = min(family.placer.causes_against(party.claim, only), key=len, default=())
        why = f"{family.spell(only)}: {'; '.join(it.detail for it in causes) or 'it is not a candidate'}"
    raise CannotMove(f"{party.group[0].subject.key} cannot move: {why}")


def _is_near(target: Key, demand: Key) -> bool:
    return target.namespace in ("", demand.namespace)


def _named(family: PlacingReconciler, text: str, among: tuple[Key, ...], flag: str) -> Key:
    found = [it for it in among if text.lower() in (family.spell(it), it.name)]
    if len(found) != 1:
        problem = "is ambiguous among" if found else "is not one of"
        raise Unanswerable(f'{flag}: "{text}" {problem}: {_names(family, tuple(found) or among)}')
    return found[0]


def _names(family: PlacingReconciler, targets: tuple[Key, ...]) -> str:
    return listed(sorted(map(family.spell, targets)))

"""What `moorage capacity` asks of a fleet: a Placement that does not exist yet, and what failover would leave."""

from collections.abc import Iterator, Mapping, Sequence

from moorage.families.answers import Note
from moorage.families.fleet.amounts import amount_faults, size_of
from moorage.families.fleet.holding import Holding, copies_claim
from moorage.families.fleet.models import CLUSTERS, FLEETS, PLACEMENTS, SLOTS, Placement
from moorage.families.fleet.reconciler import FleetReconciler
from moorage.families.fleet.registry import state_of
from moorage.families.sizing import BadSize, Newcomer, Sizing
from moorage.kube.faults import listed
from moorage.kube.objects import Key
from moorage.kube.quantities import is_in_bytes

_MOST_NAMED = 3


class FleetSizing(Sizing):
    has_fleets = True
    family: FleetReconciler

    def fleets(self) -> list[str]:
        registry = self.family.registry
        return sorted({*registry.policies, *(member.fleet for member in registry.members.values())})

    def like(self, demand: Key) -> Newcomer:
        placement = self.family.store.at(PLACEMENTS, demand)
        assert placement is not None
        spec, notes = placement.spec, []
        if spec.start_on:
            notes.append(f"Headroom leaves out the startOn of {demand}, as a new Placement runs nowhere yet.")
        if not spec.copies:
            notes.append(f"{demand} asks for no copies, so headroom counts Placements of one copy.")
        return Newcomer(self.family.claim(placement), self._blocker(placement), _on_headroom(notes))

    def of_size(self, fleet: str, requests: Mapping[str, str], namespace: str | None) -> Newcomer:
        self._check(fleet, requests)
        registry, size = self.family.registry, size_of(requests)
        metadata = {"name": "", "namespace": namespace or ""}
        placement = PLACEMENTS.read({"metadata": metadata, "spec": {"fleet": fleet, "requests": dict(requests)}})
        tenant = registry.presumed_tenant(placement.key.namespace)
        notes = [
            f"{name}={requests[name]} is less than 1Mi. Is its unit missing?"
            for name, amount in size
            if is_in_bytes(name) and amount < 2**20
        ]
        policy, quota = registry.policies.get(fleet), None
        if namespace or policy is None:
            quota, blocker = registry.quota(placement, tenant), self._blocker(placement)
        else:
            blocker = f"Fleet {fleet} is paused" if policy.is_paused else ""
            clusters = (self.family.store.at(CLUSTERS, key) for key in registry.clusters[fleet])
            if policy.spec.tenants or any(it and it.spec.namespace_selector for it in clusters):
                notes.append("Headroom is for a namespace with no quota and no labels. -n counts for a real one.")
        claim = copies_claim(placement, Holding((), size, None), tenant, quota, 1)
        return Newcomer(claim, blocker, _on_headroom(notes))

    def left_by_failover(self, fleet: str, losses: Mapping[str, Sequence[Key]]) -> Iterator[str]:
        registry, store = self.family.registry, self.family.store
        policy = registry.policies.get(fleet)
        if policy is None or (failover := policy.spec.failover) is None:
            yield f"Failover is off in Fleet {fleet}, so nothing moves until someone drains a lost cluster."
            return
        if policy.is_paused:
            yield f"{FLEETS.key('', fleet)} is paused, so neither failover nor a Drain moves anything."
        clusters, most = registry.clusters[fleet], failover.max_unhealthy_percent
        ill = {key for key in clusters if registry.members[key].illness}
        if braked := [name for name, lost in losses.items() if 100 * len(ill.union(lost)) > most * len(clusters)]:
            yield (
                f"Failover would brake, and move nothing, on the loss of {_some(braked)}: "
                f"more than {most}% of the clusters would be unhealthy."
            )
        holders = {key for cluster in clusters for key in self.family.ledger.holders(cluster)}
        placed = [it for key in holders if (it := store.at(PLACEMENTS, key)) and not it.deleting]
        if pinned := [it for it in placed if it.spec.pinned]:
            yield f"Failover leaves pinned Placements where they are: {_names(pinned)}."
        if (selector := failover.selector) and (
            left := [it for it in placed if not selector.matches(it.metadata.labels)]
        ):
            yield f"Failover leaves unselected Placements, which spec.failover.selector does not match: {_names(left)}."

    def _blocker(self, placement: Placement) -> str:
        registry, key = self.family.registry, placement.key
        is_made_up = key not in registry.states
        if is_made_up:
            registry.states[key] = state_of(placement, None)
        blocker = registry.blocker(placement, registry.presumed_tenant(key.namespace))
        if is_made_up:
            del registry.states[key]
        return blocker.message if blocker else ""

    def _check(self, fleet: str, requests: Mapping[str, str]) -> None:
        registry = self.family.registry
        offered = sorted({name for key in registry.clusters[fleet] for name in registry.members[key].way.capacity})
        for name, quantity in requests.items():
            if name == SLOTS:
                raise BadSize(f"each copy takes one of {SLOTS}, so leave it out; the clusters have: {listed(offered)}")
            if name not in offered:
                raise BadSize(f'no cluster of Fleet {fleet} has "{name}"; they have: {listed(offered)}')
            if fault := next(amount_faults("", {name: quantity}), None):
                raise BadSize(f'"{name}={quantity}": {fault.message}')
        if fault := next(amount_faults("", requests), None):
            raise BadSize(fault.message)


def _on_headroom(texts: list[str]) -> tuple[Note, ...]:
    return tuple(Note("headroom", text) for text in texts)


def _names(placements: list[Placement]) -> str:
    return _some(sorted(it.key.qualified_name for it in placements))


def _some(names: list[str]) -> str:
    rest = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")

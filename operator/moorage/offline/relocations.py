"""The demands that change target in a forecast: by a move, or because the change overwrites their decision."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from moorage.families.answers import NOWHERE, Whereabouts
from moorage.families.findings import Finding, FindingType
from moorage.families.placing import PlacingReconciler, decision_fields
from moorage.kube.objects import Key
from moorage.kube.writes import Write
from moorage.moves.models import DRAINS, PLANS
from moorage.offline.forecast import Forecast


class Relocations:
    """To be made after the change is applied, and before the forecast runs."""

    def __init__(self, forecast: Forecast, was: Mapping[Key, Whereabouts]) -> None:
        self._store = forecast.store
        self._families = {it.holder_kind: it for it in forecast.placing_reconcilers}
        self._overwritten = [
            (family, key, before, now)
            for family in self._families.values()
            for key in family.demands()
            if (before := was.get(key, NOWHERE).targets) and (now := family.whereabouts(key).targets) != before
        ]
        self._moved_by_hand = forecast.moved_by_hand
        self._planned = {
            (plan.spec.kind, move["namespace"], move["name"], move["from"], move["to"]): plan.key
            for plan in forecast.store.all(PLANS)
            if not plan.has_ended
            for move in plan.spec.moves
        }
        self._moves: defaultdict[Key, list[tuple[Key, str]]] = defaultdict(list)
        forecast.on_write.append(self._note)

    def findings(self) -> Iterator[Finding]:
        for family, key, before, applied in self._overwritten:
            after = family.whereabouts(key).targets
            if not set(before) <= set(after) and self._store.version(key):
                holder = family.holder_of(key)
                field = next(iter(decision_fields(family)), "")
                what = f"its spec.{field}" if family.holder_kind is key.kind else f"its {family.holder_kind.name}"
                outcome = f"go from {', '.join(before)} to {', '.join(after)}" if after else f"lose {', '.join(before)}"
                message = f"the change {'rewrites' if applied else 'removes'} {what}, so it would {outcome}"
                if self._moved_by_hand.get(key) in before:
                    message += f" as a move by hand, and count on {', '.join(before)} until it has arrived"
                else:
                    message += " with no handover"
                targets = (holder and family.target_named(holder, name) for name in (*before, *after))
                yield Finding(FindingType.REASSIGNED, key, message, tuple(filter(None, targets)))
        for key, moves in self._moves.items():
            sources, messages = zip(*moves, strict=True)
            yield Finding(FindingType.MOVED, key, "; ".join(messages), sources)

    def _note(self, write: Write) -> None:
        family = self._families.get(write.key.kind) if write.starts_move else None
        tenancy = family.movable.tenancy(write.key) if family else None
        if family and tenancy and tenancy.move and tenancy.move.destination:
            key, source = tenancy.subject.key, tenancy.move.source
            route = family.spell(source), family.spell(tenancy.move.destination)
            plan = self._planned.get((key.kind.name, key.namespace, key.name, *route))
            cause = plan or self._drain_of(family, source)
            self._moves[key].append((source, f"{cause} would move it from {route[0]} to {route[1]}"))

    def _drain_of(self, family: PlacingReconciler, source: Key) -> str:
        closure = family.placer.closure(source)
        drain = self._store.get(DRAINS, "", closure.by) if closure else None
        # Off an open target, only a follower moves without being listed.
        return "a MovePlan" if drain is None else "a failover" if drain.is_failover else "a Drain"

"""A TargetScheduling's rules, checked and ready to match, and its status."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from moorage.families.targets.models import Deployment, Scheduling, config_key, reference
from moorage.families.targets.selectors import Test, compile_all, requirement_of
from moorage.kube import conditions
from moorage.kube.conditions import READY, Condition
from moorage.kube.faults import Fault
from moorage.kube.index import Index
from moorage.kube.objects import Key
from moorage.kube.plain import Json, present

# A status must fit in etcd together with the spec that it describes.
_MOST_FAULTS = 500


class CheckedRule(NamedTuple):
    priority: int
    test: Test
    targets: tuple[Key, ...]
    faults: list[Fault]
    name: str
    requirement: tuple[str, ...]
    """A tenant, or a label and its value, without which it cannot match. Empty if it has no such."""


class Rulebook:
    def __init__(self, scheduling: Scheduling) -> None:
        self.rules = []
        for index, rule in enumerate(scheduling.spec.rules):
            faults: list[Fault] = []
            test = compile_all(rule.selector, f"spec.rules[{index}].selector", faults)
            targets = tuple(dict.fromkeys(map(config_key, rule.service_target_configs)))
            name = f"{scheduling.key.name} rules[{index}]"
            requirement = () if faults else requirement_of(rule.selector)
            self.rules.append(CheckedRule(rule.priority or 0, test, targets, sorted(faults), name, requirement))
        self.faults = [fault for rule in self.rules for fault in rule.faults]

    def findings(self, is_missing: Callable[[Key], bool]) -> list[Json]:
        findings, room = [], _MOST_FAULTS
        for index, rule in enumerate(self.rules):
            faults = [{"field": fault.field[:1000], "message": fault.message} for fault in rule.faults[:room]]
            room -= len(faults)
            missing = [reference(target) for target in rule.targets if is_missing(target)]
            findings.append(present(index=index, faults=faults, missingTargets=missing))
        return findings

    def ready(self, is_missing: Callable[[Key], bool], overruled_by: str | None) -> Condition:
        if self.faults:
            return conditions.invalid(READY, self.faults)
        if overruled_by:
            message = f"only the TargetSchedulings in the system namespace {overruled_by} apply while it is in use"
            return conditions.false(READY, "Ignored", message)
        missing = {it.qualified_name: None for rule in self.rules for it in rule.targets if is_missing(it)}
        if missing:
            return conditions.false(READY, "TargetNotFound", f"missing ServiceTargetConfigs: {', '.join(missing)}")
        return conditions.passed()


class RuleIndex:
    """Rules by what they require, so that a rule for each tenant costs a deployment only its own."""

    def __init__(self, rules: Iterable[CheckedRule]) -> None:
        self._rules = sorted(rules, key=lambda rule: -rule.priority)
        self._positions: Index[tuple[str, ...], int] = Index()
        for position, rule in enumerate(self._rules):
            self._positions.add(rule.requirement, position)

    def winners(self, deployment: Deployment) -> list[CheckedRule]:
        """The matching rules of the highest priority that has any."""
        tenant, labels = deployment.spec.tenant_id, deployment.metadata.labels
        winners: list[CheckedRule] = []
        for position in sorted(it for has in ((), (tenant,), *labels.items()) for it in self._positions[has]):
            rule = self._rules[position]
            if winners and rule.priority < winners[0].priority:
                break
            if rule.test(tenant, labels):
                winners.append(rule)
        return winners

"""Taints and tolerations, matched as the Kubernetes scheduler matches them."""

from collections.abc import Collection, Iterable
from typing import Annotated

from moorage.kube.limits import LONGEST_LABEL_KEY
from moorage.kube.schema import Rule, Schema, model, one_of

NO_SCHEDULE = "NoSchedule"
PREFER_NO_SCHEDULE = "PreferNoSchedule"
NO_EXECUTE = "NoExecute"

MOST_TOLERATIONS = 64

_Value = Annotated[str, Schema(maxLength=63)]


@model
class Taint:
    key: Annotated[str, Schema(minLength=1, maxLength=LONGEST_LABEL_KEY)]
    """What the taint is about."""
    value: _Value = ""
    """The value that a toleration with the operator Equal must have."""
    effect: Annotated[str, one_of(NO_SCHEDULE, PREFER_NO_SCHEDULE)]
    """NoSchedule keeps off what does not tolerate it. PreferNoSchedule only makes it a later choice."""

    def __str__(self) -> str:
        """As `kubectl taint` spells it."""
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


@model
class Toleration:
    key: Annotated[str, Schema(maxLength=LONGEST_LABEL_KEY)] = ""
    """The taint's key. Empty means every key, and needs the operator Exists."""
    operator: Annotated[str, one_of("", "Equal", "Exists")] = ""
    """Equal, which is the default, compares the value. Exists takes any value."""
    value: _Value = ""
    """The taint's value, for the operator Equal."""
    effect: Annotated[str, one_of("", NO_SCHEDULE, PREFER_NO_SCHEDULE, NO_EXECUTE)] = ""
    """The taint's effect. Empty means every effect."""

    def tolerates(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        return self.operator == "Exists" or (self.operator in ("", "Equal") and self.value == taint.value)


Tolerations = Annotated[
    list[
        Annotated[
            Toleration,
            Rule(
                "(has(self.key) && self.key != '') || (has(self.operator) && self.operator == 'Exists')",
                "a toleration without a key needs the operator Exists",
                lambda it: bool(it.get("key")) or it.get("operator") == "Exists",
            ),
            Rule(
                "!has(self.operator) || self.operator != 'Exists' || !has(self.value) || self.value == ''",
                "the operator Exists takes no value",
                lambda it: it.get("operator") != "Exists" or not it.get("value"),
            ),
        ]
    ],
    Schema(maxItems=MOST_TOLERATIONS),
]


def untolerated(taints: Iterable[Taint], tolerations: Collection[Toleration], *effects: str) -> list[Taint]:
    """The taints with one of these effects that no toleration matches."""
    return [it for it in taints if it.effect in effects and not any(each.tolerates(it) for each in tolerations)]

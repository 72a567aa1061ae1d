"""The API server's validation ratcheting: an edit may keep a fault that the stored object has, but not touch it."""

from typing import Any

from moorage.kube.plain import Json, Steps, dig


def untouched_at(schema: Json, steps: Steps, old: Any, new: Any) -> Steps | None:
    """Where the old object has the value that the new one has at these steps. None if the edit has touched it.

    The server pairs the items of a list by their keys. In a list without keys, any change touches every item.
    """
    if old == new:
        return steps
    if not steps:
        return None
    step, old_step = steps[0], steps[0]
    if isinstance(step, str):
        inner = schema.get("properties", {}).get(step) or schema.get("additionalProperties", {})
        old, new = dig(old, step), dig(new, step)
    else:
        keys = schema.get("x-kubernetes-list-map-keys")
        if not keys or not isinstance(old, list):
            return None
        identities = [[dig(item, key) for key in keys] for item in (new[step], *old)]
        if identities[0] not in identities[1:]:
            return None
        old_step = identities[1:].index(identities[0])
        inner, old, new = schema["items"], old[old_step], new[step]
    rest = untouched_at(inner, steps[1:], old, new)
    return None if rest is None else (old_step, *rest)

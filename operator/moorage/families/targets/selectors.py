"""Checks a rule's selectors, to any depth, and turns them into tests of a deployment."""

from collections.abc import Callable, Mapping
from typing import Any

from moorage.kube.faults import Fault
from moorage.kube.plain import Json

Test = Callable[[str, Mapping[str, str]], bool]
"""Takes a deployment's tenant and labels."""

DEEPEST = 32
_CONDITIONS = ("matchTenant", "matchLabel", "or", "and", "not")


def compile_all(selectors: list[Any], path: str, faults: list[Fault], depth: int = 1) -> Test:
    """A test that all selectors match. It means nothing if any fault was added."""
    tests = _compile_each(selectors, path, faults, depth)
    if len(tests) == 1:
        return tests[0]
    return lambda tenant, labels: all(test(tenant, labels) for test in tests)


def requirement_of(selectors: list[Any]) -> tuple[str, ...]:
    """A tenant, or a label and its value, that these faultless selectors demand at their top. Empty if none."""
    for selector in selectors:
        if tenant := selector.get("matchTenant"):
            return (tenant["id"],)
        if label := selector.get("matchLabel"):
            return label["name"], label["value"]
    return ()


def _compile_each(selectors: list[Any], path: str, faults: list[Fault], depth: int) -> list[Test]:
    return [_compile(selector, f"{path}[{index}]", faults, depth) for index, selector in enumerate(selectors)]


def _compile(selector: Any, path: str, faults: list[Fault], depth: int) -> Test:
    if depth > DEEPEST:
        faults.append(Fault(path, f"selectors may be nested at most {DEEPEST} deep"))
        return _never
    given = _known_keys(selector, _CONDITIONS, path, faults)
    if given is None:
        return _never
    if len(given) != 1:
        faults.append(Fault(path, f"needs exactly one of {', '.join(_CONDITIONS)}, but has {len(given)}"))
    tests = [_condition(name, value, f"{path}.{name}", faults, depth) for name, value in given.items()]
    return tests[0] if tests else _never


def _condition(name: str, value: Any, path: str, faults: list[Fault], depth: int) -> Test:
    if name == "matchTenant":
        [wanted] = _strings(value, ("id",), path, faults)
        return lambda tenant, _: tenant == wanted
    if name == "matchLabel":
        key, wanted = _strings(value, ("name", "value"), path, faults)
        return lambda _, labels: labels.get(key) == wanted
    if name == "not":
        inner = _compile(value, path, faults, depth + 1)
        return lambda tenant, labels: not inner(tenant, labels)
    if not isinstance(value, list) or not value:
        faults.append(Fault(path, "must be a non-empty list of selectors"))
        return _never
    if name == "and":
        return compile_all(value, path, faults, depth + 1)
    tests = _compile_each(value, path, faults, depth + 1)
    return lambda tenant, labels: any(test(tenant, labels) for test in tests)


def _known_keys(value: Any, known: tuple[str, ...], path: str, faults: list[Fault]) -> Json | None:
    if not isinstance(value, dict):
        faults.append(Fault(path, "must be a map"))
        return None
    given = {key: inner for key, inner in value.items() if inner is not None}
    for key in given:
        if key not in known:
            faults.append(Fault(f"{path}.{key}", f"unknown key; allowed: {', '.join(known)}"))
    return {key: given[key] for key in known if key in given}


def _strings(value: Any, keys: tuple[str, ...], path: str, faults: list[Fault]) -> list[Any]:
    given = _known_keys(value, keys, path, faults)
    if given is None:
        return [None] * len(keys)
    for key in keys:
        if not isinstance(given.get(key), str) or not given[key]:
            hint = "; put it in quotes" if isinstance(given.get(key), int | float) else ""
            faults.append(Fault(f"{path}.{key}", f"must be a non-empty string{hint}"))
    return [given.get(key) for key in keys]


def _never(tenant: str, labels: Mapping[str, str]) -> bool:
    return False

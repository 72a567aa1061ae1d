"""Limits on what tenants write. They lie well above real use, and bound the work that one object can cause.

Passing one makes the object Invalid rather than refused, so that one which is already stored can still be edited.
A fault never quotes the value.
"""

from collections.abc import Iterator, Sized
from typing import Any

from pydantic import ValidatorFunctionWrapHandler, WrapValidator

from moorage.kube.faults import Fault

LONGEST_NAME = 253
LONGEST_LABEL_KEY = 317


def read_up_to(most: int) -> WrapValidator:
    """For a list that makes its object Invalid when it is longer, so that only its length matters then.

    Such a list is read as its first item, repeated. The items themselves would take many megabytes.
    """

    def read(value: Any, as_declared: ValidatorFunctionWrapHandler) -> Any:
        is_too_long = isinstance(value, list) and len(value) > most
        return as_declared(value[:1]) * len(value) if is_too_long else as_declared(value)

    return WrapValidator(read)


def too_many(path: str, items: Sized, most: int) -> Iterator[Fault]:
    if len(items) > most:
        yield Fault(path, f"has {len(items)} items, and may have at most {most}")


def too_long(path: str, text: str | None, most: int = LONGEST_NAME) -> Iterator[Fault]:
    if text and len(text) > most:
        yield Fault(path, f"has {len(text)} characters, and may have at most {most}")

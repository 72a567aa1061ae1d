"""Limits on what tenants write. They lie well above real use, and bound the work that one object can cause.

Passing one makes the object Invalid rather than refused, so that one which is already stored can still be edited.
A fault never quotes the value.
"""

from collections.abc import Iterator, Sized

from moorage.kube.faults import Fault

LONGEST_NAME = 253
LONGEST_LABEL_KEY = 317


def too_many(path: str, items: Sized, most: int) -> Iterator[Fault]:
    if len(items) > most:
        yield Fault(path, f"has {len(items)} items, and may have at most {most}")


def too_long(path: str, text: str | None, most: int = LONGEST_NAME) -> Iterator[Fault]:
    if text and len(text) > most:
        yield Fault(path, f"has {len(text)} characters, and may have at most {most}")

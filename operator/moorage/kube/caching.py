"""A cache that lasts as long as the process. It outlives the objects that it was filled from, so keys are short."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, TypeVar

Argument = TypeVar("Argument")
Value = TypeVar("Value")

_LONGEST = 64


def cache_short(function: Callable[[Argument], Value]) -> Callable[[Argument], Value]:
    """Remembers the last 4,096 results, except for texts of over 64 characters."""
    cached: Callable[[Any], Value] = lru_cache(maxsize=4096)(function)

    @wraps(function)
    def call(argument: Argument) -> Value:
        return function(argument) if isinstance(argument, str) and len(argument) > _LONGEST else cached(argument)

    return call

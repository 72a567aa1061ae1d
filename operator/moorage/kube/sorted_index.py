"""An index whose buckets stay sorted, so that finding the oldest of many objects takes no pass over them."""

from collections.abc import Hashable
from typing import Any, Generic, TypeVar

from sortedcontainers import SortedList

Bucket = TypeVar("Bucket", bound=Hashable)
Item = TypeVar("Item", bound=Hashable)


class SortedIndex(Generic[Bucket, Item]):
    """Each item is in at most one bucket. No two items of a bucket may have the same order."""

    def __init__(self) -> None:
        self._buckets: dict[Bucket, SortedList[tuple[Any, Item]]] = {}
        self._places: dict[Item, tuple[Bucket, Any]] = {}

    def put(self, item: Item, bucket: Bucket, order: Any) -> bool:
        """Adds or moves the item, and says whether that changed anything."""
        if self._places.get(item) == (bucket, order):
            return False
        self.discard(item)
        self._places[item] = bucket, order
        if bucket not in self._buckets:
            self._buckets[bucket] = SortedList()
        self._buckets[bucket].add((order, item))
        return True

    def discard(self, item: Item) -> bool:
        """Removes the item, and says whether it was there."""
        if (place := self._places.pop(item, None)) is None:
            return False
        bucket, order = place
        self._buckets[bucket].remove((order, item))
        if not self._buckets[bucket]:
            del self._buckets[bucket]
        return True

    def first(self, bucket: Bucket) -> Item | None:
        return self._buckets[bucket][0][1] if bucket in self._buckets else None

    def items(self, bucket: Bucket, most: int | None = None) -> list[Item]:
        return [item for _, item in self._buckets[bucket][:most]] if bucket in self._buckets else []

    def count(self, bucket: Bucket) -> int:
        return len(self._buckets.get(bucket, ()))

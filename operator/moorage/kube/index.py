"""A reverse look-up that a listener keeps in step with the store."""

from collections.abc import Collection, Hashable, Iterator
from typing import Generic, TypeVar

Bucket = TypeVar("Bucket", bound=Hashable)
Item = TypeVar("Item", bound=Hashable)


class Index(Generic[Bucket, Item]):
    """Items by bucket, in the order they came, so that every run visits them alike."""

    def __init__(self) -> None:
        self._buckets: dict[Bucket, dict[Item, None]] = {}

    def __getitem__(self, bucket: Bucket) -> Collection[Item]:
        return self._buckets.get(bucket, ())

    def __iter__(self) -> Iterator[Bucket]:
        return iter(self._buckets)

    def add(self, bucket: Bucket, item: Item) -> None:
        self._buckets.setdefault(bucket, {})[item] = None

    def discard(self, bucket: Bucket, item: Item) -> None:
        if (items := self._buckets.get(bucket)) is not None:
            items.pop(item, None)
            if not items:
                del self._buckets[bucket]

    def set(self, bucket: Bucket, item: Item, *, present: bool) -> None:
        (self.add if present else self.discard)(bucket, item)

    def move(self, item: Item, old: Bucket | None, new: Bucket | None) -> None:
        if old != new:
            if old is not None:
                self.discard(old, item)
            if new is not None:
                self.add(new, item)

    def pop(self, bucket: Bucket) -> Collection[Item]:
        return self._buckets.pop(bucket, ())

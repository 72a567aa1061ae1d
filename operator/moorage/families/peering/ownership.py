"""Which offer belongs to which request. Liqo names an offer after the provider, so only the owner's UID tells."""

from moorage.families.peering.models import OFFERS, REQUESTS, Offer, Request
from moorage.kube.objects import Key
from moorage.kube.sorted_index import SortedIndex
from moorage.kube.store import Store

_Owner = tuple[str, str]
"""A namespace and a UID."""


class Ownership:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._requests: dict[_Owner, Key] = {}
        self._offers: SortedIndex[_Owner, Key] = SortedIndex()

    def request_changed(self, old: Request | None, new: Request | None) -> None:
        if old:
            self._requests.pop(_as_owner(old), None)
        if new:
            self._requests[_as_owner(new)] = new.key

    def offer_changed(self, key: Key, offer: Offer | None) -> None:
        if offer and (uid := offer.controller_uid):
            self._offers.put(key, (key.namespace, uid), key.name)
        else:
            self._offers.discard(key)

    def own_offer(self, request: Request) -> Offer | None:
        """Of those that it controls, the one with its name, or else the first by name."""
        namesake = self._store.at(OFFERS, new_offer_key(request.key))
        if namesake and namesake.controller_uid == request.metadata.uid:
            return namesake
        return self._store.at(OFFERS, self._offers.first(_as_owner(request)))

    def further_offers(self, request: Request) -> list[Key]:
        """Those that it controls besides its own."""
        own = self.own_offer(request)
        return [key for key in self._offers.items(_as_owner(request)) if own and key != own.key]

    def offer_key(self, request: Key) -> Key:
        """The key of the request's own offer, or of the one that it would get."""
        found = self._store.at(REQUESTS, request)
        offer = found and self.own_offer(found)
        return offer.key if offer else new_offer_key(request)

    def owner(self, offer: Offer | None) -> Key | None:
        return self._requests.get((offer.key.namespace, offer.controller_uid or "")) if offer else None


def new_offer_key(request: Key) -> Key:
    return Key(OFFERS, request.namespace, request.name)


def _as_owner(request: Request) -> _Owner:
    return request.key.namespace, request.metadata.uid

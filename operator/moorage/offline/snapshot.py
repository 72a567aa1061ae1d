"""The objects that a question is asked about: the cluster's, the files', or the files' laid over the cluster's."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from moorage.families.answers import Note
from moorage.kube.builtin import DEFINITIONS
from moorage.kube.objects import Key, Kind
from moorage.kube.plain import Json, dig, merged
from moorage.kube.times import format_time, parse_time
from moorage.offline import admission, kinds
from moorage.offline.errors import Unanswerable
from moorage.offline.manifests import FileFault, Manifest
from moorage.offline.structure import SchemaFault, defaulter

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_SET_BY_THE_SERVER = ("uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp")
_MOST_FAULTS_SHOWN = 20


@dataclass
class Snapshot:
    is_live: bool = False
    stored: dict[Key, Json] = field(default_factory=dict)
    applied: dict[Key, Json] = field(default_factory=dict)
    """The objects that the files create or change in a live cluster. Without one, the files go in `stored`."""
    forbidden: set[Kind[Any]] = field(default_factory=set)
    """Adopted kinds that the user may not list."""
    skipped: Counter[str] = field(default_factory=Counter)
    notes: list[Note] = field(default_factory=list)
    """On how the objects were read."""
    notes_on_skipped: list[Note] = field(default_factory=list)
    """On manifests that Moorage skips and upstream would act on."""

    def body(self, key: Key) -> Json | None:
        return self.applied.get(key) or self.stored.get(key)

    def all_keys(self) -> Iterable[Key]:
        return self.stored | self.applied if self.applied else self.stored


class Applier:
    """Takes manifests into a snapshot as `kubectl apply` would, so a later one changes an earlier one."""

    def __init__(self, snapshot: Snapshot, namespace: str) -> None:
        self._snapshot = snapshot
        self._namespace = namespace
        self._objects = snapshot.applied if snapshot.is_live else snapshot.stored
        self._refusals: list[FileFault] = []
        self._statuses_dropped = 0

    def apply_all(self, manifests: Iterable[Manifest]) -> list[FileFault]:
        """Returns what the server would refuse."""
        labelled = []
        for manifest in manifests:
            if manifest.kind:
                self._apply(manifest, manifest.kind)
            else:
                labelled.append(manifest)
        self._apply_adopted(labelled)
        if self._statuses_dropped:
            text = "The status in files is ignored over a live cluster, as by kubectl apply."
            self._snapshot.notes.append(Note("input", text))
        return self._refusals

    def _apply_adopted(self, manifests: list[Manifest]) -> None:
        """These are applied last, as their CRDs may come later in the input."""
        keys = (key for key in self._snapshot.all_keys() if key.kind is DEFINITIONS) if manifests else ()
        definitions = {_defined(body): body for key in keys if (body := self._snapshot.body(key))}
        defaulters: dict[tuple[Kind[Any], str], Callable[[Json], Json]] = {}
        for manifest in manifests:
            group, _, version = str(manifest.body.get("apiVersion")).rpartition("/")
            definition = definitions.get((group, manifest.body["kind"]))
            versions = dig(definition, "spec", "versions") or ()
            adoption = kinds.adoption_of(manifest.body)
            if adoption is None or definition is None or not any(it.get("storage") for it in versions):
                self._snapshot.skipped[manifest.body["kind"]] += 1
                continue
            kind = adoption.kind_of(DEFINITIONS.read(definition))
            if (kind, version) not in defaulters:
                schemas = (dig(it, "schema", "openAPIV3Schema") for it in versions if it["name"] == version)
                defaulters[kind, version] = defaulter(next(schemas, None))
            if key := self._apply(manifest, kind):
                self._objects[key] = defaulters[kind, version](self._objects[key])

    def _apply(self, manifest: Manifest, kind: Kind[Any]) -> Key | None:
        body, faults = admission.admit(manifest.kind, self._given(manifest.body))
        if faults and any(fault.steps[0] == "metadata" for fault in faults):
            self._refusals += admission.located(manifest, faults)
            return None
        meta = body["metadata"]
        if kind.namespaced and not meta.get("namespace"):
            meta["namespace"] = self._namespace
        key = kind.key_of(body)
        old = self._snapshot.body(key)
        if old is not None and "uid" in old["metadata"] and (self._snapshot.is_live or "uid" not in meta):
            body, faults = self._laid_over(old, manifest)
        if faults:
            self._refusals += admission.located(manifest, faults)
            return None
        if "creationTimestamp" in meta:
            # Serving order compares these as text.
            body["metadata"]["creationTimestamp"] = format_time(parse_time(body["metadata"]["creationTimestamp"]) or 0)
        body["metadata"].pop("resourceVersion", None)
        if kind is DEFINITIONS:
            body["status"] = {"conditions": [{"type": "Established", "status": "True"}]}
        self._objects[key] = body
        return key

    def _given(self, body: Json) -> Json:
        if not self._snapshot.is_live:
            return body
        self._statuses_dropped += bool(body.get("status"))
        return _user_part(body)

    def _laid_over(self, old: Json, manifest: Manifest) -> tuple[Json, list[SchemaFault]]:
        """The three-way merge of a client-side apply. As on the server, faults that the object had are excused."""
        given, last = _user_part(manifest.body), None
        with suppress(TypeError, ValueError):
            last = json.loads(dig(old, "metadata", "annotations", _LAST_APPLIED))
        body = merged(merged(old, _removals(_user_part(last), given) if isinstance(last, dict) else {}), given)
        identity = {name: old["metadata"].get(name) for name in ("name", "namespace")}
        annotations = {_LAST_APPLIED: json.dumps(given)}
        body, faults = admission.admit(manifest.kind, merged(body, {"metadata": identity}))
        if faults:
            excused = admission.admit(manifest.kind, old)[1]
            faults = [fault for fault in faults if fault not in excused]
        if body.get("spec") != old.get("spec"):
            body["metadata"]["generation"] = old["metadata"].get("generation", 1) + 1
        faults += admission.changed_immutables(manifest.kind, old, body)
        return merged(body, {"metadata": {"annotations": annotations}}), faults


def refuse(faults: list[FileFault]) -> None:
    if faults:
        more = len(faults) - _MOST_FAULTS_SHOWN
        rest = [f"and {more:,} more, which moorage check lists"] if more > 0 else []
        raise Unanswerable(*map(str, faults[:_MOST_FAULTS_SHOWN]), *rest)


def _defined(definition: Json) -> tuple[str, str]:
    return definition["spec"]["group"], definition["spec"]["names"]["kind"]


def _user_part(body: Json) -> Json:
    part = {name: value for name, value in body.items() if name != "status"}
    if isinstance(meta := body.get("metadata"), dict):
        part["metadata"] = {name: value for name, value in meta.items() if name not in _SET_BY_THE_SERVER}
    return part


def _removals(last: Json, given: Json) -> Json:
    """The patch that removes what was applied last time and is now left out."""
    patch: Json = {}
    for name, value in last.items():
        if name not in given:
            patch[name] = None
        elif isinstance(value, dict) and isinstance(given[name], dict):
            patch[name] = _removals(value, given[name])
    return patch

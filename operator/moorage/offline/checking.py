"""What `check` finds in manifests, each taken by itself."""

from dataclasses import dataclass, field

from moorage.catalog import FAMILIES
from moorage.families.answers import Note
from moorage.offline import admission, notes
from moorage.offline.manifests import FileFault, Reader
from moorage.offline.near_misses import near_misses


@dataclass
class Checked:
    checked: int = 0
    faults: list[FileFault] = field(default_factory=list)
    warnings: list[FileFault] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)


def check_files(reader: Reader, *, strict: bool) -> Checked:
    found = Checked()
    reader.on_skip.append(lambda manifest: found.notes.extend(notes.on_manifest(manifest, FAMILIES)))
    misspelt = found.faults if strict else found.warnings
    for manifest in reader:
        found.checked += 1
        found.faults.extend(admission.faults_on_creation(manifest))
        misspelt.extend(admission.located(manifest, near_misses(manifest.kind, manifest.body)))
        found.notes.extend(notes.on_manifest(manifest, FAMILIES))
    found.checked += len(reader.slips)
    found.faults.extend(reader.slips)
    for faults in (found.faults, found.warnings):
        faults.sort(key=lambda it: (it.file, it.line))
    if not found.checked and not reader.broken:
        found.notes.append(notes.NO_OBJECTS)
    return found

"""`moorage check`: what is wrong with manifests in themselves."""

import typer

from moorage.cli import options
from moorage.cli.failing import TROUBLE, WRONG_CALL, expecting_errors, printable, tell


def check(
    files: options.RequiredFiles,
    output: options.Output = None,
    full: options.Unfolded = False,
    namespace: options.IgnoredNamespace = None,
    landscaper_namespace: options.IgnoredLandscaperNamespace = None,
) -> None:
    """Find every fault that manifests have by themselves. Needs no cluster."""
    from moorage.catalog import FAMILIES
    from moorage.cli.views.data import print_data
    from moorage.cli.views.words import counted, skipped_kinds
    from moorage.families.answers import Note
    from moorage.offline.admission import faults_on_creation
    from moorage.offline.manifests import Reader
    from moorage.offline.notes import as_lines, on_manifest

    with expecting_errors():
        reader = Reader(files)
    checked, faults = 0, []
    notes: list[Note] = []
    reader.on_skip.append(lambda manifest: notes.extend(on_manifest(manifest, FAMILIES)))
    for manifest in reader:
        checked += 1
        faults += faults_on_creation(manifest)
        notes += on_manifest(manifest, FAMILIES)
    faults = sorted([*faults, *reader.slips], key=lambda it: (it.file, it.line))
    checked += len(reader.slips)

    lines = as_lines(notes, cut_short=not full)
    for broken in reader.broken:
        tell(f"error: {broken}")
    if output:
        found = {"faults": [it._asdict() for it in faults], "unreadable": [it._asdict() for it in reader.broken]}
        print_data(found | {"notes": lines, "checked": checked, "skipped": dict(reader.skipped)}, output)
    else:
        for fault in faults:
            typer.echo(printable(str(fault)))
        for line in lines:
            typer.echo(printable(f"note: {line}"))
        parts = [f"{counted(checked, 'object')} checked: {counted(len(faults), 'fault') if faults else 'no faults'}."]
        parts += [f"{counted(len(reader.broken), 'part')} of the input could not be read."] * bool(reader.broken)
        tell(" ".join([*parts, *skipped_kinds(reader.skipped)]))
    raise typer.Exit(WRONG_CALL if reader.broken else TROUBLE if faults else 0)

"""The words for a name that no target has, with the one that was probably meant."""

from rapidfuzz import fuzz, process

from moorage.families.wishes import UnknownName
from moorage.kube.faults import listed


def _meant_by(unknown: UnknownName) -> str | None:
    """Roles and labels share long domains, which would make any two look alike."""
    found = process.extractOne(
        unknown.name,
        sorted(unknown.existing),
        scorer=fuzz.ratio,
        processor=lambda name: name.rpartition("/")[2].lower(),
        score_cutoff=65,
    )
    return found[0] if found else None


def suggestion(unknown: UnknownName) -> str:
    prefix, meant = unknown.prefix, _meant_by(unknown)
    if meant is not None:
        advice = f"did you mean {prefix}{meant}?"
    elif unknown.existing:
        advice = f"did you mean one of {listed([prefix + it for it in sorted(unknown.existing)])}?"
    else:
        advice = "there are none"
    return f"{unknown.lack} {prefix}{unknown.name}; {advice}"

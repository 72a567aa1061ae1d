"""An explanation as JSON or YAML. Programs rely on these names, so none is ever removed or changed."""

from moorage.cli.views.data import _bounded, _decision, _drain, _later, _named, _stored_load
from moorage.engine.verdict import Assessment
from moorage.kube.objects import Key
from moorage.kube.plain import Json
from moorage.offline.explanation import Explanation
from moorage.offline.notes import as_lines


def of_explanation(found: Explanation, *, full: bool) -> Json:
    if found.verdict:
        own = {
            "placedOn": list(found.stored.targets),
            "decision": found.decision and _decision(found.decision),
            "targets": [_assessment(it) for it in found.verdict.assessments],
            "fixes": found.fixes,
        }
    else:
        own = {
            "targets": [
                _stored_load(load) | {"residents": [_named(key) | {"amount": _bounded(n)} for key, n in held.items()]}
                for load, held in found.loads
            ],
            "blocked": [_named(it.demand) | {"message": it.message} for it in found.blocked],
        }
    return {
        **_named(found.subject),
        **own,
        "conditions": [it._asdict() for it in found.conditions],
        "drains": [_drain(it) for it in found.drains],
        "later": _later(found.later),
        "notes": [*found.remarks, *as_lines(found.notes, cut_short=not full)],
    }


def _assessment(it: Assessment[Key]) -> Json:
    return _named(it.target) | {
        "fits": not it.causes,
        "rank": it.rank,
        "used": _bounded(it.load),
        "limit": _bounded(it.limit),
        "rule": it.rule,
        "standing": it.standing,
        "causes": [{"cause": cause.code, "detail": cause.detail, "fix": cause.fix or None} for cause in it.causes],
    }

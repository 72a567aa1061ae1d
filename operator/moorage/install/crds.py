"""Every CRD that Moorage ships."""

from moorage.catalog import CUSTOM_KINDS, schema
from moorage.kube.crd import definition
from moorage.kube.plain import Json


def definitions() -> list[Json]:
    return [definition(kind, family, schema(kind)) for kind, family in CUSTOM_KINDS.items()]

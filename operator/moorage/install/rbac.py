"""The operator's identity and rights, and those of tenants, derived from what each family declares."""

from collections import defaultdict
from collections.abc import Iterable

from moorage.catalog import FAMILIES
from moorage.families.family import Family, Right
from moorage.families.probing import MemberProbe
from moorage.install.names import NAME, NAMESPACE, SECRET_READER
from moorage.kube.builtin import DEFINITIONS, SECRETS
from moorage.kube.crd import FAMILY_LABEL
from moorage.kube.plain import Json, present

_RBAC = "rbac.authorization.k8s.io"
_READ = ("get", "list", "watch")
PROBES = "probes"
"""The family label of what comes with any family that probes member clusters."""


def manifests() -> list[Json]:
    return [*_common(), *(manifest for family in FAMILIES for manifest in _for_family(family)), *_for_probes()]


def has_probes(family: Family) -> bool:
    return any(isinstance(task, MemberProbe) for task in family.background_tasks)


def cluster_role_binding(role: str) -> Json:
    return _binding("ClusterRole", _metadata(role))


def _common() -> list[Json]:
    restricted = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    rules = [*_rules([Right(DEFINITIONS, ("list", "watch"))]), _rule("", ["events"], ["create"])]
    return [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": _metadata(NAMESPACE, restricted)},
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": _metadata(NAME, namespace=NAMESPACE)},
        *_granted("ClusterRole", _metadata(NAME), rules=rules),
        # The name of an object is not known when its creation is authorized.
        *_granted("Role", _metadata(NAME, namespace=NAMESPACE), rules=[_lease_rule(["create"])]),
    ]


def _for_family(family: Family) -> Iterable[Json]:
    name, own = f"{NAME}-{family.name}", {FAMILY_LABEL: family.name}
    yield from _granted("ClusterRole", _metadata(name, own), rules=_rules(family.rights))
    lease = _lease_rule(["get", "update"], name)
    yield from _granted("Role", _metadata(name, own, NAMESPACE), rules=[lease])

    # Kubernetes gives `edit` all that `view` has, and `admin` all that `edit` has.
    viewing = [Right(kind, _READ) for kind in (*family.kinds, *family.optional_kinds, *family.shared_kinds)]
    for role, rights in (("view", viewing), ("edit", family.tenant_writes)):
        if rights:
            metadata = _metadata(f"{name}-{role}", own | {f"{_RBAC}/aggregate-to-{role}": "true"})
            yield _role("ClusterRole", metadata, rules=_rules(rights))

    # This grants nothing until an administrator adds to it.
    if family.adoption:
        selector = {"matchLabels": {family.adoption.aggregation_label: "true"}}
        aggregation = {"clusterRoleSelectors": [selector]}
        yield from _granted("ClusterRole", _metadata(family.adoption.role, own), aggregationRule=aggregation)


def _for_probes() -> Iterable[Json]:
    """The role grants nothing until an administrator binds it."""
    if any(map(has_probes, FAMILIES)):
        metadata = _metadata(SECRET_READER, {FAMILY_LABEL: PROBES})
        yield _role("ClusterRole", metadata, rules=_rules([Right(SECRETS, _READ)]))


def _rules(rights: Iterable[Right]) -> list[Json]:
    """One rule for all of a group's resources that need the same verbs."""
    verbs_on: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    for kind, verbs, subresource in rights:
        verbs_on[kind.group, f"{kind.plural}/{subresource}".rstrip("/"), kind.only_name].update(verbs)
    alike: dict[tuple[str, tuple[str, ...], str], list[str]] = defaultdict(list)
    for (group, resource, name), wanted in sorted(verbs_on.items()):
        alike[group, tuple(sorted(wanted)), name].append(resource)
    return [_rule(group, resources, list(verbs), name) for (group, verbs, name), resources in alike.items()]


def _lease_rule(verbs: list[str], name: str = "") -> Json:
    return _rule("coordination.k8s.io", ["leases"], verbs, name)


def _rule(group: str, resources: list[str], verbs: list[str], name: str = "") -> Json:
    return present(apiGroups=[group], resources=resources, resourceNames=[name] if name else None, verbs=verbs)


def _granted(kind: str, metadata: Json, **content: object) -> tuple[Json, Json]:
    return _role(kind, metadata, **content), _binding(kind, metadata)


def _role(kind: str, metadata: Json, **content: object) -> Json:
    return {"apiVersion": f"{_RBAC}/v1", "kind": kind, "metadata": metadata, **content}


def _binding(role_kind: str, metadata: Json) -> Json:
    return {
        "apiVersion": f"{_RBAC}/v1",
        "kind": f"{role_kind}Binding",
        "metadata": metadata,
        "roleRef": {"apiGroup": _RBAC, "kind": role_kind, "name": metadata["name"]},
        "subjects": [{"kind": "ServiceAccount", "name": NAME, "namespace": NAMESPACE}],
    }


def _metadata(name: str, labels: dict[str, str] | None = None, namespace: str | None = None) -> Json:
    return present(name=name, namespace=namespace, labels={"app.kubernetes.io/name": NAME} | (labels or {}))

"""Gardener: Shoots are checked against a CloudProfile, defaulted, placed on a Seed and kept up to date."""

from moorage.families.family import EDIT, Family, Right, status_of
from moorage.families.profiles.catalogue import Catalogue
from moorage.families.profiles.hooks import OFFLINE
from moorage.families.profiles.ignored import not_honoured
from moorage.families.profiles.profile_model import PROFILES, Profile
from moorage.families.profiles.reconciler import IN_USE, ProfilesReconciler
from moorage.families.profiles.seed_model import SEEDS
from moorage.families.profiles.shoot_model import SHOOTS

_KINDS = (PROFILES, SEEDS, SHOOTS)

FAMILY = Family(
    name="profiles",
    main=PROFILES,
    demand=SHOOTS,
    target=SEEDS,
    kinds=_KINDS,
    writes=(*status_of(*_KINDS), *(Right(kind, ("patch",)) for kind in _KINDS)),
    tenant_writes=(Right(SHOOTS, EDIT),),
    finalizers=((PROFILES, IN_USE), (SEEDS, IN_USE)),
    ignored_fields=not_honoured,
    offline=OFFLINE,
    reconciler=ProfilesReconciler,
    faults=lambda resource: Catalogue(resource).faults if isinstance(resource, Profile) else [],
)

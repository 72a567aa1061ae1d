"""What the commands that ask need to know of Landscaper's kinds.

The field names are those of gardener/landscaper-service, pkg/apis/core/v1alpha1, older releases included.
"""

from moorage.families.hooks import FieldNames, OfflineHooks
from moorage.families.targets.models import DEPLOYMENTS, INSTANCES
from moorage.kube.conditions import READY

_OF_BOTH = "tenantId landscaperConfiguration oidcConfig highAvailabilityConfig dataPlane"

OFFLINE = OfflineHooks(
    problems={READY: ("TargetNotFound", "Ignored")},
    field_names={
        DEPLOYMENTS: FieldNames(upstream={"spec": f"{_OF_BOTH} purpose region deployers"}),
        INSTANCES: FieldNames(upstream={"spec": f"{_OF_BOTH} id serviceTargetConfigRef automaticReconcile"}),
    },
)

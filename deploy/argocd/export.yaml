# The generator looks for this only in Argo CD's own namespace.
apiVersion: moorage.dev/v1alpha1
kind: PlacementExport
metadata: {name: placements, namespace: argocd}
spec:
  kind: Placement
  namespace: tenants
  acknowledge: ArgoCD # a move finishes once the destination's Application is Healthy and Synced

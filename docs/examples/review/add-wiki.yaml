# A change that adds a small tenant.
apiVersion: moorage.dev/v1alpha1
kind: Placement
metadata: {name: wiki}
spec: {requests: {cpu: 500m}}

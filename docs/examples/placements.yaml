# Three clusters, a tenant that runs on two of them, and one that finds no room.
apiVersion: moorage.dev/v1alpha1
kind: Fleet
metadata: {name: default}
---
apiVersion: moorage.dev/v1alpha1
kind: FleetCluster
metadata: {name: fra-1, labels: {region: eu-central, law: eu}}
spec: {capacity: {cpu: 200, memory: 800Gi}}
---
apiVersion: moorage.dev/v1alpha1
kind: FleetCluster
metadata: {name: dub-1, labels: {region: eu-west, law: eu}}
spec: {capacity: {cpu: 180, memory: 1536Gi}}
---
apiVersion: moorage.dev/v1alpha1
kind: FleetCluster
metadata: {name: iad-1, labels: {region: us-east, law: us}}
spec: {capacity: {cpu: 100, memory: 400Gi}}
---
apiVersion: moorage.dev/v1alpha1
kind: Placement
metadata: {name: bank}
spec: {requests: {cpu: 164, memory: 512Gi}, copies: 2}
status: {clusters: [fra-1, dub-1], requests: {cpu: 164, memory: 512Gi}}
---
apiVersion: moorage.dev/v1alpha1
kind: Placement
metadata: {name: shop}
spec:
  requests: {cpu: 40, memory: 128Gi}
  clusterSelector: {matchLabels: {law: eu}}

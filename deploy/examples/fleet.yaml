# Three clusters in two regions, a large tenant with a standby, and two small tenants.
apiVersion: v1
kind: Namespace
metadata: {name: example-fleet}
---
apiVersion: moorage.dev/v1alpha1
kind: Fleet
metadata: {name: example}
---
apiVersion: moorage.dev/v1alpha1
kind: FleetCluster
metadata: {name: example-oslo-1, labels: {region: north}}
spec: {fleet: example, capacity: {cpu: 64, memory: 256Gi}}
---
apiVersion: moorage.dev/v1alpha1
kind: FleetCluster
metadata: {name: example-oslo-2, labels: {region: north}}
spec: {fleet: example, capacity: {cpu: 32, memory: 128Gi}}
---
apiVersion: moorage.dev/v1alpha1
kind: FleetCluster
metadata: {name: example-milan-1, labels: {region: south}}
spec: {fleet: example, capacity: {cpu: 48, memory: 192Gi}}
---
apiVersion: moorage.dev/v1alpha1
kind: Placement
metadata: {name: ledger, namespace: example-fleet}
spec:
  fleet: example
  requests: {cpu: 24, memory: 96Gi}
  copies: 2
  spread: {topologyKey: region}
---
apiVersion: moorage.dev/v1alpha1
kind: Placement
metadata: {name: shop, namespace: example-fleet}
spec:
  fleet: example
  requests: {cpu: 6, memory: 16Gi}
  clusterSelector: {matchLabels: {region: north}}
---
apiVersion: moorage.dev/v1alpha1
kind: Placement
metadata: {name: wiki, namespace: example-fleet}
spec:
  fleet: example
  requests: {cpu: 500m, memory: 2Gi}

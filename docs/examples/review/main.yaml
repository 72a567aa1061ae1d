# A fleet as the main branch has it. The Placement archive asks for more than any cluster has, and has waited for long.
apiVersion: moorage.dev/v1alpha1
kind: Fleet
metadata: {name: default}
---
apiVersion: moorage.dev/v1alpha1
kind: FleetCluster
metadata: {name: ams, labels: {region: eu}}
spec: {capacity: {cpu: 32}}
---
apiVersion: moorage.dev/v1alpha1
kind: FleetCluster
metadata: {name: fra, labels: {region: eu, gpu: "true"}}
spec: {capacity: {cpu: 80}}
---
apiVersion: moorage.dev/v1alpha1
kind: FleetCluster
metadata: {name: ohio, labels: {region: us}}
spec: {capacity: {cpu: 64}}
---
apiVersion: moorage.dev/v1alpha1
kind: Placement
metadata: {name: archive}
spec: {requests: {cpu: 100}}
---
apiVersion: moorage.dev/v1alpha1
kind: Placement
metadata: {name: ledger}
spec: {requests: {cpu: 44}, startOn: [fra], pinned: true}
---
apiVersion: moorage.dev/v1alpha1
kind: Placement
metadata: {name: shop}
spec: {requests: {cpu: 6500m}, startOn: [ams]}
---
apiVersion: moorage.dev/v1alpha1
kind: Placement
metadata: {name: vision}
spec: {requests: {cpu: 24}, clusterSelector: {matchLabels: {gpu: "true"}}}

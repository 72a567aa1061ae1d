# A change that halves a cluster, and drops its label gpu.
apiVersion: moorage.dev/v1alpha1
kind: FleetCluster
metadata: {name: fra, labels: {region: eu}}
spec: {capacity: {cpu: 40}}

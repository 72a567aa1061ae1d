# The Fleet and the namespaces that the two sheets need. The other manifests here are what `moorage import` prints.
apiVersion: moorage.dev/v1alpha1
kind: Fleet
metadata: {name: default}
---
apiVersion: v1
kind: Namespace
metadata: {name: customers}
---
apiVersion: v1
kind: Namespace
metadata: {name: internal}

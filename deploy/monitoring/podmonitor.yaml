# For the Prometheus Operator. Every pod is scraped, as each family may have another leader.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: moorage
  namespace: moorage-system
  labels: {app.kubernetes.io/name: moorage}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: moorage}
  # The value of this label, moorage, becomes the job name that MoorageDown looks for.
  jobLabel: app.kubernetes.io/name
  podMetricsEndpoints:
    - {port: metrics, interval: 30s}

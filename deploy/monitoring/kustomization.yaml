apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [podmonitor.yaml, prometheusrule.yaml]
configMapGenerator:
  - name: moorage-dashboard
    namespace: moorage-system
    files: [moorage.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      # Grafana's sidecar loads the ConfigMaps that have this label.
      labels: {grafana_dashboard: "1"}

# One Application for each row of the export. Set `project` and `source` before applying.
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: placements, namespace: argocd}
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators:
    - clusterDecisionResource:
        configMapRef: moorage-placements
        name: placements
        requeueAfterSeconds: 10 # the generator polls, by default every 3 minutes
  syncPolicy:
    preserveResourcesOnDeletion: true # a row that goes takes its Application, but not the workload
  template:
    metadata:
      # A tenant has a row for each copy, and one more while it moves, so the name needs the cluster.
      name: "{{.tenant}}.{{.clusterName}}"
      # Moorage finds a move's Applications by this label and these annotations.
      labels:
        moorage.dev/export: placements
      annotations:
        moorage.dev/tenant: "{{.tenantNamespace}}/{{.tenant}}"
        moorage.dev/cluster: "{{.clusterName}}"
    spec:
      project: default
      source:
        repoURL: https://git.example.org/platform/tenants.git
        targetRevision: HEAD
        path: charts/tenant
        helm:
          releaseName: "{{.tenant}}" # the default would have the cluster in it, and so change with a move
          # A dot is part of these keys, so .request.cpu would fail. `get` gives "" for a key that a row lacks.
          valuesObject:
            tenant: "{{.tenant}}"
            copy: '{{get . "copy"}}'
            requests:
              cpu: '{{get . "request.cpu"}}'
              memory: '{{get . "request.memory"}}'
      destination:
        server: "{{.server}}"
        # Without a prefix, a tenant named kube-system would deploy there.
        namespace: "tenant-{{.tenant}}"
      syncPolicy:
        automated: {}
        syncOptions: [CreateNamespace=true]

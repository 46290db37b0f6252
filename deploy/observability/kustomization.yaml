apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: prometheus
    files: [prometheus.yaml, alerts.yaml]
  - name: tempo
    files: [tempo.yaml]
  - name: grafana-datasources
    files: [grafana-datasources.yaml]
  - name: grafana-providers
    files: [grafana-providers.yaml]
  - name: grafana-dashboards
    files: [dashboards/tasks.json, dashboards/queues.json, dashboards/models.json, dashboards/nodes.json]

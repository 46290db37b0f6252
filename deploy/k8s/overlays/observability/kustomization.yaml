apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: planloop
resources: [../../base, ../../../observability, servers.yaml, network.yaml]
configMapGenerator:
  - name: settings
    behavior: merge
    literals:
      - OTEL_EXPORTER_OTLP_ENDPOINT=http://tempo:4318
      - PLANLOOP_TRACE_URL=http://localhost:3000/d/planloop-tasks?var-trace={trace_id}

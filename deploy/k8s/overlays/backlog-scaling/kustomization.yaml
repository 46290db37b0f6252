# Scales planners and reflection on the ledger's backlog too. It needs an adapter that serves Prometheus's metrics to Kubernetes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: planloop
resources: [../observability]
patches:
  - target: {kind: HorizontalPodAutoscaler, name: planner}
    patch: |
      - op: add
        path: /spec/metrics/-
        value:
          type: External
          external:
            metric: {name: planloop_backlog_jobs, selector: {matchLabels: {pool: planner}}}
            target: {type: AverageValue, averageValue: "8"}
  - target: {kind: HorizontalPodAutoscaler, name: reflection}
    patch: |
      - op: add
        path: /spec/metrics/-
        value:
          type: External
          external:
            metric: {name: planloop_backlog_jobs, selector: {matchLabels: {pool: reflection}}}
            target: {type: AverageValue, averageValue: "32"}
  - target: {kind: NetworkPolicy, name: prometheus}
    patch: |
      - op: add
        path: /spec/ingress/-
        value:
          from: [{namespaceSelector: {}, podSelector: {matchLabels: {app.kubernetes.io/name: prometheus-adapter}}}]
          ports: [{port: 9090}]

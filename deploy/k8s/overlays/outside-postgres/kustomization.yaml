# For a Postgres server of your own. Its address is the key PLANLOOP_POSTGRES_DSN of the secret `planloop`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: planloop
resources: [../../base]
patches:
  - path: ledger.yaml
  - target: {name: postgres}
    patch: |
      $patch: delete
      apiVersion: v1
      kind: Any
      metadata: {name: postgres}
  - target: {kind: NetworkPolicy, name: ledger}
    patch: |
      - {op: remove, path: /spec/egress/0/to}

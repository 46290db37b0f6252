apiVersion: apps/v1
kind: Deployment
metadata: {name: ledger, namespace: planloop}
spec:
  template:
    spec:
      initContainers:
        - name: migrate
          env:
            - {name: POSTGRES_PASSWORD, $patch: delete}
            - {name: PLANLOOP_POSTGRES_DSN, value: null, valueFrom: {secretKeyRef: {name: planloop, key: PLANLOOP_POSTGRES_DSN}}}
      containers:
        - name: service
          env:
            - {name: POSTGRES_PASSWORD, $patch: delete}
            - {name: PLANLOOP_POSTGRES_DSN, value: null, valueFrom: {secretKeyRef: {name: planloop, key: PLANLOOP_POSTGRES_DSN}}}

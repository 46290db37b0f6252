apiVersion: apps/v1
kind: Deployment
metadata:
  name: ledger
  labels: {planloop/service: "true"}
spec:
  # One is active, and the other stands by.
  replicas: 2
  selector:
    matchLabels: {app: ledger}
  template:
    metadata:
      labels: {app: ledger}
    spec:
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: ledger}}}
      initContainers:
        - name: migrate
          image: planloop-services:0.1.0
          args: [migrate]
          env:
            - {name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: planloop, key: POSTGRES_PASSWORD}}}
            - {name: PLANLOOP_POSTGRES_DSN, value: "postgresql://planloop:$(POSTGRES_PASSWORD)@postgres:5432/planloop"}
          resources: {requests: {cpu: 250m, memory: 192Mi}, limits: {cpu: "1", memory: 1Gi}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
      containers:
        - name: service
          image: planloop-services:0.1.0
          args: [serve, ledger]
          env:
            - {name: NATS_PASSWORD, valueFrom: {secretKeyRef: {name: planloop, key: NATS_PASSWORD_LEDGER}}}
            - {name: PLANLOOP_NATS_URL, value: "tls://ledger:$(NATS_PASSWORD)@nats:4222?ca=/tls/ca.pem"}
            - {name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: planloop, key: POSTGRES_PASSWORD}}}
            - {name: PLANLOOP_POSTGRES_DSN, value: "postgresql://planloop:$(POSTGRES_PASSWORD)@postgres:5432/planloop"}
          resources: {requests: {cpu: 500m, memory: 256Mi}, limits: {cpu: "2", memory: 2Gi}}
---
# For Prometheus: an address for each replica.
apiVersion: v1
kind: Service
metadata: {name: ledger}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: ledger}
  ports: [{name: health, port: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: planner
  labels: {planloop/service: "true"}
spec:
  selector:
    matchLabels: {app: planner}
  template:
    metadata:
      labels: {app: planner}
    spec:
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: planner}}}
      containers:
        - name: service
          image: planloop-services:0.1.0
          args: [serve, planner]
          env:
            - {name: NATS_PASSWORD, valueFrom: {secretKeyRef: {name: planloop, key: NATS_PASSWORD_PLANNER}}}
            - {name: PLANLOOP_NATS_URL, value: "tls://planner:$(NATS_PASSWORD)@nats:4222?ca=/tls/ca.pem"}
          resources: {requests: {cpu: 250m, memory: 192Mi}, limits: {cpu: "1", memory: 1Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reflection
  labels: {planloop/service: "true"}
spec:
  selector:
    matchLabels: {app: reflection}
  template:
    metadata:
      labels: {app: reflection}
    spec:
      containers:
        - name: service
          image: planloop-services:0.1.0
          args: [serve, reflection]
          env:
            - {name: NATS_PASSWORD, valueFrom: {secretKeyRef: {name: planloop, key: NATS_PASSWORD_REFLECTION}}}
            - {name: PLANLOOP_NATS_URL, value: "tls://reflection:$(NATS_PASSWORD)@nats:4222?ca=/tls/ca.pem"}
          resources: {requests: {cpu: 250m, memory: 192Mi}, limits: {cpu: "1", memory: 1Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
  labels: {planloop/service: "true"}
spec:
  selector:
    matchLabels: {app: gateway}
  template:
    metadata:
      labels: {app: gateway}
    spec:
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: gateway}}}
      containers:
        - name: service
          image: planloop-services:0.1.0
          args: [serve, gateway]
          env:
            - {name: NATS_PASSWORD, valueFrom: {secretKeyRef: {name: planloop, key: NATS_PASSWORD_OPERATOR}}}
            - {name: PLANLOOP_NATS_URL, value: "tls://operator:$(NATS_PASSWORD)@nats:4222?ca=/tls/ca.pem"}
          resources: {requests: {cpu: 250m, memory: 192Mi}, limits: {cpu: "1", memory: 1Gi}}
          ports: [{name: http, containerPort: 8420}]
---
apiVersion: v1
kind: Service
metadata: {name: gateway}
spec:
  selector: {app: gateway}
  ports: [{name: http, port: 8420, targetPort: http}]

apiVersion: apps/v1
kind: StatefulSet
metadata: {name: nats}
spec:
  serviceName: nats-peers
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: nats}
  template:
    metadata:
      labels: {app: nats}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: nats}}}
      containers:
        - name: nats
          image: nats:2.11-alpine
          command: [nats-server, --config, /etc/nats/cluster.conf]
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: NATS_PASSWORD_LEDGER, valueFrom: {secretKeyRef: {name: planloop, key: NATS_PASSWORD_LEDGER}}}
            - {name: NATS_PASSWORD_PLANNER, valueFrom: {secretKeyRef: {name: planloop, key: NATS_PASSWORD_PLANNER}}}
            - {name: NATS_PASSWORD_EXECUTOR, valueFrom: {secretKeyRef: {name: planloop, key: NATS_PASSWORD_EXECUTOR}}}
            - {name: NATS_PASSWORD_REFLECTION, valueFrom: {secretKeyRef: {name: planloop, key: NATS_PASSWORD_REFLECTION}}}
            - {name: NATS_PASSWORD_OPERATOR, valueFrom: {secretKeyRef: {name: planloop, key: NATS_PASSWORD_OPERATOR}}}
            - {name: NATS_PASSWORD_PUBLISHER, valueFrom: {secretKeyRef: {name: planloop, key: NATS_PASSWORD_PUBLISHER}}}
          ports:
            - {name: client, containerPort: 4222}
            - {name: peers, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          # A rollout goes on only once this server's streams have caught up.
          startupProbe: {httpGet: {path: /healthz, port: monitor}, periodSeconds: 5, failureThreshold: 120}
          livenessProbe: {httpGet: {path: "/healthz?js-enabled-only=true", port: monitor}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: "/healthz?js-server-only=true", port: monitor}, timeoutSeconds: 5}
          resources: {requests: {cpu: 250m, memory: 256Mi}, limits: {cpu: "2", memory: 2Gi}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: config, mountPath: /etc/nats, readOnly: true}
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - {name: config, configMap: {name: nats}}
        - {name: tls, secret: {secretName: planloop-tls}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: nats}
spec:
  selector: {app: nats}
  ports: [{name: client, port: 4222}]
---
apiVersion: v1
kind: Service
metadata: {name: nats-peers}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: nats}
  ports: [{name: peers, port: 6222}]

# What the pods of planloop's own services have in common.
apiVersion: apps/v1
kind: Deployment
metadata: {name: each}
spec:
  template:
    metadata:
      labels: {planloop/service: "true"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Longer than PLANLOOP_DRAIN_SECONDS.
      terminationGracePeriodSeconds: 300
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: service
          envFrom: [{configMapRef: {name: settings}}]
          env:
            - {name: PLANLOOP_NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          ports: [{name: health, containerPort: 8080}]
          # It answers once it has reached NATS.
          startupProbe: {httpGet: {path: /health, port: health}, periodSeconds: 2, failureThreshold: 300}
          livenessProbe: {httpGet: {path: /health, port: health}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /ready, port: health}, periodSeconds: 5, timeoutSeconds: 5}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: home, mountPath: /home/planloop}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tls, secret: {secretName: planloop-tls, items: [{key: ca.pem, path: ca.pem}]}}
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}

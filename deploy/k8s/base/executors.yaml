# A node with the label planloop/executor runs steps, and the model executor for that hardware.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: tools
  labels: {planloop/service: "true"}
spec:
  selector:
    matchLabels: {app: tools}
  template:
    metadata:
      labels: {app: tools, planloop/executor: "true"}
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: planloop/executor, operator: Exists}]}]
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      containers:
        - name: service
          image: planloop-services:0.1.0
          args: [serve, executor-tools]
          env:
            - {name: NATS_PASSWORD, valueFrom: {secretKeyRef: {name: planloop, key: NATS_PASSWORD_EXECUTOR}}}
            - {name: PLANLOOP_NATS_URL, value: "tls://executor:$(NATS_PASSWORD)@nats:4222?ca=/tls/ca.pem"}
          resources: {requests: {cpu: 500m, memory: 512Mi}, limits: {cpu: "2", memory: 6Gi}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: model-cpu
  labels: {planloop/service: "true"}
spec:
  selector:
    matchLabels: {app: model-cpu}
  template:
    metadata:
      labels: {app: model-cpu, planloop/executor: "true"}
    spec:
      nodeSelector: {planloop/executor: cpu}
      containers:
        - name: service
          image: planloop-cpu:0.1.0
          args: [serve, executor-llamacpp]
          env:
            - {name: NATS_PASSWORD, valueFrom: {secretKeyRef: {name: planloop, key: NATS_PASSWORD_EXECUTOR}}}
            - {name: PLANLOOP_NATS_URL, value: "tls://executor:$(NATS_PASSWORD)@nats:4222?ca=/tls/ca.pem"}
          resources: {requests: {cpu: "2", memory: 4Gi}, limits: {cpu: "8", memory: 8Gi}}
          volumeMounts: [{name: cache, mountPath: /cache}]
      volumes: [{name: cache, hostPath: {path: /var/lib/planloop, type: Directory}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: model-nvidia
  labels: {planloop/service: "true"}
spec:
  selector:
    matchLabels: {app: model-nvidia}
  template:
    metadata:
      labels: {app: model-nvidia, planloop/executor: "true"}
    spec:
      nodeSelector: {planloop/executor: nvidia}
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      containers:
        - name: service
          image: planloop-nvidia:0.1.0
          args: [serve, executor-llamacpp]
          env:
            - {name: NATS_PASSWORD, valueFrom: {secretKeyRef: {name: planloop, key: NATS_PASSWORD_EXECUTOR}}}
            - {name: PLANLOOP_NATS_URL, value: "tls://executor:$(NATS_PASSWORD)@nats:4222?ca=/tls/ca.pem"}
          resources: {requests: {cpu: "1", memory: 4Gi}, limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: 1}}
          volumeMounts: [{name: cache, mountPath: /cache}]
      volumes: [{name: cache, hostPath: {path: /var/lib/planloop, type: Directory}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: model-qualcomm
  labels: {planloop/service: "true"}
spec:
  selector:
    matchLabels: {app: model-qualcomm}
  template:
    metadata:
      labels: {app: model-qualcomm, planloop/executor: "true"}
    spec:
      nodeSelector: {planloop/executor: qualcomm}
      containers:
        - name: service
          image: planloop-qualcomm:0.1.0
          args: [serve, executor-qnn]
          env:
            - {name: NATS_PASSWORD, valueFrom: {secretKeyRef: {name: planloop, key: NATS_PASSWORD_EXECUTOR}}}
            - {name: PLANLOOP_NATS_URL, value: "tls://executor:$(NATS_PASSWORD)@nats:4222?ca=/tls/ca.pem"}
            - {name: PLANLOOP_EXECUTORS, value: '[{"backend": "qnn", "model": "/cache/onnx"}]'}
          resources: {requests: {cpu: "1", memory: 4Gi}, limits: {cpu: "4", memory: 8Gi, qualcomm.com/npu: 1}}
          volumeMounts: [{name: cache, mountPath: /cache}]
      volumes: [{name: cache, hostPath: {path: /var/lib/planloop, type: Directory}}]

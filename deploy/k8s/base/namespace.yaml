apiVersion: v1
kind: Namespace
metadata:
  name: planloop
  labels:
    # For the sandbox and the nodes' model caches. No container here is privileged, or root.
    pod-security.kubernetes.io/enforce: privileged

# bubblewrap makes a user namespace and mounts /proc in it, which a runtime's default profiles forbid.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: tools}
spec:
  template:
    spec:
      hostUsers: false
      containers:
        - name: service
          securityContext:
            procMount: Unmasked
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}

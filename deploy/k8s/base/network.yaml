apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: only-names}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress: [{ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: services}
spec:
  podSelector: {matchLabels: {planloop/service: "true"}}
  policyTypes: [Egress]
  egress: [{to: [{podSelector: {matchLabels: {app: nats}}}], ports: [{port: 4222}]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: nats}
spec:
  podSelector: {matchLabels: {app: nats}}
  policyTypes: [Ingress, Egress]
  ingress:
    # Goal publishers and joined machines may be anywhere. TLS and a login guard this port.
    - ports: [{port: 4222}]
    - {from: [{podSelector: {matchLabels: {app: nats}}}], ports: [{port: 6222}]}
  egress: [{to: [{podSelector: {matchLabels: {app: nats}}}], ports: [{port: 6222}]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: ledger}
spec:
  podSelector: {matchLabels: {app: ledger}}
  policyTypes: [Egress]
  egress: [{to: [{podSelector: {matchLabels: {app: postgres}}}], ports: [{port: 5432}]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: postgres}
spec:
  podSelector: {matchLabels: {app: postgres}}
  policyTypes: [Ingress]
  ingress: [{from: [{podSelector: {matchLabels: {app: ledger}}}], ports: [{port: 5432}]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: gateway}
spec:
  podSelector: {matchLabels: {app: gateway}}
  policyTypes: [Ingress, Egress]
  ingress: [{ports: [{port: 8420}]}]
  # For the webhook.
  egress: [{ports: [{port: 443}]}]
---
# Models are downloaded, and tools fetch pages through planloop's own egress proxy.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: executors}
spec:
  podSelector: {matchLabels: {planloop/executor: "true"}}
  policyTypes: [Egress]
  egress: [{ports: [{port: 80}, {port: 443}]}]

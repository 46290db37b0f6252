apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: observed}
spec:
  podSelector: {matchLabels: {planloop/service: "true"}}
  policyTypes: [Ingress, Egress]
  ingress:
    - {from: [{podSelector: {matchLabels: {app: prometheus}}}], ports: [{port: 8080}]}
  egress:
    - {to: [{podSelector: {matchLabels: {app: tempo}}}], ports: [{port: 4318}]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: tempo}
spec:
  podSelector: {matchLabels: {app: tempo}}
  policyTypes: [Ingress]
  ingress:
    - {from: [{podSelector: {matchLabels: {planloop/service: "true"}}}], ports: [{port: 4318}]}
    - {from: [{podSelector: {matchLabels: {app: grafana}}}], ports: [{port: 3200}]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: prometheus}
spec:
  podSelector: {matchLabels: {app: prometheus}}
  policyTypes: [Ingress, Egress]
  ingress:
    - {from: [{podSelector: {matchLabels: {app: grafana}}}], ports: [{port: 9090}]}
  egress:
    - {to: [{podSelector: {matchLabels: {app: ledger}}}], ports: [{port: 8080}]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: grafana}
spec:
  podSelector: {matchLabels: {app: grafana}}
  policyTypes: [Ingress, Egress]
  ingress:
    - {ports: [{port: 3000}]}
  egress:
    - {to: [{podSelector: {matchLabels: {app: prometheus}}}], ports: [{port: 9090}]}
    - {to: [{podSelector: {matchLabels: {app: tempo}}}], ports: [{port: 3200}]}

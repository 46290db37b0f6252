apiVersion: 1
providers:
  - name: planloop
    folder: planloop
    type: file
    options: {path: /etc/grafana/dashboards}

apiVersion: 1
providers:
  - name: Maskwright
    type: file
    options:
      path: /etc/grafana/dashboards

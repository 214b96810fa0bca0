global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # Any one gateway reports the whole system, so list only one address here.
  - job_name: maskwright
    authorization:
      credentials_file: /run/secrets/metrics_token
    static_configs:
      - targets: ["gateway:8000"]

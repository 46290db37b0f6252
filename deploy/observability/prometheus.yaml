global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  # The active ledger reports on the whole fleet. The name has an address for each replica.
  - job_name: planloop
    dns_sd_configs:
      - {names: [ledger], type: A, port: 8080}

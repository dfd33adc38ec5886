rule_files: [../../../../deploy/helm/pawl/monitoring/alerts.yaml]
tests:
  - name: two replicas, and a repository whose rounds stop
    interval: 1m
    input_series:
      - {series: 'pawl_interval_seconds{instance="a"}', values: 60x40}
      - {series: 'pawl_interval_seconds{instance="b"}', values: 60x40}
      - {series: 'pawl_last_round_timestamp_seconds{instance="c",repository="fleet"}', values: 0+60x10 600x30}
      - {series: 'pawl_last_round_timestamp_seconds{instance="d",repository="fleet"}', values: 0+60x10 600x30}
      - {series: 'pawl_last_round_timestamp_seconds{instance="c",repository="edge"}', values: 0+60x40}
    alert_rule_test:
      - {eval_time: 25m, alertname: PawlRoundsStalled}
      - eval_time: 30m
        alertname: PawlRoundsStalled
        exp_alerts:
          - exp_labels: {severity: critical, repository: fleet}
            exp_annotations: {summary: Pawl has not completed a round for fleet in 20m 0s.}
  - name: a disk fills up
    interval: 1m
    input_series:
      - {series: 'pawl_disk_full{instance="a"}', values: 0x2 1x5}
    alert_rule_test:
      - {eval_time: 2m, alertname: PawlDiskFull}
      - eval_time: 5m
        alertname: PawlDiskFull
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: The disk of Pawl at a is full.}
  - name: one service is missing, and the store is lost
    interval: 1m
    input_series:
      - {series: 'pawl_service_info{component="scanner"}', values: 1x10}
      - {series: 'pawl_service_info{component="policy-engine"}', values: 1x10}
      - {series: 'pawl_service_info{component="notifier"}', values: 1x10}
      - {series: 'pawl_suspensions{namespace="pawl",cause="person"}', values: 1x10}
      - {series: 'pawl_suspensions{namespace="pawl",cause="lost-store"}', values: 0x4 1x5}
    alert_rule_test:
      - eval_time: 6m
        alertname: PawlServiceMissing
        exp_alerts:
          - exp_labels: {severity: critical, component: git-committer}
            exp_annotations: {summary: Prometheus cannot scrape any replica of Pawl's git-committer.}
      - {eval_time: 3m, alertname: PawlStoreLost}
      - eval_time: 6m
        alertname: PawlStoreLost
        exp_alerts:
          - exp_labels: {severity: critical, namespace: pawl}
            exp_annotations: {summary: "Pawl's store was lost or damaged, or its branch has another writer. Pawl writes nothing until someone runs pawl resume."}

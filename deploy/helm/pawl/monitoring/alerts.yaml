# Prometheus alerting rules for Pawl. docs/operations.md says what to do about each alert.
# The rules use max because every replica reports the same shared state. They group by namespace to keep
# installations apart.
groups:
  - name: pawl
    rules:
      - alert: PawlServiceMissing
        expr: >-
          absent(pawl_service_info{component="scanner"}) or absent(pawl_service_info{component="policy-engine"})
          or absent(pawl_service_info{component="git-committer"}) or absent(pawl_service_info{component="notifier"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus cannot scrape any replica of Pawl's {{ $labels.component }}.
      - alert: PawlBusUnreachable
        expr: pawl_bus_connected == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Pawl at {{ $labels.instance }} cannot reach NATS.
      - alert: PawlDiskFull
        expr: pawl_disk_full > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The disk of Pawl at {{ $labels.instance }} is full.
      - alert: PawlRoundsStalled
        expr: >-
          time() - max by (namespace, repository) (pawl_last_round_timestamp_seconds)
          > on (namespace) group_left () 2 * max by (namespace) (pawl_interval_seconds) + 600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Pawl has not completed a round for {{ $labels.repository }} in {{ $value | humanizeDuration }}."
      - alert: PawlStoreLost
        expr: max by (namespace) (pawl_suspensions{cause="lost-store"}) > 0
        labels: {severity: critical}
        annotations:
          summary: Pawl's store was lost or damaged, or its branch has another writer. Pawl writes nothing until someone runs pawl resume.
      - alert: PawlRepositoryUnreadable
        expr: max by (namespace, repository) (pawl_repository_unreadable) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Pawl cannot read {{ $labels.repository }}.
      - alert: PawlWritesFailing
        expr: max by (namespace, repository) (pawl_write_failures) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Pawl cannot write the updates that are due to {{ $labels.repository }}.
      - alert: PawlForgeFailing
        expr: max by (namespace, repository) (pawl_forge_failures) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Pawl cannot read or update the pull requests of {{ $labels.repository }}, so their statuses may be out of date.
      - alert: PawlSourcesFailing
        expr: max by (namespace) (pawl_sources{state="failing"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Pawl cannot scan {{ $value }} of its chart repositories and registries.
      - alert: PawlPinsInError
        expr: max by (namespace, repository) (pawl_pins{state="error"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: In {{ $labels.repository }}, Pawl cannot decide for {{ $value }} of the pins that have a policy.
      - alert: PawlClusterInDoubt
        expr: max by (namespace, cluster) (pawl_cluster_in_doubt) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Pawl has no current observation of cluster {{ $labels.cluster }}, so later waves wait.
      - alert: PawlNotificationsFailing
        expr: max by (namespace, destination) (pawl_notification_failures) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Pawl cannot reach the destination {{ $labels.destination }}. The unsent messages are kept.
      - alert: PawlWorkParked
        expr: max by (namespace) (pawl_parked_work) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Pawl has parked work that kept failing; pawl status lists it.
      - alert: PawlQueueBacklog
        expr: max by (namespace, queue) (pawl_jobs_waiting) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Pawl's {{ $labels.queue }} queue has not been empty for 30 minutes.

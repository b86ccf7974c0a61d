# Prometheus alert rules, for a scrape job named l2b. docs/monitoring.md explains the metrics.
groups:
  - name: l2b
    rules:
      - alert: L2BNodeDown
        expr: up{job="l2b"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: L2BServerErrors
        expr: sum(rate(l2b_requests_total{status=~"5.."}[5m])) / sum(rate(l2b_requests_total[5m])) > 0.02
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests end in a server error, L2B's or an upstream's."

      - alert: L2BRedisDown
        expr: l2b_redis_up == 0 or rate(l2b_requests_without_redis_total[1m]) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} finds Redis down, full or read-only. Requests pass without quotas, allowances or control."

      - alert: L2BPostgresDown
        expr: l2b_postgres_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot write to PostgreSQL, so bookings wait. Do not restart the node."

      - alert: L2BEvaluationStalled
        expr: max(l2b_evaluation_stalled) == 1
        # A new site has had no evaluation for up to one interval.
        for: 6m
        labels: { severity: critical }
        annotations:
          summary: Evaluation has stalled, so nobody is controlled. Check the worker and beat.

      - alert: L2BContractExceeded
        # A month starts with no orders, and is measured only at its end.
        expr: >-
          max by (carrier) (l2b_contract_usage_percent) > 100
          unless (max by (carrier) (l2b_contract_monthly) == 1 and max by (carrier) (l2b_contract_forecast_percent) <= 100)
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.carrier }} is at {{ $value | printf "%.0f" }}% of its contract. The dashboard shows because of whom.'

      - alert: L2BContractAtRisk
        # An enforced contract is meant to run close to its limit.
        expr: >-
          max by (carrier) (l2b_contract_usage_percent) >= 80 <= 100
          and max by (carrier) (l2b_contract_forecast_percent) > 100
          and max by (carrier) (l2b_contract_enforced) == 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.carrier }} is at {{ $value | printf "%.0f" }}% of its contract and is heading over it. Nothing is being shed.'

      - alert: L2BLedgerBacklog
        expr: max(l2b_ledger_backlog) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Bookings are waiting for PostgreSQL, in Redis and in the web workers.

      - alert: L2BUnknownOutcomes
        expr: max by (kind) (l2b_unknown_outcomes) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} calls ({{ $labels.kind }}) have an unknown outcome. Settle them in the admin."

      - alert: L2BNoticesOverdue
        expr: max(l2b_notices_overdue_seconds) > 600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Notices are not being sent. Check the worker.

      - alert: L2BFailingChannels
        expr: max(l2b_failing_channels) > 0
        for: 1h
        labels: { severity: info }
        annotations:
          summary: "{{ $value }} channels are failing, so their clients may miss a warning."

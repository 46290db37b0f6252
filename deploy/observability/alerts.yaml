groups:
  - name: planloop
    rules:
      - alert: PlanloopHasNoActiveLedger
        expr: absent(planloop_ledger_active == 1)
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "No task can go on. See the ledger's log, and whether Postgres answers."}
      - alert: PlanloopTasksOnHold
        expr: sum(planloop_tasks{status="on_hold"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} tasks are on hold. `planloop show` says what each waits for."}
      - alert: PlanloopJobsWaitLong
        expr: histogram_quantile(0.9, sum by (le) (rate(planloop_queue_wait_seconds_bucket[15m]))) > 300
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "One job in ten waits over five minutes. The Queues dashboard shows for which service."}
      - alert: PlanloopModelCallsFail
        expr: >
          sum by (gen_ai_request_model) (rate(gen_ai_client_operation_duration_seconds_count{error_type!~"|cancelled"}[10m]))
          / sum by (gen_ai_request_model) (rate(gen_ai_client_operation_duration_seconds_count[10m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Over a quarter of the calls to {{ $labels.gen_ai_request_model }} fail. See `planloop models health`."}
      - alert: PlanloopLosesWorkers
        expr: sum(increase(planloop_lost_attempts_total[15m])) > 10
        labels: {severity: warning}
        annotations: {summary: "Executors keep dying or losing their connection. The Nodes dashboard shows which."}

groups:
  - name: maskwright
    rules:
      - alert: MaskwrightDown
        expr: up{job="maskwright"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The gateway is down or cannot reach Redis.

      - alert: QueueUnserved
        expr: maskwright_queue_served == 0 unless maskwright_queue_depth{queue="notify"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No worker serves this queue.

      - alert: PeopleKeptWaiting
        expr: maskwright_queue_oldest_age_seconds{queue=~"lexicon|refine"} > 30
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Work that a person waits for has been queued for over 30 s. Add a worker.

      - alert: QueueStalled
        expr: maskwright_queue_oldest_age_seconds > 300 and max_over_time(maskwright_queue_running[5m]) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Jobs wait and none is running. Restart this queue's workers.

      - alert: StepsFailing
        expr: increase(maskwright_step_failures_total[10m]) > 5
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: A step keeps failing. The workers' logs give the cause.

      - alert: ServerErrors
        expr: sum(rate(maskwright_http_requests_total{status=~"5..", route!="/readyz"}[5m])) > 0.05
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The gateway answers with server errors. A 507 means that the disk is full.

      - alert: SessionsSlow
        expr: histogram_quantile(0.95, sum by (le) (rate(maskwright_session_answer_seconds_bucket[5m]))) > 0.5
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Questions take over half a second. Add lexicon workers.

      - alert: ClicksUnserved
        expr: maskwright_click_workers == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No worker answers clicks. Start `maskwright worker clicks`.

      - alert: ClicksSlow
        expr: histogram_quantile(0.95, sum by (le) (rate(maskwright_click_seconds_bucket[5m]))) > 0.25
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Masks follow clicks by over a quarter of a second. Add a clicks worker.

      - alert: QualityOverestimated
        expr: maskwright_quality{basis="predicted_of_audited"} - ignoring (basis) maskwright_quality{basis="audited"} > 0.15
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Audits find masks much worse than predicted. Fit a quality model to these images.

      - alert: RefitsFailing
        expr: increase(maskwright_refits_total{outcome="failed"}[30m]) > 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: Batches cannot learn from their answers. Each has a notice that says why.

      - alert: WebhooksFailing
        expr: sum(increase(maskwright_webhook_attempts_total{outcome!="delivered"}[30m])) > 3
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A webhook's receiver keeps failing. The notify worker's log names its batch or session.

      - alert: RedisMemoryHigh
        expr: maskwright_redis_memory_bytes / maskwright_redis_memory_limit_bytes > 0.7
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Redis is running out of memory. Export and delete old batches, or give it more.

      - alert: RedisPersistenceFailing
        expr: maskwright_redis_persistence_ok == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Redis is not writing its append-only file, so paid work could be lost.

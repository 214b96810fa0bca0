# promtool test rules tests/deploy/alerts.yml
# Each series is healthy for 20 minutes and then goes wrong.
rule_files: [../../deploy/alerts.yml]

tests:
  - interval: 1m
    input_series:
      - series: up{job="maskwright"}
        values: 1x20 0x30
    alert_rule_test:
      - { alertname: MaskwrightDown, eval_time: 20m }
      - alertname: MaskwrightDown
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: critical, job: maskwright }
            exp_annotations:
              summary: The gateway is down or cannot reach Redis.

  - interval: 1m
    input_series:
      - series: maskwright_queue_served{queue="refine"}
        values: 1x20 0x30
    alert_rule_test:
      - { alertname: QueueUnserved, eval_time: 20m }
      - alertname: QueueUnserved
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: critical, queue: refine }
            exp_annotations:
              summary: No worker serves this queue.

  - interval: 1m
    input_series:
      - series: maskwright_queue_oldest_age_seconds{queue="lexicon"}
        values: 0x20 90x30
      - series: maskwright_queue_oldest_age_seconds{queue="segment"}
        values: 90x50
    alert_rule_test:
      - { alertname: PeopleKeptWaiting, eval_time: 20m }
      - alertname: PeopleKeptWaiting
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: critical, queue: lexicon }
            exp_annotations:
              summary: Work that a person waits for has been queued for over 30 s. Add a worker.

  - interval: 1m
    input_series:
      - series: maskwright_queue_oldest_age_seconds{queue="segment"}
        values: 900x50
      - series: maskwright_queue_running{queue="segment"}
        values: 2x20 0x30
    alert_rule_test:
      - { alertname: QueueStalled, eval_time: 20m }
      - alertname: QueueStalled
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: critical, queue: segment }
            exp_annotations:
              summary: Jobs wait and none is running. Restart this queue's workers.

  - interval: 1m
    input_series:
      - series: maskwright_step_failures_total{step="segment"}
        values: 1x20 1+2x30
    alert_rule_test:
      - { alertname: StepsFailing, eval_time: 20m }
      - alertname: StepsFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning, step: segment }
            exp_annotations:
              summary: A step keeps failing. The workers' logs give the cause.

  - interval: 1m
    input_series:
      - series: maskwright_http_requests_total{route="/v1/images",status="507"}
        values: 0x20 0+60x30
    alert_rule_test:
      - { alertname: ServerErrors, eval_time: 20m }
      - alertname: ServerErrors
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The gateway answers with server errors. A 507 means that the disk is full.

  - interval: 1m
    input_series:
      - series: maskwright_session_answer_seconds_bucket{le="0.5"}
        values: 0+60x20 1200x30
      - series: maskwright_session_answer_seconds_bucket{le="1"}
        values: 0+60x51
      - series: maskwright_session_answer_seconds_bucket{le="+Inf"}
        values: 0+60x51
    alert_rule_test:
      - { alertname: SessionsSlow, eval_time: 20m }
      - alertname: SessionsSlow
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Questions take over half a second. Add lexicon workers.

  - interval: 1m
    input_series:
      - series: maskwright_click_workers
        values: 1x20 0x30
    alert_rule_test:
      - { alertname: ClicksUnserved, eval_time: 20m }
      - alertname: ClicksUnserved
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No worker answers clicks. Start `maskwright worker clicks`.

  - interval: 1m
    input_series:
      - series: maskwright_click_seconds_bucket{le="0.25"}
        values: 0+60x20 1200x30
      - series: maskwright_click_seconds_bucket{le="1"}
        values: 0+60x51
      - series: maskwright_click_seconds_bucket{le="+Inf"}
        values: 0+60x51
    alert_rule_test:
      - { alertname: ClicksSlow, eval_time: 20m }
      - alertname: ClicksSlow
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Masks follow clicks by over a quarter of a second. Add a clicks worker.

  - interval: 1m
    input_series:
      - series: maskwright_quality{basis="predicted_of_audited"}
        values: 0.9x50
      - series: maskwright_quality{basis="audited"}
        values: 0.88x20 0.6x30
    alert_rule_test:
      - { alertname: QualityOverestimated, eval_time: 20m }
      - alertname: QualityOverestimated
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Audits find masks much worse than predicted. Fit a quality model to these images.

  - interval: 1m
    input_series:
      - series: maskwright_redis_memory_bytes
        values: 10x20 90x30
      - series: maskwright_redis_memory_limit_bytes
        values: 100x50
    alert_rule_test:
      - { alertname: RedisMemoryHigh, eval_time: 20m }
      - alertname: RedisMemoryHigh
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Redis is running out of memory. Export and delete old batches, or give it more.

  - interval: 1m
    input_series:
      - series: maskwright_redis_persistence_ok
        values: 1x20 0x30
    alert_rule_test:
      - { alertname: RedisPersistenceFailing, eval_time: 20m }
      - alertname: RedisPersistenceFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: Redis is not writing its append-only file, so paid work could be lost.

  - interval: 1m
    input_series:
      - series: maskwright_webhook_attempts_total{outcome="delivered"}
        values: 0+5x50
      - series: maskwright_webhook_attempts_total{outcome="retried"}
        values: 1x20 2 4 5 6x30
    alert_rule_test:
      - { alertname: WebhooksFailing, eval_time: 20m }
      - alertname: WebhooksFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: A webhook's receiver keeps failing. The notify worker's log names its batch or session.

  # A deployment that uses no webhooks needs no worker for them.
  - interval: 1m
    input_series:
      - series: maskwright_queue_served{queue="notify"}
        values: 0x50
      - series: maskwright_queue_depth{queue="notify"}
        values: 0x20 1x30
    alert_rule_test:
      - { alertname: QueueUnserved, eval_time: 20m }
      - alertname: QueueUnserved
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: critical, queue: notify }
            exp_annotations:
              summary: No worker serves this queue.

  - interval: 1m
    input_series:
      - series: maskwright_refits_total{outcome="failed"}
        values: 1x20 2 3x30
    alert_rule_test:
      - { alertname: RefitsFailing, eval_time: 20m }
      - alertname: RefitsFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning, outcome: failed }
            exp_annotations:
              summary: Batches cannot learn from their answers. Each has a notice that says why.

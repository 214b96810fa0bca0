# docs/guides/operations.md has the steps. There is no default secret: set the four that this file asks for.
name: maskwright

x-service: &service
  image: maskwright
  pull_policy: never  # `gateway` builds it for all
  environment: &environment
    MASKWRIGHT_REDIS_URL: redis://:${REDIS_PASSWORD:?set REDIS_PASSWORD to letters and digits}@redis:6379/0
    # Passed on if they are set.
    MASKWRIGHT_BLOB_URL:
    MASKWRIGHT_PUBLIC_URL:
    MASKWRIGHT_TRUSTED_PROXIES:
    MASKWRIGHT_GATEWAY_PROCESSES:
    MASKWRIGHT_MAX_SOCKETS:
    MASKWRIGHT_REQUESTS_PER_SECOND:
    MASKWRIGHT_LINK_REQUESTS_PER_SECOND:
    MASKWRIGHT_WEBHOOK_ALLOW:
    MASKWRIGHT_SAM_MODEL:
    MASKWRIGHT_DINO_MODEL:
    MASKWRIGHT_DETR_MODEL:
    MASKWRIGHT_DETECTOR:
    MASKWRIGHT_QUALITY_MODEL:
    MASKWRIGHT_CLASSIC_QUALITY_MODEL:
    MASKWRIGHT_THREADS:
    MASKWRIGHT_CACHE_MB:
    MASKWRIGHT_IDLE_SECONDS:
    MASKWRIGHT_LOG_LEVEL:
    HF_ENDPOINT:
    HF_TOKEN:
    HF_HUB_OFFLINE:
    HF_HUB_DISABLE_XET:
    HF_HUB_DOWNLOAD_TIMEOUT:
    HF_HUB_ETAG_TIMEOUT:
    AWS_ENDPOINT_URL:
    AWS_DEFAULT_REGION:
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
  volumes: [data:/data, cache:/cache, ./models:/models:ro]
  depends_on:
    redis: { condition: service_healthy }
  init: true
  restart: unless-stopped
  read_only: true
  tmpfs: ["/tmp:size=4g"]
  logging: { driver: local }  # rotates
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

x-worker: &worker
  <<: *service
  healthcheck:
    # The sweeper touches this file each time that it reaches Redis.
    test: [CMD-SHELL, 'test -n "$$(find /tmp/alive -mmin -1)"']
    interval: 30s
    start_period: 30s

services:
  gateway:
    <<: *service
    build: { context: .., dockerfile: deploy/Dockerfile, target: service }
    command: [gateway, --host, 0.0.0.0]
    environment:
      <<: *environment
      MASKWRIGHT_TOKEN: ${MASKWRIGHT_TOKEN:?set MASKWRIGHT_TOKEN}
      MASKWRIGHT_METRICS_TOKEN: ${MASKWRIGHT_METRICS_TOKEN:?set MASKWRIGHT_METRICS_TOKEN}
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 30s
      start_period: 30s

  segment:
    <<: *worker
    command: [worker, segment, --alive-file, /tmp/alive]
  refine:
    <<: *worker
    command: [worker, refine, --alive-file, /tmp/alive]
  clicks:
    <<: *worker
    command: [worker, clicks, --alive-file, /tmp/alive]
  predict:
    <<: *worker
    command: [worker, predict, --alive-file, /tmp/alive]
  allocate:
    <<: *worker
    command: [worker, allocate, --alive-file, /tmp/alive]
  lexicon:
    <<: *worker
    command: [worker, lexicon, --alive-file, /tmp/alive]
  notify:
    <<: *worker
    command: [worker, notify, --alive-file, /tmp/alive]

  redis:
    image: redis:7.0
    user: redis
    # The password goes in by standard input, since a command line is open to the whole machine.
    command:
      - bash
      - -c
      - exec redis-server /etc/redis/redis.conf - <<< "requirepass $$REDISCLI_AUTH"
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set REDIS_PASSWORD}
    volumes: [redis:/data, ./redis.conf:/etc/redis/redis.conf:ro]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      start_period: 60s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - prometheus:/prometheus
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yml:/etc/prometheus/alerts.yml:ro
    secrets: [metrics_token]
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/healthy"]
      interval: 30s
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set GRAFANA_PASSWORD}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
    volumes:
      - grafana:/var/lib/grafana
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/maskwright.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/maskwright.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/maskwright.json:ro
    ports: ["127.0.0.1:3000:3000"]
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]
      interval: 30s
    restart: unless-stopped

secrets:
  metrics_token:
    environment: MASKWRIGHT_METRICS_TOKEN

volumes:
  data:
  cache:
  redis:
  prometheus:
  grafana:

# The roles of `recsys serve`, each in a container of its own: docker compose up --detach --build

x-role: &role
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    redis:
      condition: service_healthy
  volumes:
    - data:/data # snapshots of the models, and the generated key
  environment:
    RECSYS_DATA_DIR: /data
    RECSYS_REDIS_URL: redis://redis:6379/0
    # Passed on from your shell or a .env file, when set.
    TZ:
    RECSYS_PUBLIC_URL:
    RECSYS_API_KEY:
    RECSYS_USER_CALLS_PER_MINUTE:
    RECSYS_RATING_SCALE:
    RECSYS_LIKED_RATING:
    RECSYS_EVENT_WEIGHTS:
    RECSYS_EVENT_UNITS:
    RECSYS_SEEN:
    RECSYS_TRAIN_AT:
    RECSYS_TRAIN_SECONDS:
    RECSYS_POLL_MINUTES:
    RECSYS_KEEP_DAYS:
    RECSYS_ALLOWED_HOSTS:
    RECSYS_SMTP_HOST:
    RECSYS_SMTP_PORT:
    RECSYS_SMTP_SECURITY:
    RECSYS_SMTP_USERNAME:
    RECSYS_SMTP_PASSWORD:
    RECSYS_SMTP_SENDER:
    RECSYS_STEMMING:

x-role-health: &role-health
  interval: 30s
  timeout: 20s
  start_period: 2m

services:
  redis:
    image: redis:7.4-alpine
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --save, "", --maxmemory-policy, noeviction]
    restart: unless-stopped
    stop_grace_period: 30s
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG] # redis-cli alone succeeds while the data is still loading
      interval: 5s
      timeout: 5s
      start_period: 10m

  api:
    <<: *role
    command: [recsys, api, --host, 0.0.0.0, --port, "8000"]
    ports:
      - "127.0.0.1:8000:8000"
    healthcheck: *role-health # the test is the image's own, which asks /readyz

  worker:
    <<: *role
    command: [recsys, worker]
    healthcheck:
      <<: *role-health
      test: [CMD, recsys, health, worker]

  scheduler:
    <<: *role
    command: [recsys, scheduler]
    healthcheck:
      <<: *role-health
      test: [CMD, recsys, health, scheduler]

volumes:
  data:
  redis:

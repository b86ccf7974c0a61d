# One machine, behind a proxy on that machine such as nginx.conf. Settings come from .env: see env.example.
name: l2b

x-l2b: &l2b
  image: l2b:local
  pull_policy: never
  init: true
  restart: unless-stopped
  env_file: .env
  environment:
    SECRET_KEY: ${SECRET_KEY:?Set it in deploy/.env}
    L2B_PUBLIC_URL: ${L2B_PUBLIC_URL:?Set it in deploy/.env}
    DATABASE_URL: postgres://l2b:${POSTGRES_PASSWORD:?Set it in deploy/.env}@postgres/l2b
    REDIS_URL: redis://:${REDIS_PASSWORD:?Set it in deploy/.env}@redis/0
    # Connections to the published port come from the network's gateway.
    L2B_TRUSTED_PROXIES: ${L2B_TRUSTED_PROXIES:-172.29.72.1}
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

services:
  migrate:
    <<: *l2b
    build: { context: .., dockerfile: deploy/Dockerfile }
    command: run migrate
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  web:
    <<: *l2b
    command: run web --host 0.0.0.0 --workers ${WEB_WORKERS:-2}
    ports: ["127.0.0.1:8000:8000"]
    # Longer than the slowest order, so that stopping cuts no call short.
    stop_grace_period: 140s
    ulimits: { nofile: 65536 }
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz', timeout=5)"]
      start_period: 30s

  worker:
    <<: *l2b
    command: run worker
    stop_grace_period: 60s

  beat:
    <<: *l2b
    command: run beat

  postgres:
    image: postgres:17
    restart: unless-stopped
    command: -c max_connections=300
    environment:
      POSTGRES_USER: l2b
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the server that sets up a new database listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, l2b]
      interval: 2s
      retries: 60

  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction, --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep PONG]
      interval: 2s
      retries: 60

networks:
  default:
    ipam:
      config: [{ subnet: 172.29.72.0/24, gateway: 172.29.72.1 }]

volumes:
  postgres:
  redis:

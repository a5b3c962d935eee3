# Redis, two API replicas behind a load balancer, and two workers. See docs/deployment.md.
name: onetake

x-node: &node
  build: .
  restart: unless-stopped
  cap_drop: [ALL]
  depends_on:
    redis: { condition: service_healthy }
  healthcheck:
    test: >-
      node --eval
      "fetch('http://127.0.0.1:$$ONETAKE_PORT/readyz').then((r) => process.exit(+!r.ok))"
    interval: 10s
    start_period: 30s

x-settings: &settings
  ONETAKE_REDIS_URL: redis://:${REDIS_PASSWORD:?see docs/deployment.md}@redis:6379

services:
  redis:
    image: redis:7.4
    restart: unless-stopped
    command: >-
      redis-server --appendonly yes --appendfsync always
      --maxmemory ${REDIS_MEMORY:-4gb} --maxmemory-policy noeviction
      --requirepass ${REDIS_PASSWORD:?see docs/deployment.md}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?see docs/deployment.md}
    volumes: [redis:/data]
    networks: [store]
    healthcheck:
      test: redis-cli ping | grep -q PONG
      interval: 2s
      start_period: 5m

  api:
    <<: *node
    command: [api]
    deploy: { replicas: 2 }
    environment:
      <<: *settings
      ONETAKE_PORT: 7070
      ONETAKE_ADMIN_KEY: ${ONETAKE_ADMIN_KEY:?see docs/deployment.md}
      ONETAKE_API_KEYS: ${ONETAKE_API_KEYS:?see docs/deployment.md}
    networks: [front, store]
    security_opt: [no-new-privileges:true]
    # Callers without a key may finish, and a call may run for 300 s.
    stop_grace_period: 330s

  worker:
    <<: *node
    command: [worker]
    deploy: { replicas: 2 }
    environment:
      <<: *settings
      ONETAKE_PORT: 7071
      ONETAKE_EGRESS_ALLOW: ${ONETAKE_EGRESS_ALLOW:-}
    networks: [store, internet]
    # The number of slots follows from this.
    mem_limit: ${WORKER_MEMORY:-8g}
    # Each of Docker's three defaults stops a plain user from making a sandbox.
    security_opt:
      - no-new-privileges:true
      - seccomp=unconfined # forbids new namespaces
      - apparmor=unconfined # forbids mounts
      - systempaths=unconfined # masks parts of /proc, so that the kernel refuses a new one
    # Longer than ONETAKE_DRAIN_SEC.
    stop_grace_period: 330s

  balancer:
    image: haproxy:lts-alpine
    restart: unless-stopped
    depends_on: [api]
    ports: ["${LISTEN_ADDRESS:-127.0.0.1:7070}:7070"]
    volumes: [./deploy/haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro]
    networks: [front]

networks:
  front:
  internet:
  store: { internal: true }

volumes:
  redis:

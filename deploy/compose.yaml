# deploy/make-secrets.sh deploy/secrets && docker compose -f deploy/compose.yaml up --detach --scale node=4
name: troupe

x-server: &server
  image: nats:2.15.1-alpine
  command: [nats-server, --config, /etc/nats/troupe/cluster.conf]
  env_file: secrets/nats.env
  secrets: [ca.pem, server.pem, server.key]
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
    interval: 5s
    start_period: 60s
  stop_signal: SIGUSR2
  stop_grace_period: 45s
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-server-environment: &server-environment
  NATS_LISTEN: 0.0.0.0:4222
  NATS_CLUSTER_LISTEN: 0.0.0.0:6222
  NATS_LEAF_LISTEN: 0.0.0.0:7422
  NATS_MONITOR_LISTEN: 127.0.0.1:8222
  NATS_ROUTES: '["nats://nats-0:6222", "nats://nats-1:6222", "nats://nats-2:6222"]'
  NATS_DATA: /data
  NATS_TLS_CA: /run/secrets/ca.pem
  NATS_TLS_CERT: /run/secrets/server.pem
  NATS_TLS_KEY: /run/secrets/server.key

services:
  nats-0:
    <<: *server
    environment: { <<: *server-environment, NATS_NAME: nats-0 }
    volumes: ["./nats:/etc/nats/troupe:ro", "./secrets/logins:/etc/nats/secrets/logins:ro", "nats-0:/data"]
    ports: ["${NATS_BIND:-127.0.0.1}:4222:4222", "${NATS_BIND:-127.0.0.1}:7422:7422"]
  nats-1:
    <<: *server
    environment: { <<: *server-environment, NATS_NAME: nats-1 }
    volumes: ["./nats:/etc/nats/troupe:ro", "./secrets/logins:/etc/nats/secrets/logins:ro", "nats-1:/data"]
    ports: ["${NATS_BIND:-127.0.0.1}:4223:4222", "${NATS_BIND:-127.0.0.1}:7423:7422"]
  nats-2:
    <<: *server
    environment: { <<: *server-environment, NATS_NAME: nats-2 }
    volumes: ["./nats:/etc/nats/troupe:ro", "./secrets/logins:/etc/nats/secrets/logins:ro", "nats-2:/data"]
    ports: ["${NATS_BIND:-127.0.0.1}:4224:4222", "${NATS_BIND:-127.0.0.1}:7424:7422"]

  node:
    build: { context: .., dockerfile: deploy/Dockerfile }
    image: troupe
    # The name is local: never ask a registry for it.
    pull_policy: build
    command: [node, --http, "0.0.0.0:8080", --slots, "64"]
    deploy: { replicas: 2 }
    env_file: secrets/node.env
    environment:
      TROUPE_NATS: tls://nats-0:4222,tls://nats-1:4222,tls://nats-2:4222
      TROUPE_TLS_CA: /run/secrets/ca.pem
      TROUPE_REPLICAS: "3"
    secrets: [ca.pem]
    volumes: ["${TROUPE_APP:-./app}:/app:ro"]
    tmpfs: [/tmp]
    depends_on:
      nats-0: { condition: service_healthy }
      nats-1: { condition: service_healthy }
      nats-2: { condition: service_healthy }
    init: true
    # A node gives its steps 30 s.
    stop_grace_period: 45s
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

secrets:
  ca.pem: { file: secrets/ca.pem }
  server.pem: { file: secrets/server.pem }
  server.key: { file: secrets/server.key }

volumes:
  nats-0:
  nats-1:
  nats-2:

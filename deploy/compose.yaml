# Three nodes for a trial, with no TLS or tokens, published on the host's loopback only:
#
#   docker compose -f deploy/compose.yaml up --build --wait
#   export MORROW_SERVER=localhost:7420,localhost:7430,localhost:7440
name: morrow

x-node: &node
  build: ..
  restart: unless-stopped
  stop_grace_period: 60s
  # A node takes its id and the address that it advertises from its host name.
  command:
    - --insecure
    - --join=n1:7420,n2:7420,n3:7420
    - --bootstrap-expect=3
    - --when-removed=wait
  healthcheck:
    test: [CMD, morrow, cluster, status]
    interval: 5s
    timeout: 10s
    start_period: 30s

services:
  n1:
    <<: *node
    hostname: n1
    ports: ["127.0.0.1:7420:7420"]
    volumes: ["n1:/data"]
  n2:
    <<: *node
    hostname: n2
    ports: ["127.0.0.1:7430:7420"]
    volumes: ["n2:/data"]
  n3:
    <<: *node
    hostname: n3
    ports: ["127.0.0.1:7440:7420"]
    volumes: ["n3:/data"]

volumes:
  n1:
  n2:
  n3:

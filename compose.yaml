# docker compose up -d, with MEMSTRATA_API_KEY and a provider's key in .env, and a memstrata.toml, which may be
# empty. See docs/operations.md.
name: memstrata

x-memstrata: &memstrata
  build:
    context: .
    args:
      EXTRAS: ${MEMSTRATA_MILVUS_URI:+milvus}
  # Every setting and provider's key in .env reaches the containers. Those named below also come from the shell.
  env_file:
    - path: .env
      required: false
  environment:
    MEMSTRATA_API_KEY: ${MEMSTRATA_API_KEY:?put a long random admin key in .env, for example from `openssl rand -hex 32`}
    MEMSTRATA_REDIS_URL: redis://redis:6379/0
    # The worker has that Redis rewrite its journal after a deletion. Remove this if you change the URL to a shared Redis.
    MEMSTRATA_PURGE_JOURNAL: "true"
    MEMSTRATA_DATA_DIR: /data
    MEMSTRATA_UPSTREAM_URL:
    MEMSTRATA_UPSTREAM_KEY:
    MEMSTRATA_WORKER_MODEL:
    MEMSTRATA_CONTEXT_TOKENS:
    MEMSTRATA_MILVUS_URI:
    OPENAI_API_KEY:
    ANTHROPIC_API_KEY:
    GEMINI_API_KEY:
  volumes:
    - models:/data
    - type: bind
      source: ./memstrata.toml
      target: /home/memstrata/memstrata.toml
      read_only: true
      # Or Docker would make a folder of that name where the file is missing.
      bind:
        create_host_path: false
  networks: [default, store]
  extra_hosts:
    - host.docker.internal:host-gateway
  depends_on:
    redis:
      condition: service_healthy
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  # Longer than MEMSTRATA_DRAIN_SECONDS, so that open streams can finish.
  stop_grace_period: 30s

services:
  proxy:
    <<: *memstrata
    command: [serve, --host, 0.0.0.0, --port, "8400", --no-worker]
    ports:
      - ${PROXY_ADDRESS:-127.0.0.1:8400}:8400

  worker:
    <<: *memstrata
    command: [worker]
    healthcheck:
      test: [CMD, memstrata, doctor, store, worker]
      interval: 60s
      timeout: 30s
      start_period: 60s

  redis:
    image: redis:7.4
    # A crash during a rewrite leaves a copy of the data, which no later purge would reach.
    entrypoint: [sh, -c, 'rm -f temp-* appendonlydir/temp-*; exec docker-entrypoint.sh "$$@"', sh]
    # No snapshots: the journal is then the only file from which deleted text must be purged.
    command: [redis-server, --appendonly, "yes", --aof-use-rdb-preamble, "no", --save, "", --maxmemory-policy, noeviction]
    volumes:
      - redis:/data
    networks: [store]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      timeout: 3s
      start_period: 120s
    restart: unless-stopped

  # --profile milvus, with MEMSTRATA_MILVUS_URI=http://milvus:19530
  milvus:
    profiles: [milvus]
    # Its minor version must be that of pymilvus in constraints.txt.
    image: milvusdb/milvus:v3.0.5
    # The image's own user cannot write to a volume that root owns, such as one from Milvus 2.6.
    user: "0:0"
    command: [milvus, run, standalone]
    environment:
      DEPLOY_MODE: STANDALONE
      COMMON_STORAGETYPE: local
      ETCD_USE_EMBED: "true"
      ETCD_DATA_DIR: /var/lib/milvus/etcd
      ETCD_CONFIG_PATH: /milvus/configs/embedEtcd.yaml
    configs:
      - source: etcd
        target: /milvus/configs/embedEtcd.yaml
    security_opt: ["seccomp:unconfined"]
    volumes:
      - milvus:/var/lib/milvus
    networks: [store]
    healthcheck:
      test: [CMD, curl, -f, "http://localhost:9091/healthz"]
      interval: 30s
      timeout: 20s
      start_period: 90s
    restart: unless-stopped

  # --profile open-webui, with MEMSTRATA_UPSTREAM_URL=http://ollama:11434/v1 and MEMSTRATA_CONTEXT_TOKENS=8192
  open-webui:
    profiles: [open-webui]
    image: ghcr.io/open-webui/open-webui:main
    environment:
      OPENAI_API_BASE_URL: http://proxy:8400/v1
      # An app's key, from `memstrata keys create --app open-webui`. Without it the proxy answers 401.
      OPENAI_API_KEY: ${OPEN_WEBUI_KEY:-}
      ENABLE_FORWARD_USER_INFO_HEADERS: "true"
      # Marks its requests for titles and tags, even if an admin rewords their prompts.
      OPENAI_API_CONFIGS: '{"0": {"headers": {"X-OpenWebUI-Task": "{{TASK}}"}}}'
      # Its own memory would double ours, and its direct line to Ollama would bypass the proxy.
      ENABLE_MEMORIES: "false"
      ENABLE_OLLAMA_API: "false"
    ports:
      - 127.0.0.1:3000:8080
    volumes:
      - open-webui:/app/backend/data
    depends_on:
      proxy:
        condition: service_healthy
      ollama:
        condition: service_healthy
    restart: unless-stopped

  ollama:
    profiles: [open-webui]
    image: ollama/ollama:latest
    environment:
      # Ollama cuts a longer prompt without a word, and /v1 cannot raise its window.
      OLLAMA_CONTEXT_LENGTH: ${MEMSTRATA_CONTEXT_TOKENS:-8192}
    volumes:
      - ollama:/root/.ollama
    healthcheck:
      test: [CMD, ollama, list]
      interval: 10s
      timeout: 5s
      start_period: 30s
    restart: unless-stopped

configs:
  etcd:
    content: |
      listen-client-urls: http://127.0.0.1:2379
      advertise-client-urls: http://127.0.0.1:2379
      quota-backend-bytes: 4294967296
      auto-compaction-mode: revision
      auto-compaction-retention: '1000'

networks:
  # Redis and Milvus have no password, so only the proxy and the worker can reach them.
  store:
    internal: true

volumes:
  redis:
  models:
  milvus:
  open-webui:
  ollama:

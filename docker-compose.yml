# PostgreSQL, two replicas and a TLS proxy. docs/operations.md has the steps.
name: postern

x-replica: &replica
  build: .
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    database: { condition: service_healthy }
  env_file: # every setting in it reaches the server
    - { path: .env, required: false }
  environment:
    POSTERN_DATA_DIR: /data
    POSTERN_MODEL_DIR: /models
    POSTERN_ENCRYPTION_KEY_FILE: /keys/encryption.key
    POSTERN_DATABASE_URL: postgresql+psycopg://postern@database/postern
    POSTERN_DATABASE_PASSWORD_FILE: /secrets/database-password
    FORWARDED_ALLOW_IPS: "*" # only the proxy can reach a replica
    # These may also come from the shell. A test keeps the list complete.
    POSTERN_DOWNLOAD_LIVENESS:
    POSTERN_MODEL:
    POSTERN_DEVICE:
    POSTERN_THREADS:
    POSTERN_ADMIN_KEY:
    POSTERN_CHECKPOINT_FILE:
    POSTERN_RATE_LIMIT:
    POSTERN_QUEUE:
    POSTERN_PUBLIC_URL:
    POSTERN_SMTP_FROM:
    POSTERN_SMTP_HOST:
    POSTERN_SMTP_PORT:
    POSTERN_SMTP_SECURITY:
    POSTERN_SMTP_USERNAME:
    POSTERN_SMTP_PASSWORD:
    POSTERN_SMTP_CLIENT_ID:
    POSTERN_SMTP_TOKEN_URL:
    POSTERN_SMTP_SCOPE:
    POSTERN_COMPREFACE:
    POSTERN_COMPREFACE_WIPE:
    POSTERN_SCIM:
    POSTERN_SCIM_INVITE:
    POSTERN_OIDC_ISSUER:
    POSTERN_OIDC_CLIENT_ID:
    POSTERN_OIDC_CLIENT_SECRET:
    POSTERN_OIDC_SCOPES:
    POSTERN_OIDC_GROUPS_CLAIM:
    POSTERN_OIDC_ADMINS:
    POSTERN_OIDC_ENROLLERS:
    POSTERN_OIDC_AUDITORS:
    POSTERN_PASSWORD_SIGN_IN:
  volumes:
    - data:/data
    - keys:/keys # back it up apart from the database
    - cache:/cache
    - secrets:/secrets:ro
    - ${POSTERN_MODEL_DIR:-./.assets/models}:/models:ro

services:
  secrets:
    image: postgres:17
    entrypoint: [sh, /make-password.sh, /secrets/database-password]
    volumes:
      - ./deploy/make-password.sh:/make-password.sh:ro
      - secrets:/secrets

  database:
    image: postgres:17
    restart: unless-stopped
    depends_on:
      secrets: { condition: service_completed_successfully }
    environment:
      POSTGRES_USER: postern
      POSTGRES_PASSWORD_FILE: /secrets/database-password
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postern]
      interval: 2s
      retries: 30
    volumes:
      - database:/var/lib/postgresql/data
      - secrets:/secrets:ro

  postern-1: *replica
  postern-2: *replica

  proxy:
    image: caddy:2.11
    restart: unless-stopped
    depends_on: [postern-1, postern-2]
    ports:
      - "${POSTERN_PORT:-8443}:${POSTERN_PORT:-8443}"
    environment:
      POSTERN_HOST: ${POSTERN_HOST:-localhost}
      POSTERN_PORT: ${POSTERN_PORT:-8443}
      POSTERN_TLS: ${POSTERN_TLS:-internal}
      POSTERN_REPLICAS: postern-1:8000 postern-2:8000
    volumes:
      - ./deploy/Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data

volumes:
  cache:
  certificates:
  data:
  database:
  keys:
  secrets:

services:
  postern:
    build: .
    restart: unless-stopped
    ports:
      - "127.0.0.1:8000:8000" # plain HTTP: put a TLS proxy in front before doors call it
    environment:
      POSTERN_ADMIN_KEY: ${POSTERN_ADMIN_KEY:-}
    volumes:
      - data:/data
      - keys:/keys # back it up apart from the data
      - cache:/cache
      - ${POSTERN_MODEL_DIR:-./.assets/models}:/models:ro

volumes:
  data:
  keys:
  cache:

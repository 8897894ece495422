#!/bin/sh
# The image's entry point. The password reaches libpq without being in the Compose file or a URL.
set -eu
if [ -n "${DATABASE_PASSWORD_FILE:-}" ]; then
    PGPASSWORD=$(cat "$DATABASE_PASSWORD_FILE")
    export PGPASSWORD
fi
exec "$@"

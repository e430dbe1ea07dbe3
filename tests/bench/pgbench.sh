#!/bin/sh
# Starts a private PostgreSQL beside this script, runs pgbench and stops it, all in one process
# tree so that a tracer of that tree sees the server too. Without fsync, the CPU is the limit.
# Usage: pgbench.sh BIN_DIRECTORY prepare [SCALE] | CLIENTS TRANSACTIONS_EACH
set -eu
cd "$(dirname "$0")"
export PATH="$1:$PATH" PGHOST="$PWD" PGPORT=5432 PGDATA="$PWD/data" PGUSER=bench PGDATABASE=postgres

[ "$2" != prepare ] || initdb --no-sync --username bench >/dev/null
postgres -k "$PWD" -c listen_addresses= -c fsync=off -c autovacuum=off 2>server.log &
server=$!
trap 'kill -INT $server; wait $server' EXIT
until pg_isready -q; do
    kill -0 $server
    sleep 0.02
done

if [ "$2" = prepare ]; then
    pgbench --quiet --initialize --scale "${3:-8}"
else
    pgbench --jobs 2 --client "$2" --transactions "$3"
fi

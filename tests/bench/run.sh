#!/bin/sh
# Runs the benchmarks: see --help. perf and bpftrace need tracefs, which is mounted for this run
# alone, in a mount namespace of its own.
set -eu
cd "$(dirname "$0")/../.."

[ "$(id -u)" = 0 ] || exec sudo env "PATH=$PATH" tests/bench/run.sh "$@"
# shellcheck disable=SC2016 # the inner shell expands it
exec unshare -m sh -c '
    mountpoint -q /sys/kernel/tracing || mount -t tracefs tracefs /sys/kernel/tracing
    PYTHONPATH=tests exec /usr/bin/python3 -B -m bench "$@"' - "$@"

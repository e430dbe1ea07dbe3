#!/bin/sh
# Runs a shell script in a QEMU guest: see --help.
PYTHONPATH="$(dirname "$0")/.." exec /usr/bin/python3 -m harness.guest "$@"

#!/bin/sh
# Runs the tests of interpreted frames on the given builds of Python, Ruby and Java.
set -eu
if [ $# -eq 0 ]; then
    echo "usage: $0 INTERPRETER..." >&2
    exit 2
fi
DT_PYTHONS='' DT_RUBIES='' DT_JAVAS=''
for interpreter; do
    path=$(realpath -s "$(command -v "$interpreter")")
    case $("$path" --version 2>&1) in
    ruby*) DT_RUBIES="$DT_RUBIES $path" ;;
    openjdk*) DT_JAVAS="$DT_JAVAS $path" ;;
    *) DT_PYTHONS="$DT_PYTHONS $path" ;;
    esac
done
export DT_PYTHONS DT_RUBIES DT_JAVAS
cd "$(dirname "$0")/../.."
make -s all
exec /usr/bin/python3 -m pytest -q -rP tests/e2e/test_python.py tests/e2e/test_ruby.py \
    tests/e2e/test_java.py tests/runtimes/check_applications.py

#!/bin/sh
# Installs the Debian packages named in the given lists. Does nothing when all are there.
set -eu

wanted=$(sed 's/#.*//' "$@" | xargs)
if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so nothing is installed. Its names for what is needed: $wanted" >&2
    exit 0
fi

# shellcheck disable=SC2016 # the fields are dpkg-query's
installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p')
missing=$(echo "$wanted" | tr ' ' '\n' | grep -vxF "$installed" | xargs)
[ -n "$missing" ] || exit 0

as_root=
if [ "$(id -u)" != 0 ]; then
    if ! command -v sudo >/dev/null; then
        echo "Packages are missing and there is no sudo. As root: apt-get install $missing" >&2
        exit 1
    fi
    as_root=sudo
fi

echo "Installing: $missing" >&2
apt="$as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300"
# One unreachable source must not stop an install that the others can serve.
$apt update || true
# shellcheck disable=SC2086 # one word a package
$apt install --no-install-recommends $missing >/dev/null

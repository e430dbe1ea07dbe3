#!/bin/bash
# zstd-source.sh FOLDER
# Unpacks the source of Debian's libzstd, which has no package for WebAssembly. apt runs with lists
# of its own, against the mirror that this machine is set to, so this needs no root.
set -euo pipefail
folder=$(realpath -m "$1")
state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT

# shellcheck disable=SC2016 # the fields are apt's
read -r mirror suite < <(apt-get indextargets --format '$(REPO_URI) $(RELEASE)' \
	'Label: Debian' 'Component: main' | sort) || {
	echo "apt knows no Debian mirror: unpack zstd's source, and name it with ZSTD_SOURCE=FOLDER" >&2
	exit 1
}
mkdir -p "$state/lists/partial"
echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" \
	>"$state/sources.list"
private=(-qq -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state"
	-o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=-
	-o "APT::Sandbox::User=$(id -un)")

cd "$state"
apt-get "${private[@]}" --error-on=any update
apt-get "${private[@]}" source --download-only libzstd >/dev/null
dpkg-source --no-check --extract libzstd_*.dsc unpacked >/dev/null
mkdir -p "$(dirname "$folder")"
mv -T unpacked "$folder"

#!/bin/bash
# sysroot.sh ARCHITECTURE FOLDER PACKAGE...
# Unpacks Debian packages of another architecture, and what they depend on, into FOLDER. apt runs
# with lists and a package state of its own, so this needs no root and installs nothing.
set -euo pipefail
architecture=$1 root=$(realpath -m "$2")
shift 2

state=$root.apt
mkdir -p "$root" "$state/lists/partial" "$state/archives/partial"
: >"$state/status"
private=(-qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
	-o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
	-o "APT::Sandbox::User=$(id -un)")

apt-get "${private[@]}" update
apt-get "${private[@]}" install --download-only --no-install-recommends --yes "$@"
for package in "$state"/archives/*.deb; do
	dpkg-deb --extract "$package" "$root"
done

# An absolute link would lead out of the folder, to this machine's own libraries.
find "$root" -type l -lname '/*' -print0 | while IFS= read -r -d '' link; do
	ln -sfnr "$root$(readlink "$link")" "$link"
done

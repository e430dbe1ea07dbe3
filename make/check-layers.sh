#!/bin/sh
# Holds each folder to the folders that it may include, and keeps libbpf out of the analyzer.
# Usage: check-layers.sh BUILD_DIRECTORY
set -eu

folders='base|dlang|format|symbolize|record|analyze|edit|import|web|tools|tests'
include='^\s*#\s*include\s*["<]'
status=0

refuse() {
    [ -z "$2" ] && return
    printf '%s:\n%s\n' "$1" "$2" >&2
    status=1
}

includes() {
    grep -rnsE --include='*.[ch]' "$include($2)" "$1" || true
}

while read -r folder allowed; do
    refuse "$folder/ may include only $allowed" \
        "$(includes "$folder" "($folders|\.\.)/" | grep -vE "[\"<]($allowed)/" || true)"
done <<RULES
base      base
dlang     base|dlang
format    base|format
symbolize base|format|symbolize
record    base|dlang|format|symbolize|record
analyze   base|dlang|format|symbolize|analyze
edit      base|dlang|format|edit
import    base|format|symbolize|import
web       base|dlang|format|symbolize|analyze|edit|import|web
tools     base|dlang|format|symbolize|record|analyze|edit|import|web|tools
RULES

for folder in tools web; do
    refuse "of analyze/, $folder/ may include only analyze/analyze.h" \
        "$(includes "$folder" analyze/ | grep -v '["<]analyze/analyze\.h[">]' || true)"
done

# A subfolder of record/ may include itself and those before it, but not the files at record/'s top.
allowed=
for part in kernel scope rings bpf stacks providers plan drain output; do
    allowed=${allowed:+$allowed|}$part
    refuse "of record/, record/$part/ may include only $allowed" \
        "$(includes "record/$part" record/ | grep -vE "[\"<]record/($allowed)/" || true)"
done
refuse "$0 must give each subfolder of record/ a place in its order" \
    "$(printf '%s\n' record/*/ | grep -vE "^record/($allowed)/" || true)"

for folder in tools web; do
    refuse "$folder/ may include only the public headers of edit/ and import/" \
        "$(includes "$folder" '(edit|import)/' |
            grep -vE '["<](edit/edit|edit/inspect|import/import)\.h' || true)"
done

for folder in base dlang format symbolize analyze edit import web \
    tools/cli tools/dtanalyze tools/dttool; do
    refuse "$folder/ must build without libbpf and the recorder" \
        "$(includes "$folder" 'bpf/|record/')"
done

refuse "a struct's name has one meaning, but two headers define" \
    "$(echo "$folders" | tr '|' '\n' | xargs grep -rhE --include='*.h' '^struct \w+ \{' | sort | uniq -d)"

for program in "$1/dtanalyze" "$1/dttool"; do
    libraries=$(ldd "$program")
    refuse "$program must not link libbpf" "$(echo "$libraries" | grep libbpf || true)"
done

exit $status

#!/bin/bash
# viewer.sh TEMPLATE ENGINE "STYLES" "SCRIPTS" "WORKER_SCRIPTS" "NOTICES" PROGRAM...
# Prints the template with its {{slots}} filled, so that the page loads nothing. Its policy lets
# only the script with this hash run, whatever a capture might smuggle into the markup.
set -euo pipefail
template=$1 engine=$2
read -ra styles <<<"$3"
read -ra scripts <<<"$4"
read -ra worker <<<"$5"
read -ra notices <<<"$6"
shift 6

# embed ROLE NAME: stdin, as the page's script finds it. web/explore.c adds captures likewise.
# A browser reads a comment faster than any other text, and base64 cannot end one.
embed() {
	printf '<span hidden data-role="%s" data-name="%s"><!--' "$1" "$2"
	base64 --wrap=0
	printf -- '--></span>\n'
}

script() {
	printf '\n'
	cat "${scripts[@]}"
}

hash=$(script | sha256sum | cut -c-64 | tr a-f A-F | basenc --base16 --decode | base64)
while IFS= read -r line; do
	case $line in
	'{{style}}') cat "${styles[@]}" ;;
	'{{script}}') printf '<script>' && script && printf '</script>\n' ;;
	'{{notices}}') cat "${notices[@]}" | sed 's/&/\&amp;/g; s/</\&lt;/g' ;;
	'{{files}}')
		gzip -9n <"$engine" | embed engine engine.wasm.gz
		cat "${worker[@]}" | embed worker worker.js
		for program; do
			folder=${program%/*} name=${program##*/}
			embed "${folder##*/}" "$name" <"$program"
		done
		;;
	*) printf '%s\n' "${line/'{{hash}}'/$hash}" ;;
	esac
done <"$template"

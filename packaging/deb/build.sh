#!/bin/bash
# build.sh PACKAGE VERSION FOLDER: makes a .deb in FOLDER of what is staged in FOLDER/PACKAGE.
set -euo pipefail
umask 022
package=$1 version=$2 folder=$(realpath "$3")
here=$(realpath "$(dirname "$0")")
root=$folder/$package
documents=$root/usr/share/doc/$package
maintainer=${MAINTAINER:-$(git log -1 --format='%an <%ae>')}
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct || date +%s)}
export SOURCE_DATE_EPOCH

mkdir -p "$root/DEBIAN" "$documents"
{
    cat "$here/../../LICENSE"
    printf '\nOn Debian, that licence is in /usr/share/common-licenses/GPL-2.\n'
} >"$documents/copyright"
printf 'dtrec (%s) unstable; urgency=medium\n\n  * Release %s.\n\n -- %s  %s\n' "$version" \
    "$version" "$maintainer" "$(date -Rud "@$SOURCE_DATE_EPOCH")" | gzip -9n >"$documents/changelog.gz"
find "$root" -name '*.1' -exec gzip -9n {} +

architecture=all depends=
if [ -d "$root/usr/bin" ]; then
    strip --remove-section=.comment --remove-section=.note "$root"/usr/bin/*
    architecture=$(dpkg --print-architecture)
    # dpkg-shlibdeps insists on a source package's folder, though it needs nothing from it.
    mkdir -p "$folder/debian"
    : >"$folder/debian/control"
    libraries=$(cd "$folder" && dpkg-shlibdeps -O "$root"/usr/bin/*)
    depends="Depends: dtrec-common (= $version), ${libraries#shlibs:Depends=}"
fi

grep -v '^$' >"$root/DEBIAN/control" <<CONTROL
Package: $package
$([ "$package" = dtrec ] || echo "Source: dtrec")
Version: $version
Architecture: $architecture
Maintainer: $maintainer
Installed-Size: $(du -sk --apparent-size "$root" | cut -f1)
$depends
Section: devel
Priority: optional
$(cat "$here/$package.control")
CONTROL
for script in postinst prerm postrm; do
    [ ! -e "$here/$package.$script" ] || install "$here/$package.$script" "$root/DEBIAN/$script"
done
(cd "$root" && find . -path ./DEBIAN -prune -o -type f -printf '%P\0' | sort -z | xargs -0 md5sum) \
    >"$root/DEBIAN/md5sums"
chmod -R u=rwX,go=rX "$root"
dpkg-deb --root-owner-group --build "$root" "$folder"

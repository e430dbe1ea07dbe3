#!/bin/sh
# Runs the scripts that the host sends over a virtio port.
#
# The host sends "DIRECTORY SIZE\n" and a cpio archive that holds DIRECTORY.sh. The answer is
# "STATUS SIZE\n" and a tar archive of the script's output and of what it left in out/.
set -e

until [ -c /dev/vport0p1 ]; do
    sleep 0.01
done
exec 3<>/dev/vport0p1
echo ready >&3

while read -r directory size <&3; do
    head -c "$size" <&3 | cpio -idu 2>/dev/null
    mkdir -p "$directory/out"
    status=0
    (cd "$directory" && exec setsid sh -e "$directory.sh" </dev/null >.stdout 2>.stderr 3>&-) ||
        status=$?
    tar -cf /answer -C "$directory" .stdout .stderr out
    echo "$status $(stat -c %s /answer)" >&3
    cat /answer >&3
    rm -rf /answer "$directory" "$directory.sh" || true
done

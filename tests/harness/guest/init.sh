#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process: sets the machine up, then serves the host over a virtio port.
#
# The host sends "DIRECTORY SIZE\n" and a cpio archive that holds DIRECTORY.sh. The answer is
# "STATUS SIZE\n" and a tar archive of the script's output and of what it left in out/.

/bin/busybox mkdir -p /dev /proc /sys /tmp /mnt /etc /sbin /usr/bin /usr/sbin
/bin/busybox --install -s
export PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin HOME=/tmp
set -e

chmod 755 /
chmod 1777 /tmp
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
printf 'root:x:0:0::/tmp:/bin/sh\nnobody:x:65534:65534::/tmp:/bin/sh\n' >/etc/passwd
printf 'root:x:0:\nnogroup:x:65534:\n' >/etc/group
hostname guest
ip link set lo up
for module in /modules/*.ko; do
    insmod "$module"
done
[ ! -b /dev/vda ] || mount -t ext4 /dev/vda /mnt

until [ -c /dev/vport0p1 ]; do
    usleep 10000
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

#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process: sets the machine up, then serves the host, or hands over to the
# systemd on its disk, which does that.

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

if [ -x /mnt/lib/systemd/systemd ]; then
    cp /serve.sh /mnt
    umount /sys/fs/cgroup
    exec switch_root /mnt /lib/systemd/systemd
fi
exec sh /serve.sh

#!/bin/sh
# soak.sh [MINUTES]: records samples/blackbox.d in a guest, with process churn and rotation, and
# fails unless the recorder's memory and descriptors are as flat in the last third as in the second.
set -eu
cd "$(dirname "$0")/../.."
minutes=${1:-15}

tests/guest/run.sh --kernel 6.1 --disk 256 --timeout $((minutes * 60 + 900)) - samples/blackbox.d <<END |
dtrec -s blackbox.d --rotate 20s --keep 2m -o /mnt/set &
recorder=\$!
until [ -n "\$(ls /mnt/set 2> /dev/null)" ]; do kill -0 \$recorder; sleep 1; done
(
    for turn in \$(seq 1000000); do
        cp /bin/busybox /mnt/busybox-\$turn
        /mnt/busybox-\$turn sha256sum /mnt/busybox-\$turn > /dev/null
        rm /mnt/busybox-\$turn
        dttool --version > /dev/null
        sleep 0.5
    done
) &
churn=\$!
for _ in \$(seq $((minutes * 3))); do
    sleep 20
    echo sample \$(awk '/RssAnon/ { print \$2 }' /proc/\$recorder/status) \$(ls /proc/\$recorder/fd | wc -l)
done
kill \$churn \$recorder
wait \$recorder
echo files \$(ls /mnt/set | wc -l), last pid \$(cat /proc/sys/kernel/ns_last_pid)
dttool verify /mnt/set
echo whole
END
    awk -v third="$minutes" '
        { print }
        $1 == "whole" { whole = 1 }
        $1 == "sample" {
            part = int(samples / third)
            samples++
            if ($2 > memory[part]) memory[part] = $2
            if ($3 > files[part]) files[part] = $3
        }
        END {
            for (part = 0; part < 3; part++)
                printf "third %d: at most %d KiB and %d descriptors\n", part + 1, memory[part], files[part]
            exit !(whole && memory[2] <= 1.05 * memory[1] && files[2] <= files[1] + 8)
        }'

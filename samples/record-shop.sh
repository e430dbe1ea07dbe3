#!/bin/sh
# Makes shop.dtr, the tutorial's incident, in a guest: shop.py serves a customer while a backup
# fills the disk's queue. The guest gets Debian's Python, with the few modules that shop.py needs.
set -eu
cd "$(dirname "$0")"

set --
for module in encodings collections _weakrefset.py enum.py functools.py keyword.py operator.py \
    os.py reprlib.py selectors.py socket.py threading.py types.py; do
    set -- "$@" "/usr/lib/python3.11/$module"
done

# shellcheck disable=SC2016 # the guest expands it
../tests/guest/run.sh --kernel 6.12 --disk 256 --timeout 600 --out . '
    mkdir -p /srv /usr/lib/python3.11/lib-dynload /var/log
    mv python3 /usr/bin/ && mv shop.py /srv && mv encodings collections ./*.py /usr/lib/python3.11
    umount /mnt && mount /dev/vda /var/log
    cat >/srv/day.sh <<"END"
        buy() { wget -qO /dev/null http://127.0.0.1:8000/cart; sleep 0.2; }
        buy; buy; buy
        dd if=/dev/zero of=/var/log/backup.tar bs=24M count=1 oflag=direct 2>/dev/null &
        buy; buy; buy; buy
        wait
END
    out=$PWD/out
    cd /srv
    python3 -S /srv/shop.py &
    until wget -qO /dev/null http://127.0.0.1:8000/ 2>/dev/null; do sleep 1; done
    dtrec -s "$OLDPWD/blackbox.d" -c "sh day.sh" -o "$out/shop.dtr"
' /usr/bin/python3 shop.py blackbox.d "$@"
chmod 644 shop.dtr

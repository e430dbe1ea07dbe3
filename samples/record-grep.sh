#!/bin/sh
# Makes grep.dtr, the demo's capture, in a guest, so that it holds nothing of the machine it was
# made on. The guest's /usr/include has the kernel's headers only.
set -eu
cd "$(dirname "$0")"

../tests/guest/run.sh --kernel 6.12 --out . '
    mkdir /usr/include
    mv linux asm-generic /usr/include
    mv grep /usr/local/bin
    dtrec --tree -n syscall::: -c "grep -r main /usr/include" -o out/grep.dtr >/dev/null
' /usr/bin/grep /usr/include/linux /usr/include/asm-generic
chmod 644 grep.dtr

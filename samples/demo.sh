#!/bin/sh
# Records a real program once, asks the capture three questions, and makes a page for more.
# Usage: demo.sh PROGRAM_DIRECTORY CAPTURE
set -eu
programs=$1
capture=$2
page=${capture%.dtr}.html

heading() {
    printf '\n== %s\n\n' "$1"
}

ask() {
    heading "$1"
    printf "\$ dtanalyze -qn '%s' %s\n" "$2" "$capture"
    "$programs/dtanalyze" -qn "$2" "$capture"
}

workload='grep -r main /usr/include'
heading "Record every system call of one command"
echo "\$ dtrec --tree -n 'syscall:::' -c '$workload' -o $capture"
rm -f "$capture"
if ! "$programs/dtrec" --tree -n 'syscall:::' -c "$workload" -o "$capture" >/dev/null; then
    capture=$(dirname "$0")/grep.dtr
    echo
    echo "Recording is not possible here, for the reason above. Questions need no privilege, so"
    echo "they go to $capture, the same command recorded on another machine."
fi

ask "Which calls did it make most?" '
    syscall:::entry { @[execname, probefunc] = count(); }
    END { trunc(@, 8); }'

ask "How long did its reads take, in nanoseconds?" '
    syscall::read:entry { self->t = timestamp; }
    syscall::read:return /self->t/ { @ = quantize(timestamp - self->t); self->t = 0; }'

ask "From which files did it read the most bytes?" '
    syscall::openat:entry { self->path = copyinstr(arg1); }
    syscall::openat:return /arg0 >= 0/ { file[pid, arg0] = self->path; }
    syscall::read:entry { self->fd = arg0; }
    syscall::read:return /arg0 > 0/ { @[file[pid, self->fd]] = sum(arg0); }
    END { trunc(@, 8); }'

heading "Ask your own questions in a browser"
echo "\$ dtanalyze --explore $page $capture"
if "$programs/dtanalyze" --explore "$page" "$capture"; then
    echo "Open file://$(realpath "$page")"
fi

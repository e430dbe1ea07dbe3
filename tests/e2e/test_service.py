"""The unit's command line, without systemd. tests/ports/check_service.py runs it under systemd."""

import re
import shlex
import signal
import socket
import subprocess
import sys

import pytest

from harness.build import ROOT
from harness.process import run

UNIT = (ROOT / "packaging/dtrec.service").read_text()
MARKS = "syscall::getpgid:entry { @[arg0] = count(); }"


def unit_words(directory, options=None):
    command = re.search(r"^ExecStart=\S+ (.*)", UNIT, re.M)[1]
    for name, value in (("$DTREC_OPTIONS", options or re.search(r'DTREC_OPTIONS=(.*)"', UNIT)[1]),
                        ("${DTREC_SCRIPT}", ROOT / "samples/blackbox.d"),
                        ("${STATE_DIRECTORY}", directory)):
        command = command.replace(name, str(value))
    return shlex.split(command)


def test_the_units_command_is_accepted(dtrec, tmp_path):
    assert "tracepoint sys_enter" in dtrec(*unit_words(tmp_path), "--plan").stdout


@pytest.mark.parametrize("kind", ["path", "abstract"])
def test_it_is_ready_for_a_reload_once_it_says_so(bpf, dtrec, tmp_path, kind):
    name = f"{'@' if kind == 'abstract' else ''}{tmp_path}/notify"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(re.sub("^@", "\0", name))
        manager.settimeout(60)
        with dtrec.start("--tree", "-c", "cat", "-n", "syscall:::", "--last", "1m", "-o", "set/",
                         stdin=subprocess.PIPE, cwd=tmp_path,
                         env={"NOTIFY_SOCKET": name}) as recorder:
            assert manager.recv(100) == b"READY=1"
            recorder.signal(signal.SIGUSR1)
            recorder.wait_for("SIGUSR1 was received")
            recorder.finish(input="")


def test_every_start_is_read_from_the_one_directory(bpf, dtrec, dtanalyze, workload, tmp_path):
    """A reload's window overlaps the one that the same run writes at its end."""
    directory = tmp_path / "dtrec"
    for mark in (1, 2):
        with dtrec.start(*unit_words(directory, "--last 1h --keep 1g"), "--tree", "-c",
                         workload("marks"), "--live", "-n", "syscall::getpgid:entry "
                         '{ printf("marked\\n"); }', stdin=subprocess.PIPE) as recorder:
            recorder.popen.stdin.write(b"mark %d\n" % mark)
            recorder.popen.stdin.flush()
            recorder.wait_for("marked")
            recorder.signal(signal.SIGUSR1)
            recorder.wait_for("SIGUSR1 was received")
            recorder.finish(input="mark 7\n")
    assert len(list(directory.glob("*.dtr"))) == 4
    dtanalyze("-n", MARKS, "--partial", tmp_path / "host.dtp", directory)
    answers = [dtanalyze("-qn", MARKS, directory),
               dtanalyze("-qn", MARKS, "--merge", tmp_path / "host.dtp"),
               run(sys.executable, ROOT / "tools/dtfleet/dtfleet.py", "--dtanalyze", dtanalyze.path,
                   "--workers", 1, "-qn", MARKS, directory, timeout=120)]
    assert [answer.rows for answer in answers] == [[["1", "1"], ["2", "1"], ["7", "2"]]] * 3

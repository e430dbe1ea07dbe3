"""A traced program runs from a mount that never answers the recorder."""

import json

import pytest

from harness.guest import kernels

COUNT = "syscall::getppid:entry { @ = count(); }"


@pytest.fixture(scope="module", params=kernels.SERIES)
def guest(request, new_guest):
    with new_guest(request.param, modules=["fuse"]) as booted:
        yield booted


def record(guest, workload, program, when):
    """The program on the mount lives on while a second one, on a sound disk, makes its calls."""
    unpreempted = "chrt -fp 1 $$" if guest.unpreempted else ""  # the waiting shell too
    return guest.run(f"""
        {unpreempted}
        mkdir hung; ./hung_mount hung static_probes {when} > requests
        echo 'touch opening; (sleep 1; touch reading; echo; exec sleep 100) | hung/slow serve &
              until [ -s requests ]; do sleep 0.1; done
              sleep 1.5; ./call_chain plain; touch called; wait' > job
        dtrec --tree -Zn '{program}' -o out/c.dtr -c 'sh job' > /dev/null 2> out/notes &
        until [ -e called ]; do kill -0 $!; sleep 0.1; done
        kill $!; wait $!
        killall slow; umount -l hung""",
                     [workload(name) for name in ("hung_mount", "static_probes", "call_chain")]).out


@pytest.mark.parametrize("when", ["opening", "reading"])
def test_other_stacks_get_their_names(guest, workload, dtanalyze, dttool, when):
    """A file is read for its first stack, so the greeting, of 6 bytes, must not have one."""
    out = record(guest, workload, "syscall::getppid:entry { @[ustack()] = count(); } "
                 'syscall::write:entry /execname == "slow" && arg2 != 6/ { ustack(); }', when)
    assert "/hung/slow takes too long" in (out / "notes").read_text()
    dttool("verify", out / "c.dtr")
    assert "call_chain`inner" in dtanalyze("-q", out / "c.dtr").stdout


def test_probes_that_were_never_attached_are_reported(guest, workload, dtanalyze, dttool):
    out = record(guest, workload, "syscall::getppid:entry, pid*:libc:getppid:entry", "opening")
    shown = json.loads(dttool("info", "--json", out / "c.dtr").stdout)
    assert shown["damage"] == [] and shown["events"] > 0
    assert "never got to" in dtanalyze("-Zqn", f"pid*:::entry, {COUNT}", out / "c.dtr").stderr
    assert not dtanalyze("-qn", COUNT, out / "c.dtr").stderr

import os

import pytest

from harness import browser
from harness.build import ROOT
from harness.process import run

# As a process takes them, and as a line of text shows them.
NAMES = {b"</script>": "</script>", b"=cmd()": "=cmd()", b"a\"b'c,d": "a\"b'c,d",
         b"x\ny;z": "x\\ny;z", b"\xff\x1b[2J": "\\377\\033[2J", b"]]><b>&": "]]><b>&"}
FUNCTIONS = {"outer": b"</script><img src=x onerror=alert(1)>", "inner": b"=cmd()\"\n\xff"}

UNWOKEN = """
    sched:::off-cpu { self->asleep = curlwpsinfo->pr_state == SSLEEP; }
    sched:::wakeup { woken[args[0]->pr_lwpid] = 1; }
    sched:::on-cpu /self->asleep && !woken[tid]/ { @ = count(); }
    sched:::on-cpu { woken[tid] = 0; }"""


@pytest.fixture(scope="session")
def hostile_names():
    """The Nth of them calls getppid() N times."""
    return NAMES


@pytest.fixture(scope="session")
def hostile(record, workload, tmp_path_factory):
    """A capture in which both processes and functions have awkward names."""
    program = tmp_path_factory.mktemp("hostile") / "aliases"
    run("objcopy", "--strip-debug",
        *(f"--redefine-sym={old}={os.fsdecode(new)}" for old, new in FUNCTIONS.items()),
        workload("aliases"), program)
    return record("syscall::: {} syscall::getppid:entry { @[ustack()] = count(); }",
                  [program, *map(os.fsdecode, NAMES)])


@pytest.fixture(scope="session")
def with_every_wakeup(dtanalyze):
    """Some kernels skip about one wake-up in 10,000. This records again, twice at most, if so."""
    def make(record_once):
        for _ in range(2):
            capture = record_once()
            if not dtanalyze("-qn", UNWOKEN, capture).rows:
                return capture
        return record_once()
    return make


@pytest.fixture(scope="session")
def relay(record, with_every_wakeup, workload, tmp_path_factory):
    """A broad capture of a chain of waits, and the tids of its client, server and holder."""
    tids = tmp_path_factory.mktemp("relay") / "tids"

    def record_once():
        with open(tids, "w") as printed:
            return record(ROOT / "samples/blackbox.d", [workload("relay")], stdout=printed)
    return with_every_wakeup(record_once), *map(int, tids.read_text().split())


@pytest.fixture(scope="session")
def chromium():
    """One browser for all tests, as it is slow to start."""
    if not browser.chromium():
        pytest.skip("chromium is not on PATH, and CHROMIUM names none")
    with browser.start() as tab:
        yield tab

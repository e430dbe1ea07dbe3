"""Derived probes and facts, against the real ones.

One recording has both. A copy of it that is cut down to the sources must give the same answers.
"""

from collections import Counter

import pytest

from harness.build import ROOT

WORK = """for i in 1 2 3; do head -c 3M /dev/zero | gzip -1 | cksum & sleep 0.05; done; wait
    cat / /etc/passwd; exec 3</etc/passwd 4</etc/group; read line <&3; read line <&4
    i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done"""
SOURCES = ("syscall:::, sched:::off-cpu, sched:::on-cpu, sched:::enqueue, proc:::create, "
           "proc:::exec-success")
WHO = 'printf("%d %s %d %d %s ", tid, probename, id, cpu, execname);'
SYSINFO = "pswitch inv_swtch syscall sysfork sysexec sysread syswrite readch writech".split()


@pytest.fixture(scope="module")
def both(record, dttool, tmp_path_factory):
    real = record(f"{SOURCES}, sched:::sleep, sched:::preempt, sched:::dequeue, sysinfo:::",
                  ["sh", "-c", f"exec >/dev/null 2>&1; {WORK}"])
    cut = tmp_path_factory.mktemp("derived") / "sources.dtr"
    dttool("cut", *(f"--probe={probe}" for probe in SOURCES.split(", ")), real, "-o", cut)
    return real, cut


@pytest.mark.parametrize("program", [
    f'sched:::sleep, sched:::preempt, sched:::off-cpu {{ {WHO} printf("\\n"); }}',
    f"""sched:::dequeue {{ {WHO} printf("%d %x %d %d %s %d %x %x %d\\n", args[0]->pr_lwpid,
            args[0]->pr_addr, args[0]->pr_state, args[1]->pr_pid, args[1]->pr_fname,
            args[2]->cpu_id, arg0, arg1, arg2); }}
        sched:::on-cpu {{ {WHO} printf("\\n"); }}""",
    *(f'sysinfo:::{name} {{ {WHO} printf("%d\\n", arg0); }}' for name in SYSINFO),
], ids=["sleep", "dequeue", *SYSINFO])
def test_each_thread_fires_what_the_real_probe_does(dtanalyze, both, program):
    real, derived = (dtanalyze("--strict", "--explain", "-qn", program, each) for each in both)
    assert "derived: " in derived.stderr and "derived" not in real.stderr
    assert real.rows and (sorted(derived.rows, key=lambda row: row[0])
                          == sorted(real.rows, key=lambda row: row[0]))


def test_a_wildcard_derives_only_if_it_matches_nothing_recorded(dtanalyze, both):
    def names(description):
        result = dtanalyze("-qn", f"{description} {{ @[probename] = count(); }}", both[1])
        assert "may undercount" in result.stderr
        return {row[0] for row in result.rows}
    assert names("sched:::") == {"enqueue", "off-cpu", "on-cpu"}
    assert names("sysinfo:::") == set(SYSINFO)


def test_under_z_nothing_is_derived(dtanalyze, both):
    result = dtanalyze("-Zqn", "sched:::sleep { @ = count(); }", both[1])
    assert result.rows == [] and "no recorded probe matches" in result.stderr


def test_narrowing_and_fleets_see_derived_events(dtanalyze, both):
    program = ["-qn", "sysinfo:::readch { n += arg0; @[execname] = max(n); }"]
    real, derived = (dtanalyze("--process", "gzip", *program, each).rows for each in both)
    assert derived == real and real[0][0] == "gzip" and int(real[0][1]) >= 9 << 20
    twice = dtanalyze("--process", "gzip", *program, *both).rows
    assert twice == [["gzip", str(2 * int(real[0][1]))]]


@pytest.mark.parametrize("sources, question", [
    ("syscall::read:return", "sysinfo:::readch"),
    ("syscall:::return /arg0 > 100/", "sysinfo:::readch"),
    ("sched:::off-cpu /cpu == 0/", "sched:::sleep"),
    ("sched:::off-cpu, syscall:::", "syscall:::entry { @ = max(vtimestamp); }"),
])
def test_nothing_is_derived_from_a_part_of_the_events(record, dtanalyze, sources, question):
    result = dtanalyze("-n", question, record(sources, "true"), status=1)
    assert result.stdout == "" and "dtrec" in result.stderr


def test_vtimestamp_advances_as_the_recorded_one(record, dtanalyze):
    """The script's own sum over switches stands for the derived value in a capture with both."""
    used = """syscall:::entry /!self->start/ { self->start = vtimestamp; }
        syscall:::entry { @[tid] = max(vtimestamp - self->start); }"""
    summed = """sched:::on-cpu { self->since = timestamp; }
        sched:::off-cpu /self->since/ { self->total += timestamp - self->since; self->since = 0; }
        syscall:::entry /!self->since/ { self->since = timestamp; }
        syscall:::entry { this->now = 1 + self->total + timestamp - self->since; }
        syscall:::entry /!self->start/ { self->start = this->now; }
        syscall:::entry { @[tid] = max(this->now - self->start); }"""
    probes = "syscall:::entry, sched:::on-cpu, sched:::off-cpu"
    command = ["sh", "-c", f"exec >/dev/null 2>&1; {WORK}"]

    def times(program, capture):
        return {tid: int(ns) for tid, ns in dtanalyze("--strict", "-qn", program, capture).rows}
    without = record(probes, command)
    assert times(used, without) == times(summed, without)
    assert "derived: vtimestamp" in dtanalyze("--explain", "-n", used, without).stderr
    real = record(probes, command, "--with", "vtimestamp")
    assert sum(times(summed, real).values()) == pytest.approx(sum(times(used, real).values()),
                                                              rel=0.1)


@pytest.fixture(scope="module")
def rotated(bpf, dtrec, tmp_path_factory):
    """Both kinds of earlier event lie in another file, whose ids mean nothing in the later one."""
    folder = tmp_path_factory.mktemp("rotated")
    command = "sh -c 'sleep 2.2 | cat; cat /etc/passwd / >/dev/null 2>&1'"
    real = """syscall::read:entry, syscall::close:entry { self->fd = arg0 + 1; }
        syscall::read:return, syscall::close:return /self->fd/ { trace(fds[self->fd - 1].fi_name); }
        syscall::read:, sched:::off-cpu {} sched:::on-cpu { stack(); ustack(); }"""
    sources = """#pragma D option allfds
        syscall::read:, syscall::close:, sched:::on-cpu {} sched:::off-cpu { stack(); ustack(); }"""
    for name, program in (("real", real), ("sources", sources)):
        dtrec("--tree", "-n", program, "--rotate", "1s", "-c", command, "-o", folder / name)
        assert len(list((folder / name).glob("*.dtr"))) > 1
    return folder / "real", folder / "sources"


def test_files_at_a_return_are_those_of_the_entry(dtanalyze, rotated):
    program = """syscall::read:entry { self->fd = arg0 + 1; }
        syscall::read:return /self->fd && execname == "cat"/ {
            @[fds[self->fd - 1].fi_fs == "pipefs" ? "pipe" : fds[self->fd - 1].fi_pathname,
              fds[self->fd - 1].fi_oflags, arg0] = count(); }"""
    real, derived = (dtanalyze("--strict", "--explain", "-qn", program, each) for each in rotated)
    assert "derived: fds[]" in derived.stderr and "derived" not in real.stderr
    assert derived.rows == real.rows and {"pipe", "/etc/passwd"} <= {row[0] for row in real.rows}


@pytest.mark.parametrize("call, member", [("close", "fi_name"), ("read", "fi_offset")])
def test_what_a_call_changes_is_not_derived(dtanalyze, rotated, call, member):
    program = f"""syscall::{call}:entry {{ self->fd = arg0; }}
        syscall::{call}:return {{ trace(fds[self->fd].{member}); }}"""
    assert "has no fds[]" in dtanalyze("-n", program, rotated[1], status=1).stderr


@pytest.mark.parametrize("stack", ["stack()", "ustack()", "ustack(1)", "trace(ustackdepth)"])
def test_stacks_at_on_cpu_are_those_of_the_sleep(dtanalyze, rotated, stack):
    program = f"""sched:::off-cpu {{ self->left = timestamp; }}
        sched:::on-cpu /self->left && timestamp - self->left > 2000000000 &&
            execname == "sleep"/ {{ {stack}; }}"""
    real, derived = (dtanalyze("--explain", "-qn", program, each) for each in rotated)
    assert "derived: stacks" in derived.stderr
    assert derived.rows == real.rows and real.rows


def test_a_stack_at_on_cpu_keeps_its_interpreted_frames(record, dtanalyze, slow_interpreters):
    capture = record("sched:::on-cpu {} sched:::off-cpu { jstack(); }",
                     ["/usr/bin/python3", "-c", "import time\ndef nap(): time.sleep(0.05)\nnap()"])
    keys = "@[jstack(), jstack(3), ustack(2)] = min(1);"
    left = dtanalyze("-qn", f"sched:::off-cpu /curlwpsinfo->pr_state == SSLEEP/ {{ {keys} }}",
                     capture)
    back = dtanalyze("-qn", f"""sched:::off-cpu {{ self->slept = curlwpsinfo->pr_state == SSLEEP; }}
        sched:::on-cpu /self->slept/ {{ {keys} }}""", capture)
    assert "nap" in back.stdout and back.stdout == left.stdout


def test_a_profile_at_another_rate_is_an_estimate(record, dtanalyze):
    spin = ["sh", "-c", "i=0; while [ $i -lt 200000 ]; do i=$((i+1)); done"]
    capture = record("profile-499, profile-97", spin)
    program = "profile-%s { @[cpu] = count(); }"
    samples = dtanalyze("--strict", "-qn", program % 499, capture).rows
    for rate, hertz in (("4990", 4990), ("100hz", 100), ("5ms", 200)):
        result = dtanalyze("--strict", "-qn", program % rate, capture, status=3)
        assert "estimated from profile-499" in result.stderr
        counts = Counter({cpu: int(count) for cpu, count in result.rows})
        for cpu, count in samples:
            assert abs(counts[cpu] - int(count) * hertz / 499) <= 1
    assert samples


def test_a_loss_among_the_sources_is_a_warning(record, dtanalyze):
    """The command stops the recorder, its parent, for longer than the ring can hold."""
    flood = "kill -STOP $PPID; dd if=/dev/zero of=/dev/null bs=1 count=50000; kill -CONT $PPID"
    capture = record("syscall:::return", ["sh", "-c", flood], "-x", "bufsize=256k")
    result = dtanalyze("--strict", "-qn", "sysinfo:::readch { @ = count(); }", capture, status=3)
    assert "events lost" in result.stderr


@pytest.mark.parametrize("name, derived, recorded", [
    ("arm64", "sysinfo:::readch { @ = sum(arg0); }",
     "syscall::read:return, syscall::pread64:return /arg0 > 0/ { @ = sum(arg0); }"),
    ("files", "sysinfo:::pswitch { @ = count(); }", "sched:::off-cpu { @ = count(); }"),
    ("profile", "profile-970 { @ = count(); }", "profile-97 { @ = sum(10); }"),
])
def test_captures_of_the_first_release(dtanalyze, name, derived, recorded):
    capture = ROOT / f"tests/format/golden/{name}.dtr"
    [answer] = dtanalyze("-qn", derived, capture).rows
    assert [answer] == dtanalyze("-qn", recorded, capture).rows

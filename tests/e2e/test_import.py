"""dttool import gives what perf itself reads from the same file."""

import os
import random
import re
import shutil
import struct
import time
from collections import Counter
from pathlib import Path

import pytest

from format.plain_reader import Capture
from harness.process import command_line, run
from harness.stacks import INCOMPLETE, compile_workload, functions, parse

pytestmark = pytest.mark.skipif(not shutil.which("perf") or os.geteuid() != 0,
                                reason="needs perf and root")
CLOCK = ["-e", "cpu-clock", "-F", "4999"]
TRACEPOINTS = ["-e", "syscalls:sys_enter_dup,syscalls:sys_exit_dup,sched:sched_process_exec",
               "-e", "raw_syscalls:sys_enter"]


@pytest.fixture(scope="module")
def perf_record(tmp_path_factory):
    """Its mount of tracefs stays private, and its cache of binaries stays out of the real home."""
    def record(options, command, piped=False):
        home = tmp_path_factory.mktemp("perf")
        words = ["perf", "record", "-q", "-N", "--no-bpf-event", *options, "-o",
                 "-" if piped else "perf.data", "--", *command]
        run("unshare", "-m", "sh", "-c", "mount -t tracefs none /sys/kernel/tracing; "
            + command_line(words) + (" >perf.data" if piped else ""), cwd=home,
            env={"HOME": str(home)})
        return home / "perf.data"
    return record


@pytest.fixture
def imported(dttool, tmp_path):
    def convert(data, *options):
        dttool("import", data, "-o", tmp_path / "c.dtr", "--force", *options)
        return tmp_path / "c.dtr"
    return convert


@pytest.fixture(scope="module")
def profile(perf_record, workload):
    return perf_record([*CLOCK, "-g"], [workload("two_loops")])


@pytest.fixture(scope="module")
def traced(perf_record, workload):
    return perf_record(TRACEPOINTS, [workload("known_calls"), 2, 2, 500])


def report(data, keys):
    text = run("perf", "report", "-i", data, "--stdio", "-q", "--no-children", "-g", "none",
               "-F", f"sample,{keys}", "-s", keys, "-t", "|").stdout
    counts = Counter()
    for line in filter(str.strip, text.splitlines()):
        count, *key = (word.strip() for word in line.split("|"))
        counts[tuple(key)] += int(count)
    return counts


def counts_of(result):
    return Counter({tuple(row[:-1]): int(row[-1]) for row in result.rows})


@pytest.mark.parametrize("options, piped", [([], False), (["-g", "--sample-cpu"], False),
                                            (["-g", "-z", "-m", "16"], False), (["-g"], True),
                                            (["--call-graph", "dwarf,512"], False)],
                         ids=["plain", "chains", "compressed", "piped", "dwarf"])
def test_counts_are_those_of_perf_report(perf_record, workload, imported, dtanalyze, options,
                                         piped):
    data = perf_record(CLOCK + options, [workload("two_loops")], piped)
    capture = imported(data)
    assert counts_of(dtanalyze("-q", capture)) == report(data, "comm")

    ours = counts_of(dtanalyze("-qn", "profile-4999 /arg1/ { @[execname, ufunc(arg1)] = count(); }",
                               capture))
    theirs = report(data, "comm,sym")
    for name, function in (("two_loops", "long_loop"), ("child", "short_loop")):
        assert ours[name, f"two_loops`{function}"] == theirs[name, f"[.] {function}"] > 20


def test_chains_are_those_of_perf_script(profile, imported, dtanalyze):
    samples = run("perf", "script", "-i", profile, "-F", "ip,sym").stdout.strip().split("\n\n")
    chains = [[line.split()[1] for line in sample.splitlines() if line.strip()]
              for sample in samples]
    capture = imported(profile)
    assert dtanalyze("-qn", "profile::: { @ = sum(stackdepth + ustackdepth); }",
                     capture).rows == [[str(sum(map(len, chains)))]]
    text = dtanalyze("-qn", "profile::: { stack(100); ustack(100); }", capture).stdout
    for function in ("main", "short_loop", "do_syscall_64"):
        assert text.count(f"`{function}+") == sum(chain.count(function) for chain in chains) > 0


@pytest.mark.parametrize("flags", ["-m64", "-m32"])
def test_copies_of_stacks_are_unwound(perf_record, imported, dtanalyze, tmp_path, flags):
    program = compile_workload("two_loops", tmp_path / "app", flags)
    capture = imported(perf_record(["-e", "cpu-clock", "-F", "499", "--call-graph", "dwarf"],
                                   [program]))
    stacks = parse(dtanalyze("-qn", "profile::: { @[ustack(100)] = count(); }", capture).stdout)
    own = [stack for stack in stacks if stack and stack[0].startswith("app`")]
    assert all(INCOMPLETE not in stack for stack in own)
    assert {functions(stack, "app")[-1] for stack in own} == {"long_loop", "_start"}


def test_several_events_in_one_file(perf_record, workload, imported, dtanalyze):
    data = perf_record(["-e", "cpu-clock/period=1000000/,page-faults/period=1/", "-d"],
                       [workload("two_loops")])
    events = Counter(row[0].split("/")[0] for row in
                     run("perf", "script", "-i", data, "-F", "event").rows)
    result = dtanalyze("-qn", "profile:::, perf::: { @[probename] = count(); }", imported(data))
    assert counts_of(result) == {("profile-1000000ns",): events["cpu-clock"],
                                 ("page-faults",): events["page-faults"]}


@pytest.mark.parametrize("mode, kept, left_out", [("u", "arg1", "arg0"), ("k", "arg0", "arg1")])
def test_samples_of_one_mode_are_said_to_be_so(perf_record, workload, imported, dtanalyze, mode,
                                               kept, left_out):
    capture = imported(perf_record(["-e", f"cpu-clock:{mode}"], [workload("two_loops")]))
    result = dtanalyze("--strict", "-qn", f"profile::: /{left_out}/ {{ @ = count(); }}", capture,
                       status=3)
    assert f"{kept} != 0" in result.stderr and not result.rows
    assert "!= 0" not in dtanalyze("-qn", f"profile::: /{kept}/ {{ @ = count(); }}", capture).stderr


@pytest.mark.parametrize("options", [["-F", "100"], ["-c", "10", "--no-period"], ["-c", "10"]])
def test_a_sampled_tracepoint_is_said_to_undercount(perf_record, workload, imported, dtanalyze,
                                                    options):
    data = perf_record(["-e", "syscalls:sys_exit_dup", *options],
                       [workload("known_calls"), 2, 2, 500])
    result = dtanalyze("-qn", "perf::: { @ = count(); }", imported(data))
    assert (int(result.stdout) < 200) == ("rand() %" in result.stderr)


def test_an_event_that_was_only_counted_is_no_probe(perf_record, workload, imported, dtanalyze):
    capture = imported(perf_record(["-e", "{cpu-clock,page-faults}:S"], [workload("two_loops")]))
    assert "does not match" in dtanalyze("-n", "perf:::page-faults", capture, status=1).stderr
    assert int(dtanalyze("-qn", "profile::: { @ = count(); }", capture).stdout) > 0


def test_tracepoints_have_their_fields(traced, imported, dtanalyze, workload):
    capture = imported(traced)
    assert dtanalyze("-qn", "perf:syscalls::sys_exit_dup { @[args[1]] = count(); }",
                     capture).rows == [["-9", "200"]]
    assert dtanalyze("-qn", "perf:::sched_process_exec { trace(args[0]); }",
                     capture).rows == [[str(workload("known_calls"))]]
    assert "filename" in dtanalyze("-lvn", "sched_process_exec", capture).stdout
    total = dtanalyze("-qn", "perf::: { @ = count(); }", capture).rows
    assert total == [[str(report(traced, "comm").total())]]


def test_threads_and_times_are_those_of_perf_script(traced, imported, dtanalyze):
    theirs = run("perf", "script", "-i", traced, "--ns", "-F", "pid,tid,cpu,time").rows
    ours = dtanalyze("-qn", r'perf::: { printf("%d/%d [%03d] %d.%09d:\n", pid, tid, cpu, '
                     "timestamp / 1000000000, timestamp % 1000000000); }", imported(traced)).rows
    assert sorted(ours) == sorted(theirs)


def test_names_come_only_from_the_recorded_build(perf_record, workload, dttool, dtanalyze, imported,
                                                 tmp_path):
    program = tmp_path / "app"
    shutil.copy(workload("two_loops"), program)
    data = perf_record(CLOCK, [program])
    kept = tmp_path / "root" / program.relative_to("/")
    kept.parent.mkdir(parents=True)
    program.rename(kept)
    shutil.copy(workload("known_calls"), program)
    query = "profile::: /arg1/ { @[ufunc(arg1)] = count(); }"
    said = dttool("import", data, "-o", tmp_path / "bare.dtr").stderr
    assert re.search(f"no function names for .*{program}", said)
    assert "app`0x" in dtanalyze("-qn", query, tmp_path / "bare.dtr").stdout
    capture = imported(data, "--root", tmp_path / "root")
    kept.unlink()
    assert dtanalyze("-qn", query, capture).rows[-1][0] == "app`long_loop"


def made_up(*records):
    """What `perf record -o -` writes for a clock event, and then these records."""
    event = struct.pack("<IIQQQQQ16x", 1, 64, 0, 1000, 0b111, 0, 0)
    return as_stream((64, event), *records)


def as_stream(*records):
    return b"PERFILE2" + struct.pack("<Q", 16) + b"".join(
        struct.pack("<IHH", kind, 2, 8 + len(body)) + body for kind, body in records)


def sample(moment, pid=7):
    return 9, struct.pack("<QIIQ", 0x1000, pid, pid, moment)


def fork(pid, parent):
    return 7, struct.pack("<IIIIQ", pid, parent, pid, parent, 1)


@pytest.mark.parametrize("expression, lacked", [
    ("uid", "user ids"), ("gid", "group ids"), ("curpsinfo->pr_euid", "user ids"),
    ("curpsinfo->pr_egid", "group ids"), ("curpsinfo->pr_pgid", "process groups"),
    ("curpsinfo->pr_sid", "session ids"), ("curpsinfo->pr_dmodel", "data models"),
    ("curpsinfo->pr_psargs", "command lines"), ("curlwpsinfo->pr_addr", "addresses of threads"),
    ("cwd", "working directories"), ("root", "root directories"), ("zonename", "cgroups"),
    ("errno", "errno"), ("cpu", "CPU numbers"), ("curcpu->cpu_id", "CPU numbers"),
    ("walltimestamp", "wall-clock times"), ("hostname", "host name")])
def test_what_perf_did_not_record_is_an_error(dttool, dtanalyze, tmp_path, expression, lacked):
    dttool("import", "-", "-o", tmp_path / "c.dtr", input=made_up(sample(5)))
    result = dtanalyze("-qn", f"BEGIN {{ trace(1); }} profile::: {{ @[{expression}] = count(); }}",
                       tmp_path / "c.dtr", status=1)
    assert f"this capture has no {lacked}" in result.stderr and not result.stdout


def test_the_second_reader_sees_what_is_lacked(dttool, tmp_path):
    dttool("import", "-", "-o", tmp_path / "c.dtr", input=made_up(sample(5)))
    assert Capture(tmp_path / "c.dtr").info["lacks"] == 1 | 2 | 4 | 8


def test_no_output_makes_up_a_cpu_or_a_date(profile, imported, dtanalyze):
    capture = imported(profile)
    assert "CPU column means nothing" in dtanalyze("-n", "profile:::", capture).stderr
    assert '"cpu"' not in dtanalyze("-qn", "profile:::", "--format=json", capture).stdout
    rows = dtanalyze("-qn", "profile:::", "--format=csv", capture).stdout.splitlines()
    assert [row.split(",")[1] for row in rows[:2]] == ["cpu", ""]
    assert "no wall-clock" in dtanalyze("--from", "12:00:00", capture, status=1).stderr
    summary = dtanalyze("--summary", capture).stdout
    assert "guessed from the file's date" in summary and "the whole system" not in summary


def test_cpus_and_the_wall_clock_are_there_if_perf_took_them(perf_record, workload, imported,
                                                             dtanalyze):
    began = time.time()
    data = perf_record([*CLOCK, "--sample-cpu", "-k", "monotonic"], [workload("two_loops")])
    os.utime(data, (0, 0))
    capture = imported(data)
    by_cpu = counts_of(dtanalyze("-qn", "profile::: { @[cpu] = count(); }", capture))
    assert by_cpu == {(str(int(cpu)),): count for (cpu,), count in report(data, "cpu").items()}
    first = dtanalyze("-qn", "profile::: { @ = min(walltimestamp); }", capture)
    assert began < int(first.stdout) / 1e9 < time.time() and "wall" not in first.stderr


def test_a_parent_that_perf_did_not_see_is_not_taken(dttool, dtanalyze, tmp_path):
    data = made_up(fork(6, 5), fork(7, 6), fork(8, 1), sample(5, 5), sample(6), sample(7, 8))
    dttool("import", "-", "-o", tmp_path / "c.dtr", input=data)

    def ask(key):
        return dtanalyze("--strict", "-qn", f"profile::: {{ @[pid, {key}] = count(); }}",
                         tmp_path / "c.dtr", status=None)
    assert ask("ppid").rows == [["7", "6", "1"], ["8", "1", "1"]]
    assert "1 firing skipped: ppid was not recorded" in ask("ppid").stderr
    assert ask("progenyof(5)").rows == [["5", "1", "1"], ["7", "1", "1"], ["8", "0", "1"]]
    assert ask("progenyof(5)").status == 0
    assert ask("progenyof(4)").rows == [["8", "0", "1"]] and ask("progenyof(4)").status == 3


def test_order_among_recordings_needs_the_wall_clock(dttool, dtanalyze, tmp_path):
    for moment in 5, 6:
        dttool("import", "-", "-o", tmp_path / f"{moment}.dtr", input=made_up(sample(moment)))
    assert dtanalyze("--strict", "-qn", "profile::: { @ = count(); }", tmp_path).rows == [["2"]]
    result = dtanalyze("--strict", "-qn", "profile::: { trace(pid); }", tmp_path, status=3)
    assert "its place in time is a guess" in result.stderr


def test_an_import_that_does_not_list_its_lacks(dtanalyze):
    """It holds made_up(sample(5))."""
    capture = Path(__file__).with_name("imported-0.1.0.dtr")
    assert dtanalyze("-q", capture).rows == [[":7", "1"]]
    assert "no user ids" in dtanalyze("-n", "profile::: /uid/ {}", capture, status=1).stderr
    assert "ppid was not recorded" in dtanalyze("-n", "profile::: /ppid/ {}", capture).stderr
    warnings = dtanalyze("-qn", "profile::: { @[cpu] = max(walltimestamp); }", capture).stderr
    assert "cpu is always 0" in warnings and "walltimestamp is a guess" in warnings


def test_a_profile_takes_in_every_kind_of_core(dttool, dtanalyze, tmp_path):
    by_frequency, with_ids = 1 << 10, 1 << 16 | 0b111
    events = [(64, struct.pack("<IIQQQQQ16xQ", 0, 64, kind << 32, 99, with_ids, 0, by_frequency,
                               kind)) for kind in (4, 10)]
    samples = [(9, struct.pack("<Q", kind) + sample(kind)[1]) for kind in (4, 10)]
    dttool("import", "-", "-o", tmp_path / "c.dtr", input=as_stream(*events, *samples))
    assert dtanalyze("-qn", "profile-99 { @ = count(); }", tmp_path / "c.dtr").rows == [["2"]]


def test_lost_records_make_an_answer_incomplete(dttool, dtanalyze, tmp_path):
    data = made_up(sample(5), (2, struct.pack("<QQ", 0, 42)), sample(9))
    dttool("import", "-", "-o", tmp_path / "c.dtr", input=data)
    assert "42 events lost" in dtanalyze("--strict", tmp_path / "c.dtr", status=3).stderr


def test_deferred_chains_are_joined_to_their_samples(dttool, dtanalyze, tmp_path):
    def deferring(moment, pid, cookie):
        return 9, struct.pack("<QIIQQqQqQ", 1, pid, pid, moment, 4, -128, 0x50, -640, cookie)

    def chain(moment, pid, cookie, address):
        return 22, struct.pack("<QQQIIQ", cookie, 1, address, pid, pid, moment)

    event = struct.pack("<IIQQQQQ16x", 1, 64, 0, 1000, 0b100111, 0, 1 << 18)
    mark = 68, b""
    data = as_stream((64, event), deferring(5, 7, 1), deferring(6, 7, 1), deferring(7, 8, 2),
                     deferring(8, 9, 3), mark, chain(9, 8, 2, 0xb000), mark, mark, mark,
                     chain(99, 7, 1, 0xa000))
    notes = dttool("import", "-", "-o", tmp_path / "c.dtr", input=data).stderr
    assert "1 samples have no user stack" in notes
    result = dtanalyze("-qn", "profile::: { trace(pid); ustack(); }", tmp_path / "c.dtr")
    assert result.stdout.split() == ["7", "0xa000", "7", "0xa000", "8", "0xb000"]
    assert "skipped" in result.stderr


def test_ticks_run_through_a_quiet_hour(dttool, dtanalyze, tmp_path):
    dttool("import", "-", "-o", tmp_path / "c.dtr", input=made_up(sample(3601 * 10**9), sample(9)))
    assert dtanalyze("-qn", "tick-1m, profile-1000ns { @ = count(); }",
                     tmp_path / "c.dtr").rows == [["62"]]


@pytest.mark.parametrize("data, cause", [
    (b"hello, this is some text", "not a perf.data"), (b"2ELIFREP" + bytes(99), "big-endian"),
    (made_up(), "no samples"), (made_up(sample(1), sample(2**62)), "31 days"),
    (made_up((81, b"not zstd")), "compressed records are damaged")], ids=range(5))
def test_what_cannot_be_imported_leaves_no_file(dttool, tmp_path, data, cause):
    assert cause in dttool("import", "-", "-o", tmp_path / "c.dtr", input=data, status=1).stderr
    assert not list(tmp_path.iterdir())


def test_a_file_cut_short_gives_what_is_whole(profile, dttool, dtanalyze, tmp_path):
    whole = profile.read_bytes()
    start, size = struct.unpack_from("<QQ", whole, 40)
    (tmp_path / "half").write_bytes(whole[:start + size // 2])
    assert "cut short" in dttool("import", tmp_path / "half", "-o", tmp_path / "c.dtr").stderr
    kept = counts_of(dtanalyze("-q", "--strict", tmp_path / "c.dtr", status=3)).total()
    assert 0 < kept < report(profile, "comm").total()


def test_damage_gives_an_error_or_a_sound_capture(profile, traced, dttool, tmp_path):
    generator = random.Random(1)
    for _ in range(int(os.environ.get("DT_MUTATIONS", 24))):
        data = bytearray(generator.choice([profile, traced]).read_bytes())
        for _ in range(generator.choice([3, 30, 300])):
            reach = generator.choice([2000, 20000, len(data)]) % (len(data) + 1)
            place = generator.randrange(max(reach, 1))
            data[generator.choice([place, -place])] = generator.choice([0, 1, 255, place % 256])
        (tmp_path / "bad").write_bytes(data)
        result = dttool("import", tmp_path / "bad", "-o", tmp_path / "c.dtr", "--force",
                        status=None)
        assert result.status in (0, 1)
        if result.status == 0:
            assert dttool("verify", tmp_path / "c.dtr", status=None).status in (0, 3)

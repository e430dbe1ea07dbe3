"""The kernel's filter never changes an answer. DT_SEEDS=FIRST:COUNT tries other programs."""

import os
import re

import pytest

from harness.process import command_line
from harness.random_programs import EVERY_PROBE, Generator

FIRST, COUNT = map(int, os.environ.get("DT_SEEDS", "0:12").split(":"))
SEEDS = range(FIRST, FIRST + COUNT)
THREE_WRITES = ["/usr/bin/python3", "-Sc", "import os; text = b'abc'; "
                "out = os.open('/dev/null', os.O_WRONLY); "
                "[os.write(out, memoryview(text)[:n]) for n in (1, 2, 3)]; os.pwrite(out, text, 0)"]
COUNT_ALL = EVERY_PROBE + " { @[probefunc, probename] = count(); }"


@pytest.fixture(scope="module")
def calls(workload):
    return [workload("scripted_calls")]


@pytest.fixture(scope="module")
def unfiltered(record, calls):
    return record(EVERY_PROBE + " /pid == 0/ {}", calls, "-x", "nofilter")


def answer(result):
    """The output and the faults, without the probes' numbers."""
    faults = re.findall(r"error in (dt_clause_\d+) for probe ID \d+ (.*) at ", result.stderr)
    return result.stdout, faults


def events(dtanalyze, capture):
    return sum(int(row[2]) for row in dtanalyze("-Zqn", COUNT_ALL, capture).rows)


def test_nofilter_keeps_every_event(dtanalyze, unfiltered):
    assert events(dtanalyze, unfiltered) == 2 * 600


@pytest.mark.parametrize("seed", SEEDS)
def test_results_are_equal_with_and_without_the_filter(record, dtanalyze, calls, unfiltered, seed):
    program = Generator(seed).program()
    replayed = dtanalyze("--strict", "-q", record(program, calls))
    assert answer(replayed) == answer(dtanalyze("-qn", program, unfiltered)), program


@pytest.mark.parametrize("seed", SEEDS[:COUNT // 2])
def test_a_stateless_filter_keeps_exactly_what_passes(record, dtanalyze, calls, unfiltered, seed):
    program = Generator(seed).stateless_program()
    kept = dtanalyze("-qn", COUNT_ALL, record(program, calls, "-x", "execname=thread"))
    assert kept.rows == dtanalyze("-qn", program, unfiltered).rows, program


@pytest.mark.parametrize("seed", SEEDS[:COUNT // 4])
def test_another_program_is_answered_rightly_or_warned(record, dtanalyze, calls, unfiltered, seed):
    program = Generator(seed).program()
    capture = record(program, calls)
    lines = program.splitlines(keepends=True)
    for left_out in range(2, len(lines)):
        other = "".join(lines[:left_out] + lines[left_out + 1:])
        other = other.replace("self->c", "self->d").replace("uint8_t c", "uint8_t d")
        replayed = dtanalyze("--strict", "-qn", other, capture, status=None)
        assert replayed.status in (0, 3), replayed.stderr
        if replayed.status == 0:
            assert answer(replayed) == answer(dtanalyze("-qn", other, unfiltered)), other


def test_a_latency_script_keeps_only_the_returns_of_its_entries(record, dtanalyze, calls):
    capture = record("""
        syscall::pread64:entry /execname == "ab" && arg0 == -3/ { self->t = timestamp; }
        syscall::pread64:return /self->t/ { @ = quantize(timestamp - self->t); self->t = 0; }""",
                     calls)
    entries, returns = dtanalyze("-Zqn", COUNT_ALL, capture).rows
    assert 0 < int(entries[2]) == int(returns[2]) < 30


def test_a_clause_that_prints_null_leaves_its_variables_set(record, dtanalyze):
    """Only the first write sets them, and every return then finds them, and the memory."""
    capture = record("""
        self string unset;
        syscall::write:entry /arg2 == 1/ { self->t = 1; self->p = arg1; }
        syscall::write:return /self->p/ { this->text = copyinstr(self->p, 1); @[1] = count(); }
        syscall::write:return /self->t/ { @[2] = count(); }
        syscall::write:return { printf("%s", self->unset); self->t = self->p = 0; }
        syscall::pwrite64:return /self->t/ { @[3] = count(); }""", THREE_WRITES)
    replayed = dtanalyze("--strict", "-q", capture)
    assert replayed.rows == [["3", "1"], ["1", "3"], ["2", "3"]]
    assert len(answer(replayed)[1]) == 3


def test_a_test_that_is_repeated_after_a_write_to_a_copy_may_differ(record, dtanalyze):
    capture = record("""
        syscall::write:entry /arg2 == 1/ {
            this->x = 1; this->p = (char *)copyin(arg1, 1);
            if (*this->p == 'z') this->x = 0;
            *this->p = 'z';
            if (*this->p == 'z') self->t = this->x;
        }
        syscall::write:return /self->t/ { @ = count(); }""", THREE_WRITES)
    assert dtanalyze("--strict", "-q", capture).rows == [["3"]]


def test_a_fault_is_not_blamed_where_an_option_defeats_the_proof(record, dtanalyze):
    capture = record('syscall::exit_group:entry /execname == "true"/ { trace(1 / arg0); }', "true")
    assert "divide-by-zero" in dtanalyze("--strict", "-x", "strsize=8", capture).stderr


def test_an_unreadable_stack_leaves_the_variables_set(bpf, release, dtanalyze, workload, tmp_path):
    program = """syscall::write:entry /arg2 == 1/ { self->t = 1; }
        syscall::write:return /self->t/ { @ = count(); stack(); self->t = 0; }"""
    release("dtrec")("--tree", "-n", program, "-c", command_line(THREE_WRITES),
                     "-o", tmp_path / "c.dtr", env={"LD_PRELOAD": str(workload("no_kernel_stack"))})
    replayed = dtanalyze("--strict", "-q", tmp_path / "c.dtr")
    assert replayed.rows == [["3"]]
    assert replayed.stderr.count("bad stack") == 3


@pytest.mark.parametrize("seed", SEEDS[:COUNT // 2])
def test_results_are_equal_where_strings_may_be_null(record, dtanalyze, calls, unfiltered, seed):
    program = Generator(seed).string_program()
    replayed = dtanalyze("--strict", "-q", record(program, calls))
    assert answer(replayed) == answer(dtanalyze("-qn", program, unfiltered)), program


@pytest.mark.parametrize("limit, has_rows", [(1, True), (3600 * 10**9, False)])
def test_thresholds_give_equal_results_with_and_without_the_filter(record, dtanalyze, calls, limit,
                                                                   has_rows):
    starts = ["self->t", "by_tid[tid]", "by_both[pid, tid]", "by_task[curthread]"]
    tests = [f"self->t && timestamp >= self->t + {limit}",
             "self->t && self->t + limit <= timestamp",
             *(f"{start} && timestamp - {start} >= limit" for start in starts)]
    program = f"BEGIN {{ limit = {limit}; }}\n" + "".join(
        f"syscall::pread64:entry /arg0 == -3/ {{ {start} = timestamp; }}\n" for start in starts)
    # Each test guards memory of its own, from the workload's texts.
    program += "".join(
        f"syscall::pread64:return /{test}/ {{ @[{n}, *(char *)copyin(0x10000000 + {64 * n}, 1)] = "
        "count(); }\n" for n, test in enumerate(tests))
    program += "".join(f"syscall::pread64:return {{ {start} = 0; }}\n" for start in starts)
    filtered, whole = (dtanalyze("--strict", "-q", record(program, calls, *flags))
                       for flags in ([], ["-x", "nofilter"]))
    assert answer(filtered) == answer(whole)
    assert len(filtered.rows) == has_rows * len(tests)


def test_the_filter_reads_the_flags_of_a_probes_file(record, dtanalyze, tmp_path):
    capture = record("fsinfo:::write /args[0]->fi_oflags & O_APPEND/ { @ = count(); }",
                     f"sh -c 'cd {tmp_path}; echo >plain; echo >>appended'")
    assert dtanalyze("-qn", "fsinfo:::write { @[args[0]->fi_name] = count(); }",
                     capture).rows == [["appended", "1"]]


def test_marks_and_facts_belong_to_the_thread_that_comes_on_a_cpu(record, dtanalyze):
    capture = record("""
        sched:::off-cpu /execname == "sleep" && curlwpsinfo->pr_state == SSLEEP/ {
            self->t = timestamp; }
        sched:::on-cpu /self->t/ { @ = max(timestamp - self->t); self->t = 0; }""",
                     "sh -c 'sleep 0.1; true'")
    assert int(dtanalyze("--strict", "-q", capture).rows[0][0]) > 90e6
    kept = dtanalyze("-qn", "sched:::off-cpu, sched:::on-cpu { @[execname, probename] = count(); }",
                     capture).rows
    assert [row[:2] for row in kept] == [["sleep", "off-cpu"], ["sleep", "on-cpu"]]
    assert kept[0][2] == kept[1][2]


def test_speculations_and_exit(record, dtanalyze, calls, unfiltered):
    program = r"""
        syscall::pread64:entry /execname == "ab"/ { self->spec = speculation(); }
        syscall::pread64:entry /self->spec/ { speculate(self->spec); printf("%d\n", arg2); }
        syscall::pread64:return /self->spec && errno == 9/ { commit(self->spec); self->spec = 0; }
        syscall::pread64:return /self->spec/ { discard(self->spec); self->spec = 0; }
        syscall::fallocate:entry /tid == pid && pid != $target/ { printf("child\n"); exit(0); }"""
    replayed = dtanalyze("--strict", "-q", record(program, calls))
    assert len(replayed.rows) > 2 and replayed.rows[-1] == ["child"]
    assert replayed.stdout == dtanalyze("-qn", program, unfiltered).stdout


def test_more_variables_than_marks(record, dtanalyze, calls, unfiltered):
    program = "".join(
        f"syscall::pread64:entry /(uint8_t)arg2 == {n} || arg3 == {n}/ {{ self->v{n} = 1; }}\n"
        f"syscall::{'pread64' if n < 64 else 'pwrite64'}:return /self->v{n}/ "
        f"{{ @[{n}] = count(); self->v{n} = 0; }}\n" for n in [*range(10, 77), 0, 1, 2, 3, 7])
    replayed = dtanalyze("--strict", "-q", record(program, calls))
    assert {"0", "7", "24"} < {row[0] for row in replayed.rows}
    assert replayed.stdout == dtanalyze("-qn", program, unfiltered).stdout


@pytest.mark.parametrize("count", [100, 1500])
def test_a_huge_filter_is_cut_down_to_fit(record, dtanalyze, calls, unfiltered, tmp_path, count):
    script = tmp_path / "huge.d"
    script.write_text("".join(
        f"syscall::pread64:entry /arg2 == {n} && tid != {-n} && arg3 / 3 != {n}/ "
        f"{{ @[{n}] = count(); }}\n" for n in range(count)))
    replayed = dtanalyze("--strict", "-q", record(script, calls))
    assert replayed.rows and replayed.stdout == dtanalyze("-qs", script, unfiltered).stdout


def test_filters_and_facts_may_be_longer_together_than_a_jump(record, dtrec, dtanalyze, tmp_path):
    """Each call has a filter and facts of its own, over 32,767 instructions in all."""
    listed = {row[-2] for row in dtrec("-l", "-n", "syscall:::entry").rows[1:]}
    script = tmp_path / "long.d"
    script.write_text("".join(
        f'syscall::{name}:entry /execname == "a{n}" || execname == "a-longer-name{n}" '
        f"|| ppid == {-n} || uid == {n + 70000}/ "
        f"{{ @[copyinstr(arg0 + {n}), *(int *)copyin(arg1 + {n}, 4)] = count(); }}\n"
        for n, name in enumerate(sorted(listed - {"write"})[:360]))
        + "syscall::write:entry /arg2 == 3/ { @copied[copyinstr(arg1, 3)] = count(); }")
    capture = record(script, ["sh", "-c", "printf abc; printf abcd; printf abc"])
    assert dtanalyze("-q", capture).rows == [["abc", "2"]]

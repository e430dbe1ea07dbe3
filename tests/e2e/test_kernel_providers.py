"""The providers that are built on tracepoints and counters, on this machine's kernel."""

from pathlib import Path

import pytest

from harness import life
from harness.process import Process


@pytest.fixture(scope="module")
def capture(record, workload):
    return record(life.PROGRAM, ["sh", "-c", f"{workload('life')}; {workload('contend')}"],
                  "-b", "64m")


@pytest.mark.parametrize("check", life.CHECKS)
def test_known_answers(dtanalyze, capture, check):
    check(lambda program: dtanalyze("-qn", program, capture).rows)


def test_a_task_out_of_scope_is_not_named(record, dtanalyze):
    with Process(["sleep", "100"]) as bystander:
        capture = record("proc:::signal-send", ["sh", "-c", f"kill {bystander.pid}"])
    select = f"proc:::signal-send /args[1]->pr_pid == {bystander.pid}/"
    assert dtanalyze("-qn", select + " { trace(args[2]); }", capture).rows == [["15"]]
    for member in ("pr_fname", "pr_psargs"):
        result = dtanalyze("-qn", f"{select} {{ trace(args[1]->{member}); }}", capture)
        assert not result.rows and "skipped" in result.stderr


def test_a_costly_member_is_taken_only_when_named(record, dtanalyze):
    question = "sched:::dequeue { @[args[1]->pr_ppid == ppid, curlwpsinfo->pr_pri > 0] = min(1); }"
    assert "dtrec" in dtanalyze("-n", question, record("sched:::dequeue", "sleep 0.01"),
                                status=1).stderr
    assert dtanalyze(record(question, "sleep 0.01")).rows == [["1", "1", "1"]]


def test_a_member_that_linux_lacks_is_refused(dtrec):
    result = dtrec("--plan", "-n", "sched:::wakeup { trace(args[0]->pr_stype); }", status=1)
    assert "cannot give args[0]->pr_stype" in result.stderr


def test_hardware_counters_sample_or_say_why_not(bpf, dtrec, dtanalyze, workload, tmp_path):
    capture = tmp_path / "cycles.dtr"
    result = dtrec("--tree", "-qn", "cpc:::PAPI_tot_cyc-all-100000 { @ = count(); }", "-o", capture,
                   "-c", f"{workload('known_calls')} 1 1 100000", status=None)
    if result.status == 0:
        assert int(dtanalyze(capture).stdout) > 10
    else:
        assert "no PMU" in result.stderr and "profile-99" in result.stderr
        assert not Path("/sys/bus/event_source/devices/cpu").exists()


@pytest.mark.parametrize("description, advice", [
    ("plockstat:::mutex-block", "futex"), ("mib:::tcpOutSegs", "tcp"), ("nfsv4:::", "sdt"),
    ("rawtp:::sched_switch", "sdt"), ("fbt:::entry", "narrow the wildcard"),
    ("cpc:::cycles-all-10", "at least 5000"),
])
def test_what_cannot_be_had_comes_with_advice(dtrec, description, advice):
    assert advice in dtrec("--plan", "-n", description, status=1).stderr


def test_kernel_functions_and_tracepoints_list_their_types(dtrec):
    assert "args[0]: struct file *" in dtrec("-lv", "-n", "fbt::vfs_read:entry").stdout
    assert "args[2]: struct task_struct *" in dtrec("-lv", "-n", "sdt:::sched_switch").stdout
    assert "args[1]: psinfo_t *" in dtrec("-lv", "-n", "sched:::wakeup").stdout

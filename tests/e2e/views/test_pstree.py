"""dtanalyze --pstree, and narrowing with --pid, --tid, --process and --cgroup."""

import json
import re

import pytest

from harness.build import ROOT

BLACKBOX = ROOT / "samples/blackbox.d"
MS = 10**6
SPIN = "import time\nwhile time.process_time() < 0.2: pass"
COUNT = 'syscall:::entry { @[pid, procname] = count(); }'


@pytest.fixture(scope="module")
def family(record):
    return record(BLACKBOX, ["sh", "-c", f"""timeout 20 sleep 0.3 & /usr/bin/python3 -ISc '{SPIN}'
        bash -c 'kill -TERM $$'; (false); wait; exit 3"""])


@pytest.fixture
def tree(dtanalyze):
    return lambda *words: [json.loads(line) for line in
                           dtanalyze("--pstree", "--format", "json", *words).stdout.splitlines()]


def test_who_started_whom_and_how_each_ended(family, tree):
    processes = tree(family)
    assert [(p["depth"], p["name"], p.get("exit", p.get("signal"))) for p in processes] == [
        (0, "sh", 3), (1, "timeout", 0), (2, "sleep", 0), (1, "python3", 0), (1, "bash", "SIGTERM"),
        (1, "sh", 1)]
    _, timeout, sleep, python, _, subshell = processes
    assert sleep["command"] == "sleep 0.3" and sleep["ppid"] == timeout["pid"]
    assert sleep["wall_ns"] >= 300 * MS and sleep["cpu_ns"] < 100 * MS
    assert 190 * MS < python["cpu_ns"] <= python["wall_ns"] + MS
    assert sleep["exec"] and not subshell["exec"]


def test_the_text_is_a_table_with_one_line_for_each(family, dtanalyze):
    lines = dtanalyze("--pstree", family).stdout.splitlines()
    assert len(lines) == 7 and lines[0].split() == ["START", "WALL", "CPU", "END", "PID", "COMMAND"]
    assert re.fullmatch(r"\d\d:\d\d:\d\d\.\d{6} +\S+ m?s +\S+ [mu]s  exit 0 +\d+ {6}sleep 0\.3",
                        lines[3])
    assert "SIGTERM" in lines[5] and lines[6].endswith("(forked)")


def test_narrowing_keeps_a_process_with_its_descendants(family, tree):
    assert [(p["depth"], p["name"]) for p in tree("--process", "timeout", family)] == [
        (0, "timeout"), (1, "sleep")]


def test_a_process_that_outlives_the_capture_is_unfinished(record, dtanalyze):
    capture = record(BLACKBOX, "sleep 30", "-d", "1s")
    assert re.search(r">\S+ m?s .* unfinished .* sleep 30", dtanalyze("--pstree", capture).stdout)


def test_narrowing_equals_a_predicate(family, tree, dtanalyze):
    _, timeout, sleep, python, _, _ = tree(family)
    for flags, predicate in (
            (["--pid", str(python["pid"])], f"pid == {python['pid']}"),
            (["--tid", str(sleep["pid"]), "--tid", str(timeout["pid"])],
             f"tid == {sleep['pid']} || tid == {timeout['pid']}"),
            (["--process", "sh", "--pid", str(python["pid"])],
             f'procname == "sh" && pid == {python["pid"]}'),
            (["--cgroup", "/sys/fs/cgroup/"], "1")):
        expected = dtanalyze("-qn", COUNT.replace("{", f"/{predicate}/ {{"), family).rows
        assert expected and dtanalyze("-qn", COUNT, *flags, family).rows == expected


def test_narrowing_to_nobody_says_so(family, dtanalyze):
    result = dtanalyze("-qn", COUNT, "--cgroup", "/no/such", family)
    assert result.rows == []
    assert "no thread in the capture matches --cgroup /no/such" in result.stderr


def test_events_that_fire_elsewhere_go_by_their_owner(record, workload, dtanalyze):
    capture = record(BLACKBOX, [workload("relay")])
    program = """
        tcp:::receive /procname == "server" && args[2]->ip_plength > args[4]->tcp_offset/
        { @[probename] = count(); }
        sched:::wakeup /args[2] == WAKE_TIMER && args[1]->pr_fname == "server"/
        { @[probename] = count(); }"""
    assert dtanalyze("-qn", program, "--process", "server", capture).rows == [["wakeup", "1"]]
    assert dtanalyze("-qn", program, "--process", "relay", capture).rows == [["receive", "1"]]


def test_the_summary_and_the_prompt_are_narrowed_too(family, dtanalyze, tmp_path):
    summary = dtanalyze("--summary", "--process", "sleep", family).stdout
    assert " sleep" in summary.split("\n\n")[2] and " bash" not in summary.split("\n\n")[2]
    (tmp_path / "typed").write_text(".only process timeout\n.pstree\n.only\n.pstree\n")
    with open(tmp_path / "typed") as typed:
        assert dtanalyze("--prompt", family, stdin=typed).stdout == (
            dtanalyze("--pstree", "--process", "timeout", family).stdout
            + dtanalyze("--pstree", family).stdout)


def test_redacted_names_cannot_be_matched(family, dtanalyze, dttool, tmp_path):
    dttool("redact", "-o", tmp_path / "redacted.dtr", family)
    result = dtanalyze("-qn", "syscall:::entry { @ = count(); }", "--process", "sleep",
                       tmp_path / "redacted.dtr", status=1)
    assert "redacted" in result.stderr and "--pid" in result.stderr

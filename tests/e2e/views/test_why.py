"""dtanalyze --why, over waits whose causes are known by construction."""

import json
import os
import re
from collections import Counter
from pathlib import Path

import pytest

from harness.build import ROOT
from harness.process import wait_until

BLACKBOX = ROOT / "samples/blackbox.d"
MS = 10**6


def walk(steps):
    for step in steps:
        yield step
        yield from walk(step.get("steps", []))


def step_of(parent, kind, **members):
    return next(step for step in parent["steps"]
                if step["kind"] == kind and members.items() <= step.items())


@pytest.fixture
def why(dtanalyze):
    def ask(tid, capture, *flags):
        result = dtanalyze("--why", str(tid), "--format", "json", *flags, capture)
        answer = json.loads(result.stdout)
        for parent in (answer, *(step for step in walk(answer["steps"]) if "steps" in step)):
            assert sum(step["ns"] for step in parent["steps"]) == parent["ns"]
        return answer
    return ask


@pytest.fixture
def target(dtanalyze):
    return lambda capture: int(dtanalyze("-qn", 'BEGIN { printf("%d", $target); }', capture).stdout)


def test_a_wait_is_followed_through_a_socket_and_a_lock(relay, why):
    capture, client, server, holder = relay
    read = step_of(why(client, capture), "blocked", call="read")
    assert read["woken_by"]["tid"] == server and read["through"].startswith("127.0.0.1:")
    assert re.fullmatch(r"TCP 127.0.0.1:\d+ to " + read["through"], read["file"])
    lock = step_of(read, "blocked", call="futex")
    assert lock["woken_by"]["tid"] == holder and any("mutex_lock" in f for f in lock["ustack"])
    sleep = step_of(lock, "blocked", call="clock_nanosleep")
    assert sleep["thread"]["name"] == "holder" and any("`dawdle" in f for f in sleep["ustack"])
    assert [step["kind"] for step in sleep["steps"]] == ["timer"] and sleep["ns"] > 150 * MS
    work = step_of(lock, "running")
    assert work["ns"] > 95 * MS and "`compute" in work["hottest"][0]


def test_long_waits_give_the_call_and_the_peer_without_system_calls(record, workload, why, target,
                                                                    tmp_path):
    capture = record("sched:::off-cpu, sched:::on-cpu, sched:::wakeup {} "
                     "sched:::long-wait { ustack(); }", [workload("incidents")], cwd=tmp_path)
    pid = target(capture)
    steps = why(pid, capture, "--from", "0s")["steps"]
    tcp = step_of({"steps": steps}, "blocked", call="recvfrom")
    assert tcp["file"].startswith("TCP ") and any("`await_answer" in f for f in tcp["ustack"])
    files = {step.get("file") for step in steps}
    assert f"UNIX-STREAM to incident.sock with pid {pid}" in files and "<none>" not in files


def test_the_text_names_each_step(relay, dtanalyze, tmp_path):
    capture, client, server, holder = relay
    text = dtanalyze("--why", str(client), capture).stdout
    assert text.startswith(f"relay {client} waited ")
    for part in (f"woken by server {server}, through 127.0.0.1:", f"server {server} in futex",
                 f"holder {holder} in clock_nanosleep, under relay`dawdle < hold", "a timer"):
        assert part in text
    (tmp_path / "typed").write_text(f".why {client}\n")
    with open(tmp_path / "typed") as typed:
        assert dtanalyze("--prompt", capture, stdin=typed).stdout == text


def test_at_picks_the_wait_that_holds_that_time(relay, why):
    capture, client, _, holder = relay
    sleep = next(step for step in walk(why(client, capture)["steps"]) if step["kind"] == "timer")
    answer = why(holder, capture, "--at", f"{sleep['first_ns'] + sleep['ns'] // 2}ns")
    assert step_of(answer, "blocked")["call"] == "clock_nanosleep" and answer["ns"] > 250 * MS


def test_a_window_inside_a_wait_still_finds_its_waker(relay, why):
    capture, client, _, _ = relay
    sleep = next(step for step in walk(why(client, capture)["steps"]) if step["kind"] == "timer")
    start = sleep["first_ns"] + MS
    answer = why(client, capture, "--from", f"{start}ns", "--to", f"{start + 50 * MS}ns")
    assert [(step.get("call", step["kind"]), step["ns"]) for step in walk(answer["steps"])] == [
        (name, 50 * MS) for name in ("read", "futex", "clock_nanosleep", "timer")]


def test_a_thread_that_the_timer_found_running_is_not_blamed(record, with_every_wakeup, why,
                                                             target):
    command = ["taskset", "-c", str(min(os.sched_getaffinity(0))), "sh", "-c",
               "timeout 0.8 sh -c 'while :; do :; done' & exec sleep 0.5"]
    capture = with_every_wakeup(lambda: record(BLACKBOX, command))
    answer = why(target(capture), capture, "--from", "0s")
    sleep = step_of(answer, "blocked", call="clock_nanosleep")
    assert "woken_by" not in sleep and [step["kind"] for step in sleep["steps"]] == ["timer"]


def test_a_wait_for_a_cpu_names_its_holder(record, why, target):
    spin = "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done"
    capture = record(BLACKBOX, ["taskset", "-c", str(min(os.sched_getaffinity(0))), "sh", "-c",
                                f"bash -c '{spin}' & {spin}"])
    steps = why(target(capture), capture, "--from", "0s")["steps"]
    held = [step["ns"] for step in steps if step.get("held_by", {}).get("name") == "bash"]
    assert sum(held) > 20 * MS


def test_the_trail_leaves_the_capture_at_an_outsider(bpf, dtrec, why, target, tmp_path):
    fifo, capture = tmp_path / "fifo", tmp_path / "outside.dtr"
    os.mkfifo(fifo)
    with dtrec.start("--tree", "-s", BLACKBOX, "-c", f"sh -c 'echo $$; exec cat {fifo}'",
                     "-o", capture) as recorder:
        with open(fifo, "w") as writer:
            writer.write("ready\n")
            writer.flush()
            recorder.wait_for("ready")
            stat = Path(f"/proc/{recorder.so_far().rows[0][0]}/stat")
            wait_until(lambda: "(cat) S" in stat.read_text(), "cat to wait for more")
        recorder.finish()
    steps = list(walk(why(target(capture), capture, "--from", "0s")["steps"]))
    wakers = [step["woken_by"] for step in steps if step["kind"] == "outside"]
    assert {"pid": os.getpid(), "name": "<outside>"} in wakers
    assert all(step["thread"]["pid"] == target(capture) for step in steps if "thread" in step)


def test_a_wait_that_outlasts_the_capture_is_unfinished(record, why, target, dtanalyze):
    capture = record(BLACKBOX, "sleep 30", "-d", "1500ms")
    sleep = step_of(why(target(capture), capture), "blocked", call="clock_nanosleep")
    assert [step["kind"] for step in sleep["steps"]] == ["unfinished"]
    assert "waited at least" in dtanalyze("--why", str(target(capture)), capture).stdout


def test_each_threads_running_time_is_what_d_counts(record, why, dtanalyze):
    capture = record(BLACKBOX, ["sh", "-c", "for i in 1 2 3; do head -c 20M /dev/zero | "
                                "gzip -1 | cksum & sleep 0.3; done; wait"])
    rows = dtanalyze("-qn", """sched:::on-cpu { self->t = timestamp; }
        sched:::off-cpu /self->t && tid != $target/ { @[tid] = sum(timestamp - self->t); }
        sched:::off-cpu { self->t = 0; }""", capture).rows
    assert len(rows) == 12
    for tid, counted in rows:
        time = Counter()
        for step in why(tid, capture, "--from", "0s")["steps"]:
            time[step["kind"]] += step["ns"] * (step["thread"]["tid"] == int(tid))
        assert abs(time["running"] - int(counted)) <= 1 + time["unknown"]


def test_names_stay_text(record, dtanalyze, target, tmp_path):
    name = tmp_path / "a\x1b[2J\nb"
    name.symlink_to("/bin/sleep")
    capture = record(BLACKBOX, [name, "0.2"])
    text = dtanalyze("--why", str(target(capture)), "--from", "0s", capture).stdout
    assert "a\\033[2J\\nb" in text and "\x1b" not in text


def test_a_capture_without_wake_ups_gets_the_command_that_records_them(record, dtanalyze):
    capture = record("sched:::off-cpu, sched:::on-cpu", "sleep 0.01")
    result = dtanalyze("--why", "1", capture, status=1)
    assert result.stdout == "" and "sched:::wakeup" in result.stderr and "dtrec " in result.stderr


def test_a_filter_on_the_switches_is_a_warning(record, dtanalyze, target):
    capture = record("sched:::off-cpu, sched:::on-cpu, sched:::wakeup /pid == $target/",
                     "sleep 0.1")
    result = dtanalyze("--strict", "--why", str(target(capture)), capture, status=3)
    assert "pid ==" in result.stderr


@pytest.mark.parametrize("flags, status, message", [
    (["--why", "2147483647"], 1, "no scheduler events of thread 2147483647"),
    (["--why", "nginx"], 2, "not the id of a process or a thread"),
    (["--why", "1", "--at", "1h"], 1, "outside the capture"),
    (["--why", "1", "--at", "1s", "--from", "0s"], 2, "either --at"),
    (["--why", "1", "--format", "csv"], 2, "text or json"),
    (["--at", "1s"], 2, "--at goes with --why"),
])
def test_bad_questions(relay, dtanalyze, flags, status, message):
    assert message in dtanalyze(*flags, relay[0], status=status).stderr

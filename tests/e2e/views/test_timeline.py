"""dtanalyze --timeline, held against what D and --why say of the same capture."""

import json
from collections import Counter

import pytest

from harness import questions
from harness.build import ROOT

MS = 10**6


def spans(lane):
    return [lane[at:at + 5] for at in range(0, len(lane), 5)]


@pytest.fixture
def timeline(dtanalyze):
    def ask(capture, *flags):
        answer = json.loads(dtanalyze("--timeline", "--strict", *flags, capture).stdout)
        for thread in answer["threads"]:
            for name in ("states", "calls", "wakes"):
                lane = thread[name] = spans(thread[name])
                edges = [edge for start, length, *_ in lane for edge in (start, start + length)]
                assert [answer["from"], *edges, answer["until"]] == sorted(
                    [answer["from"], *edges, answer["until"]])
        return answer, {thread["tid"]: thread for thread in answer["threads"]}
    return ask


def test_states_are_those_of_the_scheduler(relay, timeline, dtanalyze):
    capture, client, server, holder = relay
    answer, threads = timeline(capture)
    assert answer["resolution"] == 0 and answer["names"][threads[holder]["name"]] == "holder"
    [[ran]] = dtanalyze("-qn", f"""sched:::on-cpu {{ self->on = timestamp; }}
        sched:::off-cpu /tid == {holder} && self->on/ {{ @ = sum(timestamp - self->on); }}""",
                        capture).rows
    assert sum(span[3] for span in threads[holder]["states"]) == int(ran) > 95 * MS

    wait = json.loads(dtanalyze("--why", str(client), "--format", "json", capture).stdout)
    start, length, *_ = blocked = max(threads[client]["states"], key=lambda span: span[1])
    assert start == wait["from_ns"] and blocked[3:] == [0, 0]
    assert [start + length, 0, 1, server, 1] in threads[client]["wakes"]
    assert [0, 2] in [wake[3:] for wake in threads[holder]["wakes"]]  # a timer, and so no thread


def test_a_window_clips_what_spans_it(relay, timeline):
    capture, client, *_ = relay
    start = max(timeline(capture)[1][client]["states"], key=lambda span: span[1])[0] + MS
    answer, threads = timeline(capture, "--from", f"{start}ns", "--to", f"{start + MS}ns")
    assert threads[client]["states"] == [[start, MS, 1, 0, 0]]
    assert threads[client]["calls"] == [[start, MS, 1, answer["names"].index("read"),
                                         answer["names"].index("unfinished")]]


def test_every_call_is_there_with_its_error(timeline, dtanalyze):
    answer, threads = timeline(questions.X86_CAPTURE)
    names = answer["names"]
    failed = Counter((names[name], names[error]) for thread in threads.values()
                     for *_, name, error in thread["calls"] if error)
    assert failed == {(call, error): int(count) for call, error, count in dtanalyze(
        "-qn", "syscall:::return /errno/ { @[probefunc, strerrorname(errno)] = count(); }",
        questions.X86_CAPTURE).rows} != {}


def test_merged_spans_still_count_every_call(record, timeline, dtanalyze):
    capture = record("syscall:::", "dd if=/dev/zero of=/dev/null bs=1 count=200000 status=none",
                     "-b", "64m")
    answer, threads = timeline(capture)
    [calls] = [thread["calls"] for thread in threads.values()]
    [[entries]] = dtanalyze("-qn", "syscall:::entry { @ = count(); }", capture).rows
    assert sum(span[2] for span in calls) - int(entries) in (0, 1)  # a return may come first
    assert int(entries) > 400000 and len(calls) <= 40000
    assert all(length <= answer["resolution"] for _, length, count, *_ in calls if count > 1)


def test_other_events_are_marks(timeline, dtanalyze):
    capture = ROOT / "tests/format/golden/imported.dtr"
    [[count]] = dtanalyze("-qn", 'profile::: /pid != 0/ { @ = count(); }', capture).rows
    _, threads = timeline(capture)
    assert [span[1] for thread in threads.values() for span in thread["calls"]] == [0] * int(count)

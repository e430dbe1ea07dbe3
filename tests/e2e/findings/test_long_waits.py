"""A long wait on a socket that the capture cannot judge is neither a finding nor passed over."""

import json
import re

import pytest

from e2e.findings.timelines import APP, MS, OTHER, WORKER, write
from harness.findings import Summary

LONG_WAITS = "Long waits. Suspect each, unless it is meant to wait for news, as on a queue:"
DATABASE, QUEUE, WEB = 5432, 6379, 80
FIN = 1
BY_THREAD, BY_TIMER = 1, 2


def on_socket(port):
    return {"cs_sname": ord("S"), "cs_call": "recvfrom", "cs_fd": 3, "fi_protocol": "TCP",
            "fi_local": "10.0.0.1:40000", "fi_remote": f"10.0.0.2:{port}"}


def waited(port, ms):
    return "sched:long-wait", APP, {"arg0": ms * MS, **on_socket(port)}


def loops(ms, cause, port=None, sent_ms=None):
    """A wait in a poll of two descriptors, which may name a connection."""
    facts = {**(on_socket(port) if port else {}), "arg0": ms * MS, "cs_sname": ord("S"),
             "cs_call": "poll", "cs_arg1": 2, "cs_lastsnd": sent_ms * MS if sent_ms else 2**64 - 1}
    return [ms, ("sched:wakeup", OTHER, {"pr_lwpid": APP, "arg2": cause}),
            ("sched:long-wait", APP, facts)]


def still_waits(port, ms, tid=APP):
    return "census:closing", tid, {"cs_waited": ms * MS, "cs_rss": 1, **on_socket(port)}


def segment(probe, local, remote, size=1, flags=0):
    return f"tcp:{probe}", APP, {
        "cs_pid": APP, "cs_execname": "app", "ip_plength": 20 + size, "tcp_offset": 20,
        "tcp_flags": flags, "tcps_laddr": "10.0.0.1", "tcps_lport": local,
        "tcps_raddr": "10.0.0.2", "tcps_rport": remote}


def asks(port, ms):
    return [segment("send", 40000, port), ms, segment("receive", 40000, port)]


def serves(*work):
    return [segment("receive", WEB, 50000), *work, segment("send", WEB, 50000)]


@pytest.fixture
def opening(tmp_path):
    """The lines that open the summary of a timeline, without times, stacks and commands."""
    def of(*timeline):
        summary = Summary(write(tmp_path / "a.dtr", timeline))
        text = summary.text.split("\n\n")[0].replace("\n      ", " ")
        grades = [each["grade"] for each in summary.findings + summary.json["leads"]]
        assert (LONG_WAITS in text) == ("long wait" in grades)
        assert bool(re.search("Not ruled out, .*: .*missing files", text)) != bool(summary.findings)
        assert text.count("$ dtanalyze") == len(re.findall(r"(?m)^ \d\. ", text))
        return [re.sub(r"^ \d\. \S+  app \S+ ", "", line).strip() for line in text.splitlines()
                if not line.startswith(("    under ", "    $ ", "Not ruled out"))]
    return of


def test_a_slow_peer_opens_the_summary(opening):
    slow = "waited 900 ms for an answer from 10.0.0.2:5432"
    assert opening(*asks(DATABASE, 900)) == [LONG_WAITS, slow]
    assert opening(*asks(DATABASE, 500), *asks(DATABASE, 1), *asks(DATABASE, 900)) == [
        LONG_WAITS, slow, "2 requests took over 400 ms"]
    assert opening(waited(DATABASE, 900), waited(DATABASE, 500)) == [
        LONG_WAITS, slow, "2 waits took over 400 ms"]


def test_a_shorter_wait_is_a_lead(opening):
    assert opening(*asks(DATABASE, 300)) == ["No findings. These stayed under their thresholds:",
                                             "waited 300 ms for an answer from 10.0.0.2:5432"]


def test_a_finding_does_not_hide_the_peer_behind_it(opening):
    assert opening(*serves(*asks(DATABASE, 900))) == [
        "Findings, worst first:", "took 900 ms to answer a request on 10.0.0.1:80",
        LONG_WAITS, "waited 900 ms for an answer from 10.0.0.2:5432"]


def test_waits_for_news_do_not_hide_a_slow_peer_or_a_lead(opening):
    assert opening(waited(QUEUE, 5000), waited(DATABASE, 900), waited(WEB, 100)) == [
        LONG_WAITS, "waited 5 s for an answer from 10.0.0.2:6379",
        "waited 900 ms for an answer from 10.0.0.2:5432",
        "These stayed under their thresholds:", "waited 100 ms for an answer from 10.0.0.2:80"]
    assert opening(*(waited(port, 500 + port) for port in range(1, 6)))[4:] == [
        "and 2 more of the same kinds, which --format json lists"]


def test_a_client_that_still_waits_is_listed_unless_it_has_for_hours(opening):
    assert opening(still_waits(QUEUE, 60_000, WORKER), still_waits(DATABASE, 3000),
                   still_waits(WEB, 7_200_000, OTHER)) == [
        LONG_WAITS, "is still waiting, after 3 s, for an answer from 10.0.0.2:5432",
        "is still waiting, after 60 s, for an answer from 10.0.0.2:6379"]


def test_a_loop_waits_through_its_ticks_from_when_it_sent(opening):
    slow = [LONG_WAITS, "waited 2.02 s for an answer from 10.0.0.2:80"]
    assert opening(*loops(1000, BY_TIMER, WEB, 1000), *loops(1000, BY_TIMER, WEB, 2000),
                   *loops(20, BY_THREAD, WEB, 2020)) == slow
    assert opening(*loops(5000, BY_TIMER), *loops(2000, BY_TIMER),
                   *loops(20, BY_THREAD, WEB, 2020)) == slow
    assert opening(*loops(1000, BY_TIMER, WEB, 1000), *loops(1020, BY_TIMER, WEB, 2020)) == slow


def test_a_loops_wait_counts_from_400_ms_however_short_its_ticks(opening):
    first = loops(300, BY_TIMER, WEB, 300)
    assert opening(*first, *loops(300, BY_THREAD, WEB, 600)) == [
        LONG_WAITS, "waited 600 ms for an answer from 10.0.0.2:80"]
    assert opening(*first, *loops(50, BY_THREAD, WEB, 350), waited(DATABASE, 500)) == [
        LONG_WAITS, "waited 500 ms for an answer from 10.0.0.2:5432"]


def test_a_loop_that_has_not_just_asked_is_idle(opening):
    download = [*loops(1000, BY_TIMER, WEB, 9000), *loops(500, BY_THREAD, WEB, 9500)]
    asked_by_another_thread = loops(5000, BY_THREAD, DATABASE, 1)
    assert opening(*download, *asked_by_another_thread)[0].startswith("No findings,")


def test_a_loop_that_may_not_have_asked_comes_last(opening):
    assert opening(*loops(9000, BY_THREAD, QUEUE), waited(DATABASE, 500)) == [
        LONG_WAITS, "waited 500 ms for an answer from 10.0.0.2:5432",
        "waited 9 s for an answer from 10.0.0.2:6379"]
    assert opening(*loops(9000, BY_THREAD, QUEUE), waited(QUEUE, 60))[:2] == [
        LONG_WAITS, "waited 9 s for an answer from 10.0.0.2:6379"]


def test_a_servers_loop_does_not_wait_for_an_answer_from_its_client(opening):
    """The recorder names such a socket if its listener has a backlog of 0."""
    *steps, (probe, thread, facts) = loops(2000, BY_THREAD, 40000, 2000)
    assert opening(*steps, (probe, thread, facts | {"fi_local": f"10.0.0.1:{WEB}"}))[0].startswith(
        "No findings,")


def test_a_client_that_hangs_up_without_an_answer(opening):
    assert opening(segment("send", 40000, WEB), 900, segment("send", 40000, WEB, 0, FIN)) == [
        LONG_WAITS, "hung up after 900 ms without an answer from 10.0.0.2:80"]
    assert opening(segment("receive", WEB, 50000), 900, segment("receive", WEB, 50000, 0, FIN)) == [
        LONG_WAITS, "had not answered in 900 ms, when a client hung up on 10.0.0.1:80"]
    idle = opening(*asks(WEB, 1), 900, segment("send", 40000, WEB, 0, FIN))
    assert idle[0].startswith("No findings,")


def test_a_diff_and_the_page_have_the_long_waits(dtanalyze, tmp_path):
    good = write(tmp_path / "good.dtr", [waited(QUEUE, 5000), waited(DATABASE, 60)])
    bad = write(tmp_path / "bad.dtr", [waited(QUEUE, 5000), waited(DATABASE, 900),
                                       *serves(900)])
    changes = json.loads(dtanalyze("--summary", "--format", "json", "--diff", good, bad).stdout)
    assert [each["text"] for each in changes["new_long_waits"]] == [
        "waited 900 ms for an answer from 10.0.0.2:5432"]
    dtanalyze("--report", tmp_path / "page.html", bad)
    findings, long_waits = (tmp_path / "page.html").read_text().split(LONG_WAITS)
    assert (findings.count("<li data-rule="), long_waits.count("<li data-rule=")) == (1, 2)

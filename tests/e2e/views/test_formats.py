"""Each format, read by what users read it with."""

import csv
import io
import json
import os
import pty
import re
import shutil
from collections import Counter
from xml.etree import ElementTree

import pytest

from harness.build import RELEASE
from harness.process import run

CALLS = "syscall:::entry { @calls[probefunc] = count(); }"
STACKS = "syscall::getppid:entry { @[execname, ustack()] = count(); }"
OUTER, INNER = "</script><img src=x onerror=alert(1)>", "=cmd()\"\\n\\377"


def tool(name, *folders):
    path = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)]))
    return path or pytest.skip(f"{name} is not installed")


def objects(result):
    return [json.loads(line) for line in result.stdout_bytes.decode().splitlines()]


def table(result):
    return list(csv.reader(io.StringIO(result.stdout_bytes.decode())))


@pytest.fixture(scope="module")
def calls(dtanalyze, hostile):
    counts = {name: int(count) for name, count in dtanalyze("-qn", CALLS, hostile).rows}
    assert counts["getppid"] == 21
    return counts


def test_jq_reads_json(dtanalyze, hostile, calls):
    lines = dtanalyze("--format", "json", "-n", CALLS, hostile).stdout_bytes
    merged = run(tool("jq"), "-s", "map({(.keys[0]): .value}) | add", input=lines)
    assert json.loads(merged.stdout) == calls


def test_json_keeps_names_and_frames(dtanalyze, hostile, hostile_names):
    result = dtanalyze("--format", "json", "-n", STACKS, hostile)
    rows = objects(result)
    assert [(row["keys"][0], row["value"]) for row in rows] == [
        (name.decode(errors="replace"), i) for i, name in enumerate(hostile_names, 1)]
    assert rows[0]["keys"][1][2].startswith(f"aliases`{OUTER}+0x")
    assert "<" not in result.stdout


def test_json_of_events_and_distributions(dtanalyze):
    event, low, _ = objects(dtanalyze("--format", "json", "-n", """
        BEGIN { printf("%s=%d\\n", "n", -3); trace(0xffffffffffffffff);
                @low = lquantize(-1, 0, 10, 5, 2); @low = lquantize(7, 0, 10, 5); @ = avg(4);
                exit(0); }"""))
    assert (event["probe"], event["text"]) == ("dtrace:::BEGIN", "n=-3\n")
    assert event["values"] == ["n", -3, 2**64 - 1]
    assert low == {"type": "aggregation", "name": "low", "function": "lquantize", "keys": [],
                   "value": 3,
                   "buckets": [{"count": 2, "high": -1}, {"count": 1, "low": 5, "high": 9}]}


@pytest.mark.parametrize("name", ["json", "csv", "perfetto"])
def test_only_committed_speculations_appear(dtanalyze, name):
    result = dtanalyze("--format", name, "-n", """
        tick-1s { s = speculation(); n++; }
        tick-1s { speculate(s); printf("%s", n == 2 ? "kept" : "dropped"); }
        tick-1s /n == 2/ { commit(s); }
        tick-1s /n != 2/ { discard(s); }""", "--to", "3s")
    assert "kept" in result.stdout and "dropped" not in result.stdout
    {"json": objects, "csv": table, "perfetto": lambda it: json.loads(it.stdout)}[name](result)


def test_duckdb_reads_csv_and_json(dtanalyze, hostile, calls, tmp_path):
    duckdb = tool("duckdb", RELEASE / "duckdb/bin")
    dtanalyze("--format", "csv", "-n", CALLS, hostile, "-o", tmp_path / "totals.csv")
    events = 'BEGIN { printf("%s\\n", "CALL"); } syscall:::entry { printf("%s", probefunc); }'
    dtanalyze("--format", "csv", "-n", events, hostile, "-o", tmp_path / "events.csv")
    dtanalyze("--format", "json", "-n", CALLS, hostile, "-o", tmp_path / "totals.json")
    for query in ("SELECT key1, sum(value) FROM 'totals.csv' GROUP BY 1",
                  "SELECT value1, count(*) FROM 'events.csv' GROUP BY 1",
                  "SELECT keys[1], value FROM 'totals.json'"):
        rows = run(duckdb, "-batch", "-noheader", "-list", "-separator", " ", "-c",
                   f"SET autoinstall_known_extensions = false; {query}", cwd=tmp_path).rows
        assert {name: int(count) for name, count in rows} == calls


def test_csv_holds_no_formula(dtanalyze, hostile, hostile_names):
    heading, *rows = table(dtanalyze("--format", "csv", "-n", STACKS, hostile))
    assert heading == ["aggregation", "key1", "key2", "value"]
    assert [row[1] for row in rows] == [
        "'=cmd()" if name == "=cmd()" else name for name in hostile_names.values()]
    signs = 'BEGIN { trace(-1); printf("%s%s%s", "-1", " @a", "\\t+b"); exit(0); }'
    assert table(dtanalyze("--format", "csv", "-n", signs))[1][6:] == [
        "-1", "'-1", "' @a", "\\t+b"]


def test_csv_of_unlike_aggregations_is_rectangular(dtanalyze):
    rows = table(dtanalyze("--format", "csv", "--to", "1s", "-n", """
        tick-1s { @a["x", 2] = sum(5); @b = quantize(5); printa(@a); }"""))
    assert [row[1:] for row in rows] == [["aggregation", "key1", "key2", "low", "high", "value"],
                                         ["a", "x", "2", "", "", "5"],
                                         ["b", "", "", "4", "7", "1"]]
    assert rows[1][0].isdigit() and rows[2][0] == ""


def test_folded(dtanalyze, hostile, hostile_names):
    lines = dtanalyze("--format", "folded", "-n", STACKS, hostile).stdout_bytes.decode()
    stacks = {frames.split(";")[0]: (frames.split(";")[-4:-1], int(count))
              for frames, count in (line.rsplit(" ", 1) for line in lines.splitlines())}
    frames = ["aliases`main", f"aliases`{OUTER}", f"aliases`{INNER}"]
    assert stacks == {name.replace(";", "\\073"): (frames, i)
                      for i, name in enumerate(hostile_names.values(), 1)}


@pytest.mark.parametrize("after", ["", "clear(@);", "trunc(@);"])
def test_repeated_printa_counts_each_event_once(dtanalyze, after):
    program = f'tick-1s {{ @["a"] = sum(2); printa(@); {after} }}'
    assert dtanalyze("--format", "folded", "-n", program, "--to", "5s").stdout == "a 10\n"


def test_flame_graph_is_xml_with_the_totals(dtanalyze, hostile, hostile_names, tmp_path):
    picture = tmp_path / "flame.svg"
    picture.write_text("an older picture" * 9999)
    dtanalyze("--format", "flamegraph", "-n", STACKS, hostile, "-o", picture)
    titles = [it.text.split("\n") for it in ElementTree.parse(picture).iterfind(".//{*}title")]
    totals = Counter()
    for name, amount in titles:
        totals[name] += int(amount.split(",")[0])
    assert totals["all"] == totals[f"aliases`{OUTER}"] == totals[f"aliases`{INNER}"] == 21
    assert [totals[name] for name in hostile_names.values()] == [1, 2, 3, 4, 5, 6]


def test_go_reads_pprof(dtanalyze, hostile, hostile_names, calls, tmp_path):
    profile = tmp_path / "profile.pb"
    dtanalyze("--format", "pprof", "-n", CALLS, "-n", STACKS, hostile, "-o", profile)

    def cumulative(*flags):
        top = run(tool("go"), "tool", "pprof", "-top", "-symbolize=none", "-nodefraction=0", *flags,
                  profile, env={"HOME": str(tmp_path)}).stdout
        return {name: int(count) for count, name in
                re.findall(r"^ *\d+ +\S+% +\S+% +(\d+) +\S+%  (.*)$", top, re.MULTILINE)}
    assert cumulative() == calls
    stacks = cumulative("-sample_index=@")
    assert stacks["main"] == stacks[OUTER] == stacks[INNER] == 21
    assert [stacks[name] for name in hostile_names.values()] == [1, 2, 3, 4, 5, 6]


def test_timeline_pairs_entries_with_returns(dtanalyze, hostile, calls):
    def trace(program):
        text = dtanalyze("--format", "perfetto", "-n", program, hostile).stdout_bytes
        return json.loads(text)["traceEvents"]

    events = trace("syscall::: { trace(arg0); }")
    slices = [event for event in events if event["ph"] == "X"]
    total = dtanalyze("-qn", """syscall::getppid:entry { self->t = timestamp; }
        syscall::getppid:return { @ = sum(timestamp - self->t); }""", hostile).rows
    spans = [round(it["dur"] * 1000) for it in slices if it["name"] == "getppid"]
    assert [[str(sum(spans))]] == total
    assert all(a["ts"] + a["dur"] < b["ts"] for a, b in zip(slices, slices[1:]))
    entries = Counter(it["name"].removesuffix(":entry") for it in events
                      if it["ph"] == "X" or it["name"].endswith(":entry"))
    assert entries == calls
    assert {"name": "]]><b>&"} in [it["args"] for it in events if it["name"] == "thread_name"]
    assert Counter(it["ph"] for it in trace("syscall::getppid:entry")) == {"i": 21, "M": 3}


def test_timeline_draws_printa_as_counters(dtanalyze):
    text = dtanalyze("--format", "perfetto", "--to", "2s", "-n",
                     'tick-1s { @n["a"] = count(); printa(@n); }').stdout
    assert [(it["name"], it["args"]["value"]) for it in json.loads(text)["traceEvents"]
            if it["ph"] == "C"] == [("@n[a]", 1), ("@n[a]", 2)]


@pytest.mark.parametrize("arguments, status, message", [
    (["--format", "svg"], 2, "'svg' is not text, json, csv"),
    (["--format", "folded", "-n", "syscall::: { @ = avg(1); }"], 1, "has neither"),
    (["--format", "perfetto", "-n", CALLS], 1, "name the probes to show"),
    (["--format", "folded", "-n", "io:::start { @ = count(); }"], 1, "to record"),
    (["--format", "csv", "--diff", "old.dtr"], 2, "not csv"),
    (["--no-scale"], 2, "goes with --diff"),
])
def test_a_refusal_leaves_the_output_alone(dtanalyze, hostile, tmp_path, arguments, status,
                                           message):
    output = tmp_path / "output"
    output.write_text("kept")
    assert message in dtanalyze(*arguments, hostile, "-o", output, status=status).stderr
    assert output.read_text() == "kept"


def test_a_terminal_is_spared(dtanalyze, record):
    capture = record("syscall::read:, syscall::write:",
                     "dd if=/dev/zero of=/dev/null bs=1 count=30000 status=none", "-b", "32m")
    lines = len(dtanalyze(capture).rows) - 1
    ours, theirs = pty.openpty()
    with open(ours, "rb") as _, open(theirs, "wb") as terminal:
        assert "binary" in dtanalyze("--format", "pprof", capture, stdout=terminal, status=2).stderr
        with dtanalyze.start(capture, stdout=terminal) as replay:
            replay.wait_for(f"--summary {capture}")
            assert f" {lines} lines follow" in replay.so_far().stderr
        quiet = dtanalyze("-n", "syscall::read:entry /arg0 == 99/", capture, stdout=terminal)
    assert "--summary" not in quiet.stderr + dtanalyze(capture).stderr

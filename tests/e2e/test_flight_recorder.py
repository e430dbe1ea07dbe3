"""--last, snapshot() and --rotate."""

import json
import os
import signal
import subprocess

import pytest

from format.plain_reader import Capture
from harness.build import ROOT
from harness.process import command_line, run, wait_until

PRINT = 'syscall::getpgid:entry { printf("%d %s\\n", arg0, execname); }'


@pytest.fixture
def start(bpf, dtrec, workload, tmp_path):
    """Starts recording the workload in an empty directory, with its first orders."""
    def start_recorder(orders, *words, program=PRINT):
        recorder = dtrec.start("--tree", "-c", workload("marks"), "-qn", program, *words,
                               stdin=subprocess.PIPE, cwd=tmp_path)
        recorder.popen.stdin.write(orders.encode() + b"\n")
        recorder.popen.stdin.flush()
        return recorder
    return start_recorder


@pytest.fixture
def marks_in(dtanalyze):
    def read_marks(path, *words):
        rows = dtanalyze("--strict", *words, path).rows
        assert {row[1] for row in rows} <= {"marks"}
        return [int(row[0]) for row in rows]
    return read_marks


def test_window_is_written_at_exit(start, marks_in, tmp_path):
    with start("mark 1 sleep 1500 mark 2 sleep 200 mark 3", "--last", "500ms", "-o", "w.dtr") as p:
        p.finish()
    assert marks_in(tmp_path / "w.dtr") == [2, 3]
    assert os.listdir(tmp_path) == ["w.dtr"]
    assert (tmp_path / "w.dtr").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("words", [["--last", "1k"], ["-x", "bufpolicy=ring", "-x", "bufsize=1k"]])
def test_window_of_a_size(start, marks_in, tmp_path, words):
    with start("count 800", *words, "-o", "w.dtr") as recorder:
        recorder.finish()
    marks = marks_in(tmp_path / "w.dtr")
    assert marks == list(range(801 - len(marks), 801)) and len(marks) < 800


def test_signal_writes_the_window_and_recording_goes_on(start, marks_in, tmp_path):
    (tmp_path / "w-2.dtr").write_text("another capture")
    with start("mark 1", "--last", "1m", "--live", "-o", "w.dtr") as recorder:
        recorder.wait_for("1 marks")
        assert os.listdir(tmp_path) == ["w-2.dtr"]
        recorder.signal(signal.SIGUSR1)
        recorder.wait_for("to w.dtr")
        assert "cut short" not in recorder.finish(input="mark 2\n").stderr
    assert marks_in(tmp_path / "w.dtr") == [1]
    assert marks_in(tmp_path / "w-3.dtr") == [1, 2]
    assert (tmp_path / "w-2.dtr").read_text() == "another capture"


def test_window_that_cannot_be_written_does_not_stop_the_recording(start, marks_in, tmp_path):
    with start("mark 1", "--last", "1m", "--live", "-o", "set/") as recorder:
        recorder.wait_for("1 marks")
        (tmp_path / "set").rmdir()
        recorder.signal(signal.SIGUSR1)
        recorder.wait_for("a snapshot is lost")
        (tmp_path / "set").mkdir()
        recorder.finish(input="mark 2\n")
    assert marks_in(tmp_path / "set") == [1, 2]


def test_window_on_standard_output_ends_with_its_trigger(start, dtanalyze):
    program = PRINT + "syscall::getpgid:entry { snapshot(); }"
    with start("mark 1", "--last", "1m", "--snapshot-after", "0", "-o", "-",
               program=program) as recorder:
        assert recorder.popen.wait(30) == 0
        capture = recorder.so_far().stdout_bytes
    assert dtanalyze("--strict", "-", input=capture).rows == [["1", "marks"]]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
@pytest.mark.parametrize("words", [["--rotate", "1h"], ["--last", "1s"]])
def test_files_belong_to_the_user_who_ran_sudo(bpf, dtrec, tmp_path, words):
    dtrec("-n", "BEGIN", "-c", "true", *words, "-o", "set/", cwd=tmp_path,
          env={"SUDO_UID": "1234", "SUDO_GID": "567"})
    [file] = (tmp_path / "set").iterdir()
    for status, mode in ((file.parent.stat(), 0o700), (file.stat(), 0o600)):
        assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (1234, 567, mode)


def test_snapshot_has_what_came_before_and_after(start, marks_in, tmp_path):
    orders = "mark 1 sleep 1400 mark 2 sleep 200 mark 99 sleep 300 mark 3 mark 99 sleep 1500 mark 4"
    with start(orders, "--last", "500ms", "--snapshot-after", "600ms", "-o", "set/",
               program=PRINT + "syscall::getpgid:entry /arg0 == 99/ { snapshot(); }") as recorder:
        assert "ignored 1 call" in recorder.finish().stderr
    first, last = sorted((tmp_path / "set").iterdir())
    assert marks_in(first) == [2, 99, 3, 99] and marks_in(last) == [4]


def test_overlapping_snapshots_read_as_one_capture(start, marks_in, tmp_path):
    with start("count 900", "--last", "1m", "--snapshot-after", "0", "--snapshot-every", "300ms",
               "-o", "set/", program=PRINT + "syscall::getpgid:entry { snapshot(); }") as recorder:
        recorder.finish()
    assert len(os.listdir(tmp_path / "set")) >= 2
    assert marks_in(tmp_path / "set") == list(range(1, 901))


@pytest.mark.parametrize("extent", ["200ms", "1k"])
def test_rotated_files_stand_alone_and_together(start, marks_in, tmp_path, extent):
    with start("count 900", "--rotate", extent, "--live", "-o", "set") as recorder:
        live = recorder.finish()
    files = sorted((tmp_path / "set").iterdir())
    everything = list(range(1, 901))
    assert len(files) >= 2 and [int(row[0]) for row in live.rows] == everything
    assert sum(map(marks_in, files), []) == marks_in(tmp_path / "set") == everything


def test_cap_deletes_only_the_oldest_of_its_own(start, marks_in, tmp_path):
    directory = tmp_path / "set"
    directory.mkdir()
    (directory / "notes").write_text("mine")
    with start("", "--rotate", "1k", "--keep", "24k", "-o", "set") as recorder:
        wait_until(lambda: list(directory.glob("000002-*")), "the second file")
        wait_until(lambda: not list(directory.glob("000002-*")), "it to be deleted")
        recorder.finish(input="mark 7\n")
    assert sum(path.stat().st_size for path in directory.glob("*.dtr")) <= 24 * 1024
    assert marks_in(directory) == [7] and (directory / "notes").exists()


@pytest.mark.parametrize("words", [["--rotate", "1h", "-o", "set"], ["--last", "1s", "-o", "w"]])
def test_restart_replaces_nothing_unasked(start, marks_in, tmp_path, words):
    for mark, more, status, kept in ((1, [], 0, 1), (2, [], 1, 1), (3, ["--force"], 0, 3)):
        with start(f"mark {mark}", *words, *more) as recorder:
            assert ("--force" in recorder.finish(status).stderr) == (status == 1)
        assert marks_in(tmp_path / words[-1]) == [kept]


STORES = pytest.mark.parametrize("store", [["--rotate", "1h"], ["--last", "1m"]],
                                 ids=["rotate", "last"])


def numbers_in(directory):
    return sorted(int(path.name.split("-")[0]) for path in directory.glob("[0-9]*.dtr"))


@STORES
def test_continued_directory_reads_as_all_its_runs(start, marks_in, tmp_path, store):
    for mark, more in ((1, []), (2, ["--continue"]), (3, ["--continue", "--force"])):
        with start(f"mark {mark}", *store, *more, "-o", "set/") as recorder:
            recorder.finish()
    assert numbers_in(tmp_path / "set") == marks_in(tmp_path / "set", "-qn", PRINT) == [1, 2, 3]


@STORES
def test_cap_covers_earlier_runs_oldest_first(start, tmp_path, store):
    directory = tmp_path / "set"
    directory.mkdir()
    for number in (9, 10, 999999, 1000000):
        (directory / f"{number:06}-20260301T031245Z.dtr").write_bytes(bytes(400 << 10))
    strays = [directory / "incident.dtr", directory / "notes.part-abcdef"]
    half_written = directory / "1000001-20260301T031245Z.dtr.part-abcdef"
    for path in (*strays, half_written):
        path.write_bytes(bytes(2 << 20))
    with start("mark 1", *store, "--keep", "1M", "--continue", "-o", "set") as recorder:
        recorder.finish()
    assert numbers_in(directory) == [999999, 1000000, 1000001]
    assert all(path.exists() for path in strays) and not half_written.exists()


@pytest.mark.parametrize("first, second", [("", "--continue"), ("", "--force"), ("--continue", ""),
                                           ("--continue", "--continue")])
def test_directory_is_in_use_until_its_recorder_dies(start, tmp_path, first, second):
    words = ["--last", "1m", "--live", "-o", "set/"]
    with start("mark 1", *words, *first.split()) as running:
        running.wait_for("1 marks")
        with start("", *words, *second.split()) as refused:
            assert "another dtrec is still recording to set/" in refused.finish(1).stderr
        running.signal(signal.SIGKILL)
        running.popen.wait(30)
        with start("mark 2", *words, *second.split()) as successor:
            successor.finish()
    assert numbers_in(tmp_path / "set") == [1]


@pytest.mark.parametrize("words, message", [(["-o", "set/"], "needs --rotate or --last"),
                                            (["--last", "1s", "-o", "w.dtr"], "needs a directory")])
def test_only_a_directory_is_continued(start, tmp_path, words, message):
    with start("", "--continue", *words) as recorder:
        assert message in recorder.finish(1).stderr
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("words, message", [
    (["--last", "soon", "-o", "a"], "neither a time"),
    (["--last", "1s", "--live"], "needs -o"),
    (["--last", "1s", "--rotate", "1s", "-o", "a"], "cannot be combined"),
    (["--rotate", "1s", "-o", "-"], "cannot be combined"),
    (["--keep", "1g", "-o", "a"], "--keep needs"),
    (["--rotate", "2M", "--keep", "1m", "-o", "a"], "smaller than one file"),
])
def test_usage_errors(dtrec, tmp_path, words, message):
    assert message in dtrec("-n", "BEGIN", *words, status=2, cwd=tmp_path).stderr


@pytest.mark.parametrize("how, ending", [("exit", "exited with status 3"),
                                         ("abort", "was killed by signal 6")])
def test_last_words(record, dtanalyze, workload, tmp_path, how, ending):
    capture = record(ROOT / "samples/lastwords.d", [workload("last_words"), how], "--last", "1s",
                     cwd=tmp_path)
    text = dtanalyze("--strict", capture).stdout
    assert "stderr: no configuration\n" in text and "long ago" not in text
    assert "last_words`give_up" in text and ending in text
    assert "openat failed with errno 2: 1 times" in text


@pytest.mark.parametrize("began", ["self->began", "began", "began[pid]"])
def test_the_program_that_called_snapshot_calls_it_again(start, dtanalyze, dttool, tmp_path, began):
    """The interval begins with a call that has long returned, and many segments back."""
    program = f"""syscall::clock_nanosleep:entry, syscall::getpgid:entry {{ calls++; }}
        syscall::getpgid:entry /arg0 == 1/ {{ {began} = timestamp; printf("begun\\n"); }}
        syscall::getpgid:entry /arg0 == 2 && {began} && timestamp - {began} > 1200000000/
        {{ printf("slow\\n"); snapshot(); }}
        END {{ trace(calls); }}"""
    with start("mark 1 sleep 200 sleep 1400 mark 2", "--last", "300ms", "--snapshot-after", "1ms",
               "-o", "w.dtr", program=program) as recorder:
        recorder.wait_for("snapshot() was called")
        recorder.finish()
    assert dtanalyze("--strict", tmp_path / "w.dtr").stdout.split() == ["slow", "1"]
    assert Capture(tmp_path / "w.dtr").carried.rounds[0]["events"]
    dttool("cut", "--from", "1ms", tmp_path / "w.dtr", "-o", tmp_path / "late.dtr")
    assert dtanalyze("--strict", tmp_path / "late.dtr").stdout.split() == ["slow", "1"]


def test_a_window_and_its_copies_carry_the_calls_that_are_open(start, dtanalyze, dttool, tmp_path):
    with start("mark 1 sleep 1500", "--last", "500ms", "-o", "w.dtr",
               program="syscall::getpgid:, syscall::clock_nanosleep: {}") as recorder:
        recorder.finish()
    window = tmp_path / "w.dtr"
    assert len(Capture(window).carried.rounds[0]["events"]) == 1

    def longest(*words):
        return dtanalyze(
            "--strict", "-qn", "syscall::clock_nanosleep:entry { self->t = timestamp; } "
            "syscall::clock_nanosleep:return /self->t/ { @ = max(timestamp - self->t); }", *words)
    rows = longest(window).rows
    assert int(rows[0][0]) >= 1.5e9
    for words in ["--path", "ordered"], ["--path", "columnar"], ["--process", "marks"]:
        assert longest(*words, window).rows == rows
    assert longest("--process", "other", window).rows == []
    [call] = dtanalyze("--strace", "--format", "json", window).stdout.splitlines()
    assert json.loads(call)["ns"] == int(rows[0][0]) and json.loads(call)["time_ns"] < 0
    for edit in ["repair"], ["merge"], ["cut", "--probe", "clock_nanosleep:"], ["redact"]:
        dttool(*edit, window, "-o", tmp_path / f"{edit[0]}.dtr")
        assert longest(tmp_path / f"{edit[0]}.dtr").rows == rows
    [[since]] = dtanalyze("-qn", "syscall::clock_nanosleep:return { t = timestamp; } "
                          "END { trace((timestamp - t) / 1000000 + 50); }", window).rows
    dttool("cut", "--from", f"-{since}ms", window, "-o", tmp_path / "late.dtr")
    assert longest(tmp_path / "late.dtr").rows == rows
    assert "marks" in Capture(window).carried.text()
    assert "marks" not in Capture(tmp_path / "redact.dtr").carried.text()


def test_a_missing_file_is_a_gap_to_every_tool(start, dttool, dtanalyze, tmp_path):
    with start("count 900", "--rotate", "100ms", "-o", "set") as recorder:
        recorder.finish()
    sorted((tmp_path / "set").glob("*.dtr"))[1].unlink()
    dttool("merge", tmp_path / "set", "-o", tmp_path / "merged.dtr")
    for capture in (tmp_path / "set", tmp_path / "merged.dtr"):
        for text in (dttool("verify", capture, status=3).stdout, dttool("info", capture).stdout,
                     dtanalyze("--strict", capture, status=3).stderr):
            text = text.replace(str(tmp_path), "")
            assert "gap" in text and "damage" not in text


def test_what_a_window_carries_is_used_or_said_to_be_missing(start, dtanalyze, dttool, tmp_path):
    windows = [tmp_path / "a.dtr", tmp_path / "b.dtr"]
    recorders = [start("mark 1 sleep 1500", "--last", "500ms", "-o", window,
                       program="syscall::getpgid:, syscall::clock_nanosleep: {}")
                 for window in windows]
    # A workload that still waited for orders after its sleep would push that out of the window.
    for recorder in recorders:
        recorder.popen.stdin.close()
        recorder.popen.stdin = None
    for recorder in recorders:
        with recorder:
            recorder.finish()
    sleeps = """syscall::clock_nanosleep:entry { began[pid] = timestamp; }
        syscall::clock_nanosleep:return /began[pid]/ { printf("slept\\n"); }"""
    assert dtanalyze("--strict", "-qn", sleeps, *windows).rows == [["slept"]] * 2
    said = dttool("merge", *windows, "-o", tmp_path / "both.dtr").stderr
    assert said.count("the copy lacks the events") == 2

    def piped(program, *words, status=0):
        return run("sh", "-c", f"cat a.dtr | {command_line([program.path, *words])}",
                   cwd=tmp_path, status=status).stderr
    assert "too late" in piped(dtanalyze, "--strict", "-qn", sleeps, "-", status=3)
    assert "too late" in piped(dtanalyze, "--strict", "--to", "1ms", "-qn", sleeps, "-", status=3)
    assert not piped(dtanalyze, "--strict", "-qn", "syscall::getpgid:entry { n++; }", "-")
    assert "lacks" not in piped(dttool, "repair", "-", "-o", "copy.dtr")
    assert dtanalyze("--strict", "-qn", sleeps, tmp_path / "copy.dtr").rows == [["slept"]]
    assert "lacks" in piped(dttool, "cut", "--from", "1ms", "-", "-o", "late.dtr")


def test_a_cut_of_any_capture_carries_what_is_open(start, dtanalyze, dttool, tmp_path):
    with start("mark 1 sleep 400 mark 2", "-o", "all.dtr", program="""syscall::getpgid:,
               syscall::clock_nanosleep:, sched:::off-cpu, sched:::on-cpu {}""") as recorder:
        recorder.finish()
    whole, late = tmp_path / "all.dtr", tmp_path / "late.dtr"
    [[began]] = dtanalyze("-qn", "BEGIN { t = timestamp; } syscall::clock_nanosleep:return "
                          "{ trace((timestamp - t) / 1000000 - 100); }", whole).rows
    dttool("cut", "--from", f"{began}ms", whole, "-o", late)
    for begins, ends in (("clock_nanosleep:entry", "clock_nanosleep:return"),
                         ("off-cpu", "on-cpu")):
        words = ("--strict", "-qn", f"{begins} {{ self->t = timestamp; }} "
                 f"{ends} /self->t/ {{ @ = max(timestamp - self->t); }}")
        rows = dtanalyze(*words, late).rows
        assert rows and rows == dtanalyze(*words, "--from", f"{began}ms", whole).rows

    def calls(*words):
        lines = dtanalyze("--strace", "--format", "json", *words).stdout.splitlines()
        return [json.loads(line)["ns"] for line in lines]
    assert calls(late) == calls("--from", f"{began}ms", whole) and calls(late)[0] >= 4e8
    piped = command_line([dttool.path, "cut", "--from", f"{began}ms", "-", "-o", "piped.dtr"])
    assert "lacks" in run("sh", "-c", f"cat all.dtr | {piped}", cwd=tmp_path).stderr

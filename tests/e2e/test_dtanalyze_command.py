"""dtanalyze's command line, and programs that run without a capture."""

import signal
import subprocess

import pytest

from harness.process import run

HELLO = 'BEGIN { printf("hello"); exit(0); }'


def test_help_and_version(dtanalyze):
    text = dtanalyze("--help").stdout
    assert "--from TIME" in text and "Examples:" in text
    assert max(map(len, text.splitlines())) <= 100
    assert dtanalyze("-V").stdout == dtanalyze("--version").stdout != ""


@pytest.mark.parametrize("words", [
    ["-qn", HELLO], ["-q", "-n" + HELLO], ["-n", HELLO, "-xquiet"],
    ["-Zqx", "strsize=9", "-n", HELLO], ["--to=1s", "-qn", HELLO],
])
def test_options_cluster(dtanalyze, words):
    result = dtanalyze(*words)
    assert (result.stdout, result.stderr) == ("hello\n", "")


@pytest.mark.parametrize("words, message", [
    ([], "give a capture"),
    (["-n"], "-n needs a value"),
    (["-qk"], "unknown option -k"),
    (["--stric"], "unknown option --stric"),
    (["-strict"], "two hyphens"),
    (["--strict=1"], "takes no value"),
    (["--from", "noon", "a.dtr"], "'noon' is not a time"),
    (["--to", "-1s", "-n", HELLO], "with no capture"),
    (["-o", "a.dtr", "-n", HELLO], "is a capture"),
    (["\u2013l"], "en dash (U+2013)"),
    (["-n", "\u2018BEGIN", "{", "}\u2019"], "curly quote (U+2018)"),
])
def test_usage_errors(dtanalyze, words, message):
    result = dtanalyze(*words, status=2)
    assert message in result.stderr and "--help" in result.stderr and result.stdout == ""


def test_files_that_are_no_captures(dtanalyze, tmp_path):
    (tmp_path / "text").write_text("hello\n" * 50)
    for name in ("missing\033[2J", "text", "."):
        result = dtanalyze(name, status=1, cwd=tmp_path)
        assert result.stderr.count("dtanalyze: ") == 1 and "\033" not in result.stderr


def test_sources_combine_and_take_macro_arguments(dtanalyze, tmp_path):
    (tmp_path / "a.d").write_text('BEGIN { printf("%d ", $1); }')
    result = dtanalyze("-qs", tmp_path / "a.d", "-n", 'BEGIN { printf("%s", $$2); exit(7); }',
                       "--", "12", "-q", status=7)
    assert result.stdout == "12 -q\n"


@pytest.mark.parametrize("options", ["-qs", "-q -x strsize=3 -s"])
def test_script_runs_from_its_first_line(dtanalyze, tmp_path, options):
    script = tmp_path / "script.d"
    script.write_text(f'#!{dtanalyze.path} {options}\nBEGIN {{ printf("%d", $1); }}\n')
    script.chmod(0o755)
    assert run(script, "--", "5").stdout == "5\n"


def test_output_file_is_appended_to(dtanalyze, tmp_path):
    for _ in range(2):
        assert dtanalyze("-qn", HELLO, "-o", tmp_path / "out").stdout == ""
    assert (tmp_path / "out").read_text() == "hello\n" * 2


def test_full_disk_is_an_error(dtanalyze):
    assert "No space left" in dtanalyze("-qn", HELLO, "-o", "/dev/full", status=1).stderr


def test_compile_only(dtanalyze):
    assert dtanalyze("-en", HELLO + " syscall:::entry {}").stdout == ""
    dtanalyze("-en", "BEGIN { exit(x); }", status=1)


def test_probes_need_a_capture(dtanalyze):
    result = dtanalyze("-n", HELLO + " syscall:::entry {}", status=1)
    assert result.stdout == "" and "no capture" in result.stderr and "dtrec -n" in result.stderr
    assert dtanalyze("-Zqn", HELLO + " syscall:::entry {}").stdout == "hello\n"


def test_system_needs_permission(dtanalyze):
    program = 'BEGIN { printf("a\\n"); system("echo b"); printf("c\\n"); }'
    assert "-w" in dtanalyze("-qn", program, status=1).stderr
    assert dtanalyze("-wqn", program).stdout.split() == ["a", "b", "c"]


def test_freopen_switches_and_returns(dtanalyze, tmp_path):
    program = 'BEGIN { freopen("log"); printf("in"); freopen(""); printf("out"); }'
    assert dtanalyze("-wqn", program, cwd=tmp_path).stdout == "out\n"
    assert (tmp_path / "log").read_text() == "in"


def test_virtual_clock_does_not_wait(dtanalyze):
    program = """BEGIN { t = timestamp; } tick-1s { n++; }
                 END { printf("%d %d", n, (timestamp - t) / 1000000000); }"""
    assert dtanalyze("-qn", program + "tick-1h { exit(0); }", timeout=20).stdout == "3600 3600\n"
    assert dtanalyze("-qn", program, "--to", "90s", timeout=20).stdout == "90 90\n"


def test_endless_ticks_follow_the_real_clock_until_interrupted(dtanalyze):
    program = 'tick-100ms { printf("%d.", ++n); } END { printf("end"); }'
    with dtanalyze.start("-qn", program) as process:
        process.wait_for("2.")
        process.signal(signal.SIGINT)
        result = process.finish()
    assert result.stdout.endswith("end\n") and result.stdout.count(".") < 300
    assert "real clock" in result.stderr


def test_closed_pipe_ends_quietly(dtanalyze):
    program = 'tick-1ms { printf("line\\n"); }'
    with dtanalyze.start("-qn", program, "--to", "100d", stdout=subprocess.PIPE) as process:
        assert process.popen.stdout.readline() == b"line\n"
        process.popen.stdout.close()
        assert process.popen.wait(20) == -signal.SIGPIPE
        assert process.so_far().stderr == ""

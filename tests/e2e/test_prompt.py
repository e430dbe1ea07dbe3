"""dtanalyze --prompt and the progress bar, as a person at a terminal meets them."""

import fcntl
import os
import select
import termios
import time
from contextlib import contextmanager

import pytest

from harness.build import ROOT
from harness.process import TIMEOUT

CAPTURE = ROOT / "samples/grep.dtr"
COUNT = 'syscall:::entry { @ = count(); } END { printa("<%@d>\\n", @); }'


class Terminal:
    def __init__(self, fd):
        self.fd, self.unread = fd, ""

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def expect(self, text):
        """Gives what was shown up to `text`."""
        deadline = time.monotonic() + TIMEOUT
        while text not in self.unread:
            assert time.monotonic() < deadline, f"no {text!r} in {self.unread!r}"
            if select.select([self.fd], [], [], 0.1)[0]:
                self.unread += os.read(self.fd, 65536).decode(errors="replace")
        before, self.unread = self.unread.split(text, 1)
        return before

    def await_prompt(self, prompt="D> "):
        """Keys that came before the editor has the terminal would be echoed and cooked."""
        before = self.expect(prompt)
        while termios.tcgetattr(self.fd)[3] & termios.ICANON:
            time.sleep(0.01)
        return before

    def ask(self, keys, prompt="D> "):
        self.type(keys + "\n")
        self.expect("\n")
        return self.await_prompt(prompt)


@pytest.fixture
def on_terminal(dtanalyze, tmp_path):
    @contextmanager
    def start(*arguments):
        ours, theirs = os.openpty()
        termios.tcsetwinsize(ours, (40, 200))
        with open(ours, "rb"), open(theirs, "rb"), dtanalyze.start(
                *arguments, stdin=theirs, stdout=theirs, stderr=theirs, cwd=tmp_path,
                env={"HOME": str(tmp_path), "TERM": "xterm"},
                preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)) as process:
            yield Terminal(ours), process
    return start


@pytest.fixture
def prompt(on_terminal):
    with on_terminal("--prompt", "-q", CAPTURE) as (terminal, process):
        terminal.await_prompt()
        yield terminal
        terminal.type("\x04")
        process.finish()


def answer(dtanalyze, *flags):
    return dtanalyze("-qn", COUNT, *flags, CAPTURE).stdout.strip()


def test_a_query_gives_what_the_command_line_gives(prompt, dtanalyze):
    assert "syntax error" in prompt.ask("BEGIN { trace(1 +); }")
    assert answer(dtanalyze) in prompt.ask(COUNT)


def test_a_clause_may_span_lines(prompt):
    prompt.ask("BEGIN \\", "... ")
    prompt.ask('{ printf("}%d", ', "... ")
    assert "}42" in prompt.ask("6 * 7); }")


def test_the_window(prompt, dtanalyze):
    assert "cover 0.300s to 0.400s" in prompt.ask(".window 300ms 400ms", "D window> ")
    assert "none of the capture" in prompt.ask(".window 1h", "D window> ")
    inside = answer(dtanalyze, "--from", "300ms", "--to", "400ms")
    assert inside
    assert answer(dtanalyze) != inside in prompt.ask(COUNT, "D window> ")
    prompt.ask(".window")
    assert answer(dtanalyze) in prompt.ask(COUNT)


def test_tab_completes_probes_variables_and_scripts(prompt):
    assert "[grep]" in prompt.ask('sysc\t:exit_g\ten\t{ printf("[%s]", execn\t); }')
    assert "ENOENT" in prompt.ask(".ru\terrin\t")


def test_tab_lists_the_fields_of_the_clauses_probes(prompt):
    prompt.type("syscall::openat:entry { @[copyinstr(a\t\t")
    listed = prompt.await_prompt().split()
    assert {"arg0", "arg3", "args[1]"} <= set(listed)
    assert "arg5" not in listed
    prompt.type("\x03")
    prompt.await_prompt("\nD> ")


def test_ctrl_c_ends_only_the_query_or_the_line(prompt):
    prompt.type("BEGIN { half typed")
    prompt.expect("typed")
    prompt.type("\x03")
    prompt.await_prompt()
    # It cannot finish, since nothing reads the terminal.
    prompt.type('tick-100us { printf("%1000d\\n", 6 * 7); } END { printf("en%s\\n", "ded"); }\n')
    prompt.expect("42")
    prompt.type("\x03")
    shown = prompt.await_prompt()
    assert "ended" in shown and "interrupted" in shown
    assert "42" in prompt.ask("BEGIN { trace(6 * 7); }")


def test_history_outlasts_the_program(on_terminal, tmp_path):
    for keys in ("BEGIN { trace(6 * 7); }", "\x1b[A"):
        with on_terminal("--prompt", "-q", CAPTURE) as (terminal, process):
            terminal.await_prompt()
            assert "42" in terminal.ask(keys)
            terminal.type("\x04")
            process.finish()
    assert (tmp_path / ".dtanalyze_history").stat().st_mode & 0o077 == 0


def test_queries_from_a_pipe(dtanalyze):
    result = dtanalyze("--prompt", "-q", CAPTURE, input=f".nothing\r\n\n{COUNT}", status=1)
    assert result.stdout.strip() == answer(dtanalyze)
    assert "no command .nothing" in result.stderr
    assert "save it to a file" in dtanalyze("--prompt", "-", input="", status=2).stderr


def test_only_long_work_on_a_terminal_has_a_bar(on_terminal, dtanalyze, record, tmp_path):
    capture = record("syscall:::", ["sh", "-c", "sleep 0.3; sleep 0.3; sleep 0.3"])
    wait = ("-wqn", 'syscall::exit_group:entry { system("sleep 0.3"); } END { trace("over"); }')
    with on_terminal(*wait, capture) as (terminal, _):
        assert terminal.expect("over").endswith("%\r\x1b[K\r")
    assert dtanalyze(*wait, capture, env={"TERM": "xterm"}).stderr == ""
    with on_terminal("-qn", 'END { trace("over"); }', capture) as (terminal, _):
        assert terminal.expect("over") == ""

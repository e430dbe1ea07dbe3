"""dtanalyze --strace, against strace itself, and the same decoders in D."""

import json
import re
from collections import Counter, defaultdict

import pytest

from format.crafting import Crafted
from harness.build import ROOT

BLACKBOX = ROOT / "samples/blackbox.d"
COMMANDS = """
tar cf t.tar -C /usr/include/linux netfilter_ipv4 && mkdir x && tar xf t.tar -C x
export HOME=$PWD GIT_CONFIG_NOSYSTEM=1
git init -q r && (cd r && echo a > a && git add a &&
    git -c user.name=a -c user.email=a@example.com commit -qm a && git gc -q)
/usr/bin/python3 -Ic "
import http.server, shutil, subprocess, threading, time
server = http.server.HTTPServer(('127.0.0.1', 0), http.server.SimpleHTTPRequestHandler)
thread = threading.Thread(target=server.handle_request)
thread.start()
url = f'http://127.0.0.1:{server.server_port}/t.tar'
subprocess.run(['curl', '--noproxy', '*', '-so', 'out', url])
thread.join()
shutil.copy2('out', 'copy')
time.sleep(0.01)"
cp t.tar clone
rm -r x r
"""
LINE = re.compile(r"(\d+) +\d\d:\d\d:\d\d\.\d{6} (.*)")


def calls_by_thread(text):
    """Each thread's calls, with those that were cut in two joined, and without their times."""
    threads = defaultdict(list)
    for line in text.splitlines():
        tid, rest = LINE.fullmatch(line).groups()
        rest = re.sub(r" <\d+\.\d{6}>$", "", re.sub(r"\) +=", ") =", rest))
        if rest.startswith("<... ") and threads[tid]:
            threads[tid][-1] = (threads[tid][-1].removesuffix(" <unfinished ...>")
                                + rest.split(" resumed>", 1)[1])
        elif not rest.startswith("---"):
            threads[tid].append(rest)
    return threads


def agrees(ours, theirs):
    """Where we show an address, strace may show what lies there. No capture marks deleted files."""
    pattern = re.sub(r"\b0x[0-9a-f]{6,}", ".+", re.escape(ours)).replace(r"\.\.\.", ".*")
    if ours.startswith("rt_sigreturn("):
        return theirs.startswith("rt_sigreturn(")
    theirs = theirs.replace(">(deleted)", ">")
    return re.fullmatch(pattern + r"( \(.*(\[|left ).*\))?", theirs) is not None


def test_the_lines_are_those_of_strace(record, dtanalyze, tmp_path):
    (tmp_path / "commands").write_text(COMMANDS)
    capture = record(BLACKBOX, ["sh", "-c", "exec strace -f -tt -T -y -o theirs sh -e commands "
                                ">log 2>&1"], cwd=tmp_path)
    ours = calls_by_thread(dtanalyze("--strace", capture).stdout)
    agreed, differences = Counter(), {}
    for tid, lines in calls_by_thread((tmp_path / "theirs").read_text()).items():
        for own, line in zip(ours[tid][-len(lines):], lines, strict=True):
            if agrees(own, line):
                agreed[line.split("(")[0]] += 1
            else:
                differences[line.split("(")[0]] = f"ours:   {own}\nstrace: {line}"
    assert not differences, "\n".join(differences.values())
    assert len(agreed) >= 80


@pytest.fixture(scope="module")
def family(record):
    return record(BLACKBOX, ["sh", "-c", """cat /no/such 2>/dev/null; sleep 20 &
        until grep -q '(sleep) S' /proc/$!/stat; do :; done; sleep 0.3; kill $!; wait; exit 3"""])


def test_signals_and_exits(family, dtanalyze):
    text = dtanalyze("--strace", family).stdout
    for part in ('"/no/such", O_RDONLY) = -1 ENOENT (No such file or directory)',
                 "--- SIGCHLD {si_signo=SIGCHLD, si_code=CLD_EXITED, ", "+++ exited with 3 +++",
                 "--- SIGTERM {si_signo=SIGTERM, si_code=SI_USER, si_pid=",
                 "+++ killed by SIGTERM +++", "= ? ERESTART_RESTARTBLOCK (Interrupted by signal)",
                 "wait4(-1,  <unfinished ...>", "<... wait4 resumed>", "exit_group(3) "):
        assert part in text


def test_json_has_an_object_for_each_call(family, dtanalyze):
    result = dtanalyze("--strace", "--format", "json", "--process", "cat", family)
    objects = [json.loads(line) for line in result.stdout.splitlines()]
    failed = next(item for item in objects if '"/no/such"' in item.get("arguments", ""))
    assert (failed["call"], failed["result"], failed["error"]) == ("openat", -1, "ENOENT")
    assert len({item["pid"] for item in objects}) == 1 and objects[-1]["exit"] == 1


def test_a_window_inside_a_call_shows_it_as_unfinished(family, dtanalyze):
    objects = map(json.loads, dtanalyze("--strace", "--format", "json", family).stdout.splitlines())
    sleep = next(item for item in objects
                 if item.get("call") == "clock_nanosleep" and item["result"] == 0)
    end = sleep["time_ns"] + sleep["ns"]
    text = dtanalyze("--strace", "--tid", str(sleep["tid"]), "--from", f"{end - 2000000}ns",
                     "--to", f"{end - 1000000}ns", family).stdout
    assert re.fullmatch(rf"{sleep['tid']} +{sleep['time']} clock_nanosleep\(CLOCK_REALTIME, 0, "
                        r".*<unfinished \.\.\.>\n", text)


def test_traced_text_is_escaped(record, dtanalyze):
    capture = record("syscall:::", ["sh", "-c", "test -e '/a\"\x1b[2J\n\xe91'; :"])
    assert r'"/a\"\33[2J\n\303\2511"' in dtanalyze("--strace", capture).stdout


def test_flags_are_those_of_the_recorded_architecture(dtanalyze, tmp_path):
    program = 'BEGIN { printf("%s\\n", sysarg("openat", 2, 0x4000)); exit(0); }'
    for architecture, name in ((b"x86_64", "O_DIRECT"), (b"aarch64", "O_DIRECTORY")):
        path = Crafted(text=architecture).usual_round().save(tmp_path / "crafted.dtr")
        assert dtanalyze("-qn", program, path).rows == [[f"O_RDONLY|{name}"]]

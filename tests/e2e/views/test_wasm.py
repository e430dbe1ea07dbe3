"""The engine in WebAssembly answers as the native one does, whatever it is given."""

import random
import shutil

import pytest

from format import test_crafted
from format.crafting import Crafted, block, constant, events, record, sized, thread, varints
from harness import questions
from harness.build import ROOT
from harness.directives import directive
from harness.viewer import Outcome, Viewer, bare_viewer

CAPTURES = [*sorted((ROOT / "tests/format/golden").glob("*.dtr")), questions.X86_CAPTURE]
LANGUAGE = ROOT / "tests/language"
VIEWS = [[], ["-lv"], ["--summary"], ["--strace"], ["--pstree"], ["--timeline"],
         ["--summary", "--from", "1ms", "--to", "-1ms"], ["--report", "report.html"]]
FORMATS = ["json", "csv", "folded", "flamegraph", "pprof", "perfetto"]


@pytest.fixture(scope="module")
def engine(chromium):
    viewer = Viewer(chromium)
    viewer.open(bare_viewer())
    return viewer


@pytest.fixture
def compare(engine, release):
    """Runs each command line both ways in a directory, and gives the outcomes, which are equal."""
    def natively(directory, words):
        result = release("dtanalyze")(*words, cwd=directory, status=None, env={"TZ": "UTC"})
        page = directory / "report.html"
        output = page.read_bytes() if page.exists() else result.stdout_bytes
        page.unlink(missing_ok=True)
        return Outcome(result.status, output, result.stderr)

    def run(directory, commands):
        outcomes = engine.run_all(directory, commands)
        for words, outcome in zip(commands, outcomes, strict=True):
            assert outcome == natively(directory, words), words
        return outcomes
    return run


@pytest.mark.parametrize("topic", sorted({path.parent.name for path in LANGUAGE.glob("*/*.d")}))
def test_the_language(topic, compare, engine):
    commands = [["-s", script.name, *directive(script, "args")]
                for script in sorted((LANGUAGE / topic).glob("*.d"))]
    # A page can start neither cpp nor a shell, and says so.
    spawning = [words for words in commands if {"-C", "-D"} & {*words}
                or "-qw" in words and "system(" in (LANGUAGE / topic / words[1]).read_text()]
    compare(LANGUAGE / topic, [words for words in commands if words not in spawning])
    for words, outcome in zip(spawning, engine.run_all(LANGUAGE / topic, spawning)):
        assert "Not supported" in outcome.stderr, words


def ask_everything(capture, directory, compare, more=()):
    shutil.copy(capture, directory / "a.dtr")
    samples = [shutil.copy(path, directory) and path.name for path in ROOT.glob("samples/*.d")]
    programs = [*questions.SYSCALL_QUESTIONS.values(), questions.STACK_QUESTION]
    commands = [*VIEWS, *more, *(["-s", name] for name in samples),
                *(["--path", path, "-qn", program] for program in programs
                  for path in ("auto", "ordered")),
                *(["--format", name, "-n", "::: { @[probefunc] = count(); trace(tid); }", "--to",
                   "20ms"] for name in FORMATS)]
    return compare(directory, [[*words, "a.dtr"] for words in commands])


@pytest.mark.parametrize("capture", CAPTURES, ids=lambda path: path.name)
def test_samples_views_and_formats_over_the_golden_captures(capture, compare, tmp_path):
    outcomes = ask_everything(capture, tmp_path, compare)
    assert sum(outcome.status == 0 and outcome.stdout != b"" for outcome in outcomes) >= 8


def test_the_same_over_a_broad_recording(relay, compare, tmp_path):
    capture, client, *_ = relay
    outcomes = ask_everything(capture, tmp_path, compare, [["--why", str(client)]])
    assert all(outcome.status == 0 for outcome in outcomes[:len(VIEWS) + 1])


def wrapping_captures(extra):
    """Each is sound if `extra` is 0, and would seem so to a reader that dropped its high bits."""
    def sized_by(data):
        return varints(len(data) + extra) + data

    start, definitions = Crafted().time, thread(1)
    summary, body = events(0, start, 5)
    rounds = [([(summary, body)], varints(len(definitions) + extra) + sized(definitions)),
              ([(summary, body)], varints(len(definitions)) + sized_by(definitions)),
              ([(summary, body)], block(definitions + record(2, sized_by(b"text") + varints(0)))),
              ([(summary, body)], block(definitions + record(3, varints(extra)))),
              ([(varints(extra, start, 5, 1, 0, 5), body)], block(definitions)),
              ([(varints(0, start, 5, 1 + extra, 0, 5), body)], block(definitions)),
              ([(varints(0, start, 5, 1, extra, 5), body)], block(definitions)),
              ([(varints(0, start, 5, 1, 0, 5 + extra), body)], block(definitions)),
              ([events(0, start, 5, constant(1 + extra) + constant(7))], block(definitions))]
    return [Crafted().round(*parts) for parts in rounds]


def test_hostile_captures_are_as_harmless_on_32_bits(compare, tmp_path):
    hostile = [*(make() for make in test_crafted.HOSTILE), *wrapping_captures(2**32)]
    sound = wrapping_captures(0)
    names = [crafted.save(tmp_path / f"{i}.dtr").name for i, crafted in enumerate(hostile + sound)]
    by_pid = ["--strict", "-qn", "syscall:::entry { @[pid] = count(); }"]
    outcomes = compare(tmp_path, [[*by_pid, name] for name in names])
    assert {outcome.status for outcome in outcomes[:len(hostile)]} <= {1, 3}
    assert {outcome.status for outcome in outcomes[len(hostile):]} == {0}
    compare(tmp_path, [["--timeline", name] for name in names])


def test_mutated_captures_are_read_alike(compare, tmp_path):
    """The checksums are right, so the changes reach the decoders."""
    choose = random.Random(1)

    def mutated(data):
        at = choose.randrange(len(data))
        number = choose.choice([0, 1, 2**31, 2**32, 2**33, 2**63]) + choose.randrange(8)
        return data[:at] + varints(number) + data[at + 1:]

    for i in range(120):
        parts = [*events(0, Crafted().time, 5), thread(1)]
        parts[i % 3] = mutated(parts[i % 3])
        Crafted().round([parts[:2]], block(parts[2])).save(tmp_path / f"{i}.dtr")
    program = "syscall:::entry { @[pid, execname, arg0] = sum(timestamp); }"
    outcomes = compare(tmp_path, [["--strict", "-qn", program, f"{i}.dtr"] for i in range(120)])
    assert {0, 3} <= {outcome.status for outcome in outcomes}


def test_sizes_in_a_program_do_not_wrap(compare, tmp_path):
    big = 2**32 + 8
    bodies = [f"trace(alloca({big}) != 0);", f"bcopy(alloca(8), alloca(8), {big});",
              f"this->p = (char *)alloca(16); this->p[{big}] = 1; trace(this->p[8]);",
              f'trace(substr("a long enough text", {big})); trace(index("ab", "b", {-big}));',
              f"@[1] = count(); @[2] = count(); trunc(@, {2**32 + 1});",
              f"this->s = speculation(); commit(this->s + {2**32});",
              "trace(" + "(" * 5000 + "1" + ")" * 5000 + ");",
              "trace(1" + " + pid * 0" * 900 + ");"]
    compare(tmp_path, [["-qn", f"BEGIN {{ {body} }}"] for body in bodies])

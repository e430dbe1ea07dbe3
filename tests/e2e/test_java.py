"""jstack() gives a JVM's compiled, inlined and interpreted methods, as Java itself sees them."""

import re
from collections import Counter
from pathlib import Path

import pytest

from harness import mixed
from harness.process import command_line, run
from harness.stacks import INCOMPLETE, WORKLOADS, parse, without_offset

SOURCE = WORKLOADS / "KnownFrames.java"
MARKS = """
syscall::access:entry /copyinstr(arg0) == "/begin"/ { self->on = 1; }
syscall::access:entry /copyinstr(arg0) == "/end"/ { self->on = 0; exit(0); }
"""
REPORTS = 'syscall::access:entry /copyinstr(arg0) == "/known-frames"/ { jstack(100); }'
PROFILE = "profile-997 /self->on/ { @[jstack(1000)] = count(); }"
WAITS = "sched:::off-cpu /self->on/ { @waits[jstack(100)] = count(); }"
CHAIN = [f"KnownFrames.{name}" for name in
         ["inner", "middle", "lambda$outer$0", "outer", *4 * ["descend"], "main"]]


@pytest.fixture(scope="module", params=mixed.JAVAS)
def java(request, tmp_path_factory):
    """The command that runs KnownFrames."""
    classes = tmp_path_factory.mktemp("java")
    run(Path(request.param).with_name("javac"), "-d", classes, SOURCE,
        WORKLOADS / "Inlined.java")
    return [request.param, "-cp", classes, "KnownFrames"]


@pytest.fixture(scope="module")
def known(java, record, tmp_path_factory):
    """A capture of the known chain, and the stacks that the program said it had."""
    said = tmp_path_factory.mktemp("java") / "said"
    capture = record(MARKS + REPORTS + PROFILE + WAITS + "profile-997 { ufunc(arg1); }",
                     ["sh", "-c", f"exec {command_line(java)} 20000000 > {said}"])
    return capture, [line.split() for line in said.read_text().splitlines()]


def own(stack):
    """Java's own stack traces leave out the classes that it makes for lambdas."""
    return [(without_offset(name), line) for name, _, line in mixed.calls(stack)
            if name.startswith("KnownFrames.")]


def test_names_and_lines_are_javas_own(known, dtanalyze):
    capture, said = known
    stacks = mixed.printed(dtanalyze("-qn", REPORTS, capture).stdout)
    assert len(said) == 50
    assert [[f"{name}:{line}" for name, line in own(stack)] for stack in stacks] == said
    for stack in stacks:
        assert "`access+" in stack[0] and "libc.so.6`" in stack[-1]
        assert ("java.io.File.canExecute", "java/io/File.java") in [
            call[:2] for call in mixed.calls(stack)]


def test_all_three_kinds_of_frame_were_met(known, dtanalyze):
    stacks = mixed.printed(dtanalyze("-qn", REPORTS, known[0]).stdout)
    kinds = {"compiled" if frame.startswith("java`") else
             "interpreted" if outer.startswith("java`Interpreter") else "inlined"
             for stack in stacks for frame, outer in zip(stack, stack[1:]) if own([frame])}
    assert kinds == {"compiled", "interpreted", "inlined"}


def test_samples_have_the_whole_chain(known, dtanalyze):
    stacks = parse(dtanalyze("-qn", MARKS + PROFILE, known[0]).stdout)
    chains = [CHAIN[skipped:] for skipped in range(len(CHAIN))]
    chains += [["KnownFrames.report", *CHAIN], ["KnownFrames.nap", "KnownFrames.main"]]
    whole = sum(count for stack, count in stacks.items()
                if INCOMPLETE not in stack and [name for name, _ in own(stack)] in chains)
    print(f"{whole / stacks.total():.2%} of {stacks.total()} samples have the whole chain")
    assert stacks.total() > 200 and whole >= 0.99 * stacks.total()


@pytest.mark.parametrize("flags, inlined", [
    ([], []), (["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"], ["Inlined.quiet"])])
def test_a_sample_does_not_get_the_inlined_methods_of_the_next_call(java, record, dtanalyze, flags,
                                                                    inlined):
    capture = record(MARKS + PROFILE, [*java[:-1], "-Xbatch", *flags,
                                       "-XX:CompileCommand=dontinline,Inlined::opaque", "Inlined"])
    callees = Counter()
    for stack, count in parse(dtanalyze("-q", capture).stdout).items():
        callees[tuple(re.findall(r"`(Inlined\.(?:quiet|loud|work))", " ".join(stack)))] += count
    assert callees.most_common(1)[0][0] == (*inlined, "Inlined.work")


def test_redact_hides_methods_files_and_lines(known, dtanalyze, dttool, tmp_path):
    dttool("redact", "-o", tmp_path / "hidden.dtr", known[0])
    plain, hidden = (dtanalyze("-qn", "syscall::access:entry { jstack(100); }", capture).stdout
                     for capture in (known[0], tmp_path / "hidden.dtr"))
    assert len(hidden.splitlines()) == len(plain.splitlines())
    for secret in "KnownFrames", r"java\.io", r"\.java", r"(?m):\d+$":
        assert re.search(secret, plain) and not re.search(secret, hidden)


def test_a_wait_names_the_method_that_made_it(known, dtanalyze):
    stacks = parse(dtanalyze("-qn", MARKS + WAITS, known[0]).stdout)
    assert ["java.lang.Thread.sleep", "KnownFrames.nap", "KnownFrames.main"] in [
        mixed.names(stack)[-3:] for stack in stacks]


def test_an_address_has_its_methods_name(known, dtanalyze):
    program = MARKS + "profile-997 /self->on/ { @[ufunc(arg1)] = count(); }"
    assert dtanalyze("-qn", program, known[0]).rows[-1][0].startswith("java`KnownFrames")


def test_samples_of_javac_have_the_whole_chain(java, record, dtanalyze, tmp_path):
    capture = record(MARKS + PROFILE, [*java, 20, SOURCE, tmp_path], timeout=300)
    stacks = parse(dtanalyze("-q", capture).stdout)
    whole = sum(count for stack, count in stacks.items()
                if INCOMPLETE not in stack and mixed.names(stack)[-1:] == ["KnownFrames.main"])
    print(f"{whole / stacks.total():.2%} of {stacks.total()} samples have the whole chain")
    assert any("com.sun.tools.javac.comp.Attr.attribClass" in mixed.names(s) for s in stacks)
    assert stacks.total() > 500 and whole >= 0.99 * stacks.total()


def test_an_unloaded_class_does_not_get_the_name_of_the_next(java, record, dtanalyze):
    program = """syscall::access:entry /substr(copyinstr(arg0), 0, 4) == "Gone"/ {
        printf("\\n%s", copyinstr(arg0)); jstack(); }"""
    stacks = mixed.printed(dtanalyze("-q", record(MARKS + program, java)).stdout)
    assert len(stacks) == 60
    for own_name, *stack in stacks:
        assert "java.io.File.canExecute" in mixed.names(stack)
        named = [name for name in mixed.names(stack) if name.startswith("Gone")]
        assert named == [f"{own_name}.<clinit>"] or (named == [] and INCOMPLETE in stack)


def test_a_jvm_that_is_not_known_gets_one_note(java, bpf, dtrec, dtanalyze, tmp_path):
    """The library is changed so that its tables lack one of the fields."""
    home = Path(java[0]).resolve().parents[1]
    library = (home / "lib/server/libjvm.so").read_bytes()
    assert library.count(b"_orig_pc_offset\0") > 0
    (tmp_path / "libjvm.so").write_bytes(library.replace(b"_orig_pc_offset\0", b"_" * 15 + b"\0"))
    command = command_line(["unshare", "-m", "sh", "-c",
                            f"mount --bind {tmp_path}/libjvm.so {home}/lib/server/libjvm.so"
                            f" && exec {command_line(java)} 1"])
    result = dtrec("--tree", "-n", MARKS + REPORTS, "-c", command, "-o", tmp_path / "c.dtr")
    assert result.stderr.count("only HotSpot 17 and 21") == 1
    stack, = mixed.printed(dtanalyze("-qn", REPORTS, tmp_path / "c.dtr").stdout)
    assert "`access+" in stack[0] and mixed.calls(stack) == []

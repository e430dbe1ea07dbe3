"""User stacks are whole, however the program was built and wherever it was stopped."""

from collections import Counter

import pytest

from harness.stacks import AT_GETPPID, INCOMPLETE, compile_workload, functions, only, parse, share

CHAIN = ["inner", "middle", "outer"]
PLAIN = [*CHAIN, "plain", "main", "_start"]


@pytest.fixture
def stack_of(record, dtanalyze):
    def take(command, program=AT_GETPPID):
        return only(dtanalyze("-q", record(program, command)).stdout)
    return take


@pytest.mark.parametrize("flags", [
    "",
    "-no-pie",
    "-static",
    "-fuse-ld=lld",
    "-fuse-ld=lld -no-pie -Wl,--image-base=0x7340000",
    "-Wl,-Ttext-segment=0x500000",
    "-fuse-ld=gold",
    "-Wl,--build-id=none",
    "-m32",
    "-fno-asynchronous-unwind-tables -fno-omit-frame-pointer",
    "-fno-asynchronous-unwind-tables",
    "-fno-asynchronous-unwind-tables -gz -m32",
    "-fno-asynchronous-unwind-tables -ffunction-sections -Wl,--gc-sections -DDISCARDED",
])
def test_every_way_of_building(stack_of, tmp_path, flags):
    program = compile_workload("call_chain", tmp_path / "app", *flags.split())
    stack = stack_of([program, "plain"])
    own = [name for name in functions(stack, "app") if name in PLAIN]
    assert own == PLAIN
    assert stack[-1].startswith("app`_start+")
    assert "`getppid+" in stack[1 if "-m32" in flags else 0]


def test_a_thread_reaches_its_start(stack_of, workload):
    stack = stack_of([workload("call_chain"), "thread"])
    assert functions(stack, "call_chain") == [*CHAIN, "thread_start"]
    assert stack[-1].startswith("libc.so.6`")


def test_a_child_has_its_parents_mappings(stack_of, workload):
    stack = stack_of([workload("call_chain"), "child"])
    assert functions(stack, "call_chain") == [*CHAIN, "in_child", "main", "_start"]


@pytest.mark.parametrize("flags", ["-m64", "-m32"])
def test_through_a_signal_frame(stack_of, tmp_path, flags):
    stack = stack_of([compile_workload("call_chain", tmp_path / "app", flags), "signal"])
    assert functions(stack, "app") == [*CHAIN, "handler", "trap_at_once", "in_handler", "main",
                                       "_start"]


def test_pages_that_were_never_touched_are_stepped_over(stack_of, workload):
    stack = stack_of([workload("call_chain"), "hole", 24000])
    assert functions(stack, "call_chain") == [*CHAIN, "leave_hole"]
    assert INCOMPLETE not in stack


def test_a_stack_that_could_not_be_finished_says_so(stack_of, workload):
    stack = stack_of([workload("call_chain"), "hole", 1000000])
    assert functions(stack, "call_chain") == [*CHAIN, "leave_hole"]
    assert stack[-1] == INCOMPLETE


def test_depth_is_what_was_asked_for(stack_of, workload):
    command = [workload("call_chain"), "deep", 500]
    assert len(stack_of(command)) == 100
    whole = stack_of(command, "syscall::getppid:entry { @[ustack(1000)] = count(); }")
    assert functions(whole, "call_chain") == [*CHAIN, *["descend"] * 501, "deep", "main", "_start"]


def test_samples_in_stubs_and_the_vdso(record, dtanalyze, tmp_path):
    """lld writes no unwind rules for its stubs."""
    program = compile_workload("call_chain", tmp_path / "app", "-fuse-ld=lld")
    places = ("[vdso]`", "app`clock_gettime@plt", "app`time@plt")
    stacks = Counter()
    # A stub is one instruction, on which a whole run's interrupts may happen not to land.
    for _ in range(20):
        capture = record("profile-4999 /arg1/ { @[ustack(100)] = count(); }",
                         [program, "clock", 300])
        stacks += parse(dtanalyze("-q", capture).stdout)
        if all(any(stack[0].startswith(place) for stack in stacks) for place in places):
            break
    for place in places:
        there = [stack for stack in stacks if stack[0].startswith(place)]
        assert there, place
        assert {tuple(functions(stack[1:], "app")) for stack in there} == {
            ("read_clock", "main", "_start")}
    assert share(stacks, INCOMPLETE) < 0.01


def test_stack_memory_stays_out_of_the_capture(record, workload):
    capture = record(AT_GETPPID, [workload("call_chain"), "deep", 900])
    shallow = record(AT_GETPPID, [workload("call_chain"), "deep", 100])
    assert abs(capture.stat().st_size - shallow.stat().st_size) < 100

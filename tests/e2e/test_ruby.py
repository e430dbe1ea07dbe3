"""jstack() gives a Ruby program's frames among the native ones, as Ruby itself sees them."""

import json

import pytest

from harness import mixed
from harness.process import command_line
from harness.stacks import INCOMPLETE, WORKLOADS, parse

pytestmark = pytest.mark.usefixtures("slow_interpreters")

BUSY = """
def inner = (1..200).sum { |i| i * i }
def middle = inner + [3, 1, 2].sort { |a, b| a <=> b }.first
def outer = (middle while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < $until)
$until = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) + 0.6
Process.ppid
outer
exit!(0)
"""


def own(calls):
    """Ruby's backtrace gives its built-in methods their caller's line, and eval() its name."""
    return [(name if path != "made.rb" or name.startswith("made") else "", path, line)
            for name, path, line in calls
            if name not in ("sort", "new", "each", "eval", "fork") and "<internal:" not in path]


@pytest.fixture(scope="module", params=mixed.RUBIES)
def ruby(request):
    return request.param


@pytest.fixture(scope="module")
def known(ruby, record, dtanalyze, tmp_path_factory):
    """The stacks of known_frames.rb, and those that the program said it had."""
    said = tmp_path_factory.mktemp("ruby") / "said"
    command = command_line([ruby, WORKLOADS / "known_frames.rb"])
    capture = record('syscall::getppid:entry /execname != "sh"/ { jstack(400); }',
                     ["sh", "-c", f"exec {command} > {said}"])
    return mixed.printed(dtanalyze("-q", capture).stdout), [
        json.loads(line) for line in said.read_text().splitlines()]


def test_names_files_and_lines_are_rubys_own(known):
    stacks, said = known
    assert len(said) == 15
    assert [own(mixed.calls(stack)) for stack in stacks] == [*map(own, said)]


def test_frames_are_in_their_true_order(known):
    stacks, _ = known
    assert mixed.outline(stacks[1], "getppid", "rb_ary_sort_bang", "ruby_run_node") == [
        "getppid", "leaf", "block in through_c", "rb_ary_sort_bang", "through_c", "<main>",
        "ruby_run_node"]
    for stack in stacks:
        after = [outer for inner, outer in zip(stack, stack[1:])
                 if mixed.call_of(inner) and not mixed.call_of(outer)]
        if "`rb_vm_exec+" in after[0]:
            assert after == [frame for frame in stack if "`rb_vm_exec+" in frame]
        else:  # a stripped Ruby has no name for it from 3.3 on
            offsets = [int(frame.split("`")[1], 16) for frame in after]
            assert max(offsets) - min(offsets) < 2048


def test_samples_have_the_whole_chain(ruby, record, dtanalyze):
    capture = record("syscall::getppid:entry { self->on = 1; } "
                     "profile-997 /self->on && arg1/ { @[jstack(200)] = count(); }",
                     [ruby, "-e", BUSY])
    stacks = parse(dtanalyze("-q", capture).stdout)
    chains = [["block in inner", "inner", "middle", "outer", "<main>"],
              ["block in middle", "middle", "outer", "<main>"]]
    whole = sum(count for stack, count in stacks.items() if INCOMPLETE not in stack and
                [call[0] for call in mixed.calls(stack) if call[1] == "-e"] in
                [chain[skipped:] for chain in chains for skipped in range(len(chain) - 1)])
    assert stacks.total() > 200 and whole >= 0.99 * stacks.total()


def test_a_long_name_is_cut_between_characters(ruby, record, dtanalyze):
    program = r'name = "a" + "\u00e9" * 700; eval("def #{name} = Process.ppid"); send(name)'
    capture = record(mixed.AT_GETPPID, [ruby, "--disable-gems", "-e", program])
    [stack] = mixed.printed(dtanalyze("-q", capture).stdout)
    assert mixed.names(stack) == ["a" + "é" * 511, "<main>"]


def test_a_wait_names_the_function_that_made_it(ruby, record, dtanalyze):
    capture = record("sched:::off-cpu { @[jstack()] = count(); }",
                     [ruby, "--disable-gems", "-e", "def nap = sleep(0.05); nap"])
    assert ["nap", "<main>"] in map(mixed.names, parse(dtanalyze("-q", capture).stdout))

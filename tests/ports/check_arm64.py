"""The recorder's tests again, with `record` and `workload` in an arm64 guest: make test-ports."""

from pathlib import Path

import pytest

from e2e import test_profile as profile, test_record_syscalls as syscalls
from harness import build, questions
from harness.guest.arm64 import BUILD, Arm64Guest
from harness.process import command_line
from harness.stacks import INCOMPLETE, functions, parse, share


@pytest.fixture(scope="module")
def arm64():
    with Arm64Guest() as guest:
        yield guest


@pytest.fixture(scope="module")
def workload():
    return lambda name: build.make(BUILD / "workloads" / name)


@pytest.fixture(scope="module")
def record(arm64):
    def record_tree(program, command, *flags):
        words = command.split() if isinstance(command, str) else command
        files = {str(word): word for word in words if isinstance(word, Path)}
        script = command_line(["dtrec", "--tree", "-n", program, "-c", command_line(words), *flags,
                               "-o", "out/c.dtr"])
        return arm64.run(script, files, timeout=600).out / "c.dtr"
    return record_tree


# Those that need nothing in the guest but busybox and a workload.
awkward = syscalls.awkward
test_failure = syscalls.test_failure_gives_minus_one_and_errno
test_filter = syscalls.test_the_filter_changes_no_result
test_first_event = syscalls.test_the_first_event_is_the_commands_own
test_path_not_resident = syscalls.test_a_path_that_is_not_resident_at_entry_is_there
test_long_path = syscalls.test_a_long_path_is_cut_only_by_strsize
test_unreadable_path = syscalls.test_an_unreadable_path_fires_error
test_execveat = syscalls.test_execveat_returns_under_its_own_name
test_sigreturn = syscalls.test_a_signal_handler_returns_through_rt_sigreturn


def test_counts_are_exact(record, dtanalyze, workload):
    capture = record("syscall:::", [workload("known_calls"), 3, 4, 1000])
    counts = syscalls.counts(dtanalyze("--strict", "-qn", syscalls.BY_CALL, capture))
    assert (counts["getppid"], counts["dup"]) == (12000, 1200)


def test_user_profile(record, dtanalyze, workload):
    """Under emulation the loader takes a share of the samples, so only those in main count."""
    capture = record(profile.USER_PROFILE.format(hz=99, name="call_chain"),
                     [workload("call_chain"), "spin", 3000], "-x", "ustackframes=100")
    stacks = parse(dtanalyze("-q", capture).stdout)
    chains = [functions(stack, "call_chain") for stack in stacks.elements()]
    in_main = [chain for chain in chains if "main" in chain]
    assert in_main.count(["hot", "spin", "main", "_start"]) >= 0.8 * len(in_main) > 20
    assert share(stacks, INCOMPLETE) < 0.05
    rows = dtanalyze("-qn", "profile-99 /arg1/ { @[ufunc(arg1)] = count(); }", capture).rows
    assert rows[-1][0] == "call_chain`hot"


@pytest.mark.parametrize("mode", ["plain", "thread"])
def test_user_stacks_are_whole(record, dtanalyze, workload, mode):
    capture = record("syscall::getppid:entry { @[ustack()] = count(); }",
                     [workload("call_chain"), mode])
    [stack] = parse(dtanalyze("-q", capture).stdout)
    assert functions(stack, "call_chain")[:3] == ["inner", "middle", "outer"]
    assert INCOMPLETE not in stack[-1]


def test_kernel_profile(record, dtanalyze):
    capture = record(profile.KERNEL_PROFILE, "dd if=/dev/zero of=/dev/null bs=1M count=3000",
                     "-x", "stackframes=100")
    stacks = parse(dtanalyze("-q", capture).stdout)
    assert share(stacks, "vmlinux`vfs_read+") > 0.5
    assert share(stacks, "vmlinux`el0_svc+") > 0.5


@pytest.mark.parametrize("name", questions.ALL)
def test_both_architectures_answer_alike(arm64, dtanalyze, name):
    capture, program = questions.ALL[name]
    there = arm64.run(command_line(["dtanalyze", "-qn", program, capture.name]), [capture])
    assert there.rows
    assert there.stdout == dtanalyze("-qn", program, capture).stdout

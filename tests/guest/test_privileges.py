"""Each row of the table of privileges in docs/production.md, and what `dtrec --check` says."""

import re
from pathlib import Path

import pytest

from harness.stacks import AT_GETPPID, functions, parse

SETPRIV = Path("/usr/bin/setpriv")
UNIT = Path(__file__).parents[2] / "packaging/dtrec.service"
BASIC = "bpf perfmon"


def as_nobody(capabilities):
    """The start of a command that runs with these capabilities alone."""
    names = ",".join(["-all", *(f"+{name}" for name in capabilities.split())])
    return (f"./setpriv --reuid 65534 --regid 65534 --clear-groups --inh-caps={names} "
            f"--ambient-caps={names}")


def run(guest, script, files=(), paranoid=3, **options):
    return guest.run(f"""
        chmod 777 . out
        trap "sysctl -qw kernel.perf_event_paranoid=$(sysctl -n kernel.perf_event_paranoid)" EXIT
        sysctl -qw kernel.perf_event_paranoid={paranoid}
        {script}""", [SETPRIV, *files], **options)


def refusals(text):
    """What --check says cannot be recorded, each with its explanation."""
    return dict(re.findall(r"^NO   ([^:\n]*)(.*\n(?: .*\n)*)", text, re.MULTILINE))


def user_chains(dtanalyze, capture):
    stacks = parse(dtanalyze("-qn", AT_GETPPID, capture).stdout)
    return {tuple(functions(stack, "call_chain")): count for stack, count in stacks.items()}


PLAIN = ("inner", "middle", "outer", "plain", "main", "_start")


def test_user_stacks_of_short_processes_need_no_perf_events(guest, workload, dtanalyze):
    result = run(guest, f"""{as_nobody(BASIC)} dtrec --tree -n '{AT_GETPPID}' -o out/a.dtr \\
        -c 'sh -c "for i in 1 2 3; do ./call_chain plain; done"'""", [workload("call_chain")],
                 paranoid=4)
    assert user_chains(dtanalyze, result.out / "a.dtr")[PLAIN] == 3


def test_names_in_a_process_of_another_user(guest, workload, dtanalyze):
    """Root's program is in a folder that only root may read. Then its library is deleted."""
    readers = f"{BASIC} sys_ptrace dac_read_search"
    result = run(guest, f"""
        mkdir -m 700 private
        cp call_chain /lib/x86_64-linux-gnu/libc.so.6 private
        LD_LIBRARY_PATH=private private/call_chain spin 100000 &
        until grep -q libc /proc/$!/maps; do sleep 0.1; done
        record() {{
            name=$1; shift
            "$@" dtrec -n "profile-97 /pid == $!/ {{ @[ustack(20)] = count(); }}" \\
                -d 300ms -o out/$name.dtr
        }}
        record stranger {as_nobody(BASIC)}
        record reader {as_nobody(readers)}
        rm private/libc.so.6
        record late {as_nobody(readers)}
        record restorer {as_nobody(readers + " checkpoint_restore")}
        kill $!""", [workload("call_chain")], paranoid=2)
    stacks = {capture.stem: dtanalyze("-q", capture).stdout for capture in result.out.iterdir()}
    assert {name for name in stacks if "call_chain`spin" in stacks[name]} == {
        "reader", "late", "restorer"}
    assert {name for name in stacks if "`__libc_start_main" in stacks[name]} == {
        "reader", "restorer"}


def test_check_gives_a_remedy_for_all_that_two_capabilities_leave_out(guest):
    text = run(guest, f"{as_nobody(BASIC)} dtrec --check").stdout
    remedies = {"sampling (profile)": "perf_event_paranoid=2",
                "hardware counters (cpc)": "as above",
                "functions of kernel modules (fbt)": "CAP_SYS_ADMIN",
                "names in kernel stacks": "CAP_SYSLOG",
                "names in other users' processes": "CAP_SYS_PTRACE",
                "names from files of other users": "CAP_DAC_READ_SEARCH",
                "names from deleted libraries": "CAP_CHECKPOINT_RESTORE"}
    if guest.series == "6.1":
        remedies["functions and USDT probes of programs (pid)"] = "CAP_SYS_ADMIN"
    assert refusals(text).keys() == remedies.keys()
    assert all(remedies[name] in said for name, said in refusals(text).items())
    assert len(text.splitlines()) <= 24


def test_the_capabilities_of_the_service_allow_sampling_modules_and_uprobes(guest, workload,
                                                                            dtanalyze):
    [granted] = re.findall(r"^CapabilityBoundingSet=(.*)", UNIT.read_text(), re.MULTILINE)
    result = run(guest, f"""{as_nobody(granted.lower().replace('cap_', ''))} dtrec --tree \\
        -n 'fbt:virtio_blk:virtblk_done:entry, profile-97, pid$target:a.out:inner:entry' \\
        -c './call_chain plain' -o out/a.dtr""", [workload("call_chain")])
    assert dtanalyze("-qn", "pid$target:::entry { @[probefunc] = count(); }",
                     result.out / "a.dtr").rows == [["inner", "1"]]


def test_kernel_frames_have_names_with_cap_syslog(guest, dtanalyze):
    result = run(guest, f"""{as_nobody(BASIC + ' syslog')} dtrec --tree -c sync -o out/a.dtr \\
        -n 'syscall::sync:entry {{ @[stack()] = count(); }}'""")
    [stack] = parse(dtanalyze("-q", result.out / "a.dtr").stdout)
    assert stack[-1].startswith("vmlinux`entry_SYSCALL_64")
    assert not any("bpf" in frame for frame in stack)


@pytest.mark.parametrize("held, lacked", [("", "CAP_BPF and CAP_PERFMON"), ("bpf", "CAP_PERFMON")])
def test_check_names_what_every_recording_needs(guest, held, lacked):
    result = run(guest, f"{as_nobody(held)} dtrec --check", status=1)
    assert f"lacks {lacked};" in refusals(result.stdout)["probes of any kind"]


def test_an_old_kernel_is_named_as_the_cause(guest):
    """The kernel is made to call itself 2.6, and its types are hidden."""
    result = guest.run("""unshare -m sh -ec '
        mount -t tmpfs none /sys/kernel/btf
        ./setarch --uname-2.6 dtrec --check || echo $?
        ./setarch --uname-2.6 dtrec -n syscall::: -o a.dtr'""", [Path("/usr/bin/setarch")],
                       status=1)
    for text in refusals(result.stdout)["probes of any kind"], result.stderr:
        assert re.search(r"Linux 2\.6\.\S+ is too old: recording needs 6\.1 or later", text)

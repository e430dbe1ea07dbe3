"""Stacks on Debian's kernels: their verifiers, their modules, and CPUs that come and go."""

import sysconfig
import zipfile
from pathlib import Path

from harness import mixed
from harness.stacks import AT_GETPPID, INCOMPLETE, functions, parse, share

PLAIN = ["inner", "middle", "outer", "plain", "main", "_start"]


def chains(text):
    return {tuple(functions(stack, "call_chain")): count for stack, count in parse(text).items()
            if functions(stack, "call_chain")}


def test_short_processes_anywhere_on_the_system(guest, workload, dtanalyze):
    result = guest.run(f"""
        dtrec -n '{AT_GETPPID}' -o out/c.dtr -c 'sh -c "
            for i in 1 2 3 4 5; do ./call_chain plain; done; ./call_chain signal"'
        rm call_chain""", [workload("call_chain")])
    assert chains(dtanalyze("-q", result.out / "c.dtr").stdout) == {
        tuple(PLAIN): 5,
        (*PLAIN[:3], "handler", "trap_at_once", "in_handler", "main", "_start"): 1}


def test_the_deepest_stacks_at_every_system_call_pass_the_verifier(guest, workload, dtanalyze):
    result = guest.run("""dtrec --tree -n 'syscall::: { @[stack(1000), ustack(1000)] = count(); }' \
                              -c './call_chain plain' -o out/c.dtr""", [workload("call_chain")])
    capture = result.out / "c.dtr"
    assert chains(dtanalyze("-qn", AT_GETPPID, capture).stdout) == {tuple(PLAIN): 1}
    [kernel] = parse(dtanalyze("-qn", AT_GETPPID.replace("ustack", "stack"), capture).stdout)
    assert kernel[-1].startswith("vmlinux`entry_SYSCALL_64")
    assert not any("bpf" in frame for frame in kernel)


def test_python_frames_from_inside_and_outside_a_thread(guest, dtanalyze, tmp_path):
    with zipfile.ZipFile(tmp_path / "library.zip", "w") as library:
        for name in "__init__", "aliases", "utf_8":
            library.write(f"{sysconfig.get_path('stdlib')}/encodings/{name}.py",
                          f"encodings/{name}.py")
    (tmp_path / "app.py").write_text("import posix, time\ndef ask(): posix.getppid()\n"
                                     "def hang(): print(flush=True); time.sleep(600)\n"
                                     "ask()\nhang()")
    result = guest.run("""
        mkfifo ready
        dtrec --tree -n 'syscall::getppid:entry, census:::closing, profile-1 { jstack(); }' \\
            -o out/c.dtr -c 'sh -c "
            PYTHONHOME=. PYTHONPATH=library.zip ./python3 -S app.py > ready & echo \\$! > pid
            read line < ready; until grep -q sleeping /proc/\\$!/status; do :; done"'
        kill $(cat pid)""",
                       [Path("/usr/bin/python3"), tmp_path / "library.zip", tmp_path / "app.py"])
    for probe, name, line in ("syscall::getppid:entry", "ask", 2), ("census:::closing", "hang", 3):
        [stack] = mixed.printed(dtanalyze("-qn", probe + '/execname == "python3"/ { jstack(); }',
                                          result.out / "c.dtr").stdout)
        assert [call[::2] for call in mixed.calls(stack)] == [(name, line), ("<module>", line + 2)]


def test_profile_of_the_whole_system(guest, workload, dtanalyze):
    result = guest.run("""dtrec -n 'profile-199 { @[stack(), ustack(100)] = count(); }' \
                              -c './call_chain spin 1000' -o out/c.dtr""", [workload("call_chain")])
    capture = result.out / "c.dtr"
    user = parse(dtanalyze("-qn", 'profile-199 /execname == "call_chain" && arg1/ '
                           "{ @[ustack(100)] = count(); }", capture).stdout)
    assert share(user, "call_chain`spin+") > 0.6
    assert share(user, INCOMPLETE) < 0.02
    idle = "profile-199 /pid == 0/ { @[%s] = count(); }"
    assert share(parse(dtanalyze("-qn", idle % "stack()", capture).stdout), "`do_idle+") > 0.9
    assert list(parse(dtanalyze("-qn", idle % "ustack()", capture).stdout)) == [()]


def test_a_late_module_and_a_cpu_that_came_back(guest, workload, dtanalyze):
    """The module is loaded, and the program started, after the recorder has looked around."""
    result = guest.run(f"""
        cat > work.sh <<'END'
        sleep 1
        echo 0 > /sys/devices/system/cpu/cpu1/online
        echo 1 > /sys/devices/system/cpu/cpu1/online
        insmod /modules/*-brd.ko
        for i in 1 2 3 4 5 6; do taskset 1 dd if=/dev/ram0 of=/dev/null bs=1M; sleep 0.3; done
        taskset 2 ./call_chain plain
END
        rmmod brd
        dtrec -n 'profile-499 /arg0/ {{ @k[stack()] = count(); }}' -n '{AT_GETPPID}' \
            -c 'sh -e work.sh' -o out/c.dtr""", [workload("call_chain")])
    capture = result.out / "c.dtr"
    kernel = dtanalyze("-qn", "profile-499 /arg0/ { @[stack()] = count(); }", capture)
    assert any("brd`brd_" in line for line in kernel.stdout.split()), result.stderr
    assert chains(dtanalyze("-qn", AT_GETPPID, capture).stdout) == {tuple(PLAIN): 1}

"""Recording a whole machine, on each kernel."""

import errno

CALLS = 'syscall::getppid:return /execname == "known_calls"/ { @ = count(); }'


def test_the_whole_machine_but_not_the_recorder(guest, workload, dtanalyze):
    result = guest.run(f"{guest.unpreempted} dtrec -n 'syscall:::' -o out/all.dtr "
                       "-c './known_calls 2 3 100'", [workload("known_calls")])
    capture = result.out / "all.dtr"
    assert dtanalyze("--strict", "-qn", CALLS, capture).rows == [["600"]]
    assert not dtanalyze("-qn", 'syscall::: /execname == "dtrec"/ { trace(probefunc); }',
                         capture).rows


def test_identities_paths_and_32_bit_calls(guest, workload, dtanalyze):
    result = guest.run("""
        dtrec --tree -n 'syscall:::' -o out/a.dtr \
            -c 'sh -c "./identities; ./awkward_paths; ./narrow_calls"'""",
                       [workload(name) for name in ("identities", "awkward_paths", "narrow_calls")])
    replayed = dtanalyze("-qn", r"""
        syscall::close:entry /arg0 >= 1000/ { printf("%d %d %d %d %d %d %s %s\n",
            arg0 - 1000, pid, tid, ppid, uid, gid, execname, cwd); }
        syscall::linkat:entry { printf("%s %s\n", copyinstr(arg1), copyinstr(arg3)); }
        syscall::close:return /execname == "narrow_calls"/ { printf("%d\n", errno); }""",
                         result.out / "a.dtr")
    assert len(result.rows) == 10
    assert replayed.rows == [*result.rows, ["/no/from", "/no/to"], [str(errno.EBADF)]]


def test_recording_and_sampling_go_on_when_a_cpu_returns(guest, workload, dtanalyze):
    """Only user samples: naming a kernel address first takes seconds in the emulator."""
    result = guest.run("""
        cat > hotplug.sh <<'END'
        echo 0 > /sys/devices/system/cpu/cpu1/online
        ./known_calls 1 1 100
        echo 1 > /sys/devices/system/cpu/cpu1/online
        taskset 2 ./known_calls 1 1 100
        taskset 2 timeout 3 sh -c 'while :; do :; done' || true
END
        dtrec --tree -n syscall::getppid: -n 'profile-97 /arg1/ {}' -c 'sh hotplug.sh' \
            -o out/plug.dtr""",
                       [workload("known_calls")])
    capture = result.out / "plug.dtr"
    assert dtanalyze("-qn", CALLS.replace("@", "@[cpu]"), capture).rows == [["0", "100"],
                                                                            ["1", "100"]]
    samples = dtanalyze("-qn", """syscall::getppid:entry /cpu == 1/ { back = 1; }
        profile-97 /arg1 && back && cpu == 1/ { @ = count(); }""", capture)
    assert int(samples.stdout) > 10


def test_timestamp_is_steady_and_walltimestamp_follows_a_step(guest, workload, dtanalyze, dttool):
    result = guest.run("""
        cat > step.sh <<'END'
        ./known_calls 1 1 1
        date -s @$(($(date +%s) + 3600)) > /dev/null
        sleep 1
        ./known_calls 1 1 1
        date -s @$(($(date +%s) - 3600)) > /dev/null
END
        dtrec --tree -n 'syscall::getppid:' -c 'sh step.sh' -o out/step.dtr""",
                       [workload("known_calls")])
    first, second = dtanalyze("-qn", r"""syscall::getppid:entry /execname == "known_calls"/ {
        printf("%d %d\n", timestamp / 1000000000, walltimestamp / 1000000000); }""",
                              result.out / "step.dtr").rows
    assert 0 <= int(second[0]) - int(first[0]) < 60
    assert 3598 <= int(second[1]) - int(first[1]) < 3660
    dttool("cut", "--from", f"@{second[1]}", result.out / "step.dtr", "-o", result.out / "cut.dtr")
    left = dtanalyze("-qn", 'syscall::getppid:entry /execname == "known_calls"/ { @ = count(); }',
                     result.out / "cut.dtr")
    assert left.rows == [["1"]]

"""The kernel's providers on each kernel, with those that only a guest allows."""

import pytest

from harness import life

CONTAINER = "0123456789ab" + "c" * 52


@pytest.fixture(scope="module")
def capture(guest, workload, tmp_path_factory):
    script = tmp_path_factory.mktemp("life") / "life.d"
    script.write_text(life.PROGRAM)
    return guest.run(f"""{guest.unpreempted} dtrec --tree -s life.d -b 32m -o out/a.dtr \\
                         -c 'sh -c "./life; ./contend"'""",
                     [script, workload("life"), workload("contend")], timeout=400).out / "a.dtr"


@pytest.mark.parametrize("check", life.GUEST_CHECKS)
def test_known_answers_in_a_guest(dtanalyze, capture, check):
    check(lambda program: dtanalyze("-qn", program, capture).rows)


def test_fbt_prints_a_nested_call_flow(guest, dtanalyze):
    result = guest.run("""
        echo text > /mnt/flow
        dtrec --tree -F -n 'fbt::vfs_*stat*:, fbt::vfs_getattr*:' \\
            -c 'ls -l /mnt/flow' -o out/flow.dtr
        rm /mnt/flow""", timeout=400)
    flow = dtanalyze(result.out / "flow.dtr").stdout.splitlines()[1:]
    open_calls, deepest = [], 0
    for line in filter(str.strip, flow):
        arrow, function = line.split()[1:3]
        if arrow == "->":
            assert not open_calls or line.index(arrow) > open_calls[-1][1]
            open_calls.append((function, line.index(arrow)))
            deepest = max(deepest, len(open_calls))
        else:
            assert open_calls.pop() == (function, line.index(arrow))
    assert not open_calls and deepest >= 2


FILE_WRITES = r"""
    fbt::vfs_write:entry /args[2] == 3/ {
        self->on = 1; printf("%s ", stringof(args[0]->f_path.dentry->d_name.name)); }
    fbt::vfs_write:return /self->on/ { self->on = 0; printf("%d\n", args[1]); }"""
WRITE_TWICE = "dd if=/dev/zero of=written bs=3 count=2"


def test_fbt_has_typed_arguments_and_results(guest, dtanalyze):
    result = guest.run(f"dtrec --tree -qn '{FILE_WRITES}' -c '{WRITE_TWICE}' -o out/a.dtr")
    assert dtanalyze(result.out / "a.dtr").rows == [["written", "3"]] * 2
    wider = dtanalyze("--strict", "-n", "fbt::vfs_*:entry /arg2 == 3/ {}", result.out / "a.dtr",
                      status=3)
    assert "wider than what was recorded" in wider.stderr


def test_fbt_falls_back_on_kprobes(guest, dtanalyze):
    """The kernel gives fentry no function that takes "...", so that one needs a kprobe."""
    program = r'fbt::seq_printf:entry { @[stringof(args[1])] = count(); } fbt::seq_printf:return'
    result = guest.run(f"dtrec --tree -n '{program}' -c 'cat /proc/uptime' -o out/a.dtr")
    assert dtanalyze("-qn", "fbt::seq_printf:entry, fbt::seq_printf:return "
                     "{ @[probename] = count(); }", result.out / "a.dtr").rows == [
                         ["entry", "1"], ["return", "1"]]
    assert "%lu.%02lu" in dtanalyze(result.out / "a.dtr").stdout


def test_fbt_and_sdt_reach_modules(guest, dtanalyze):
    program = ("fbt:virtio_blk:virtblk_done:entry, sdt:::block_rq_complete "
               "{ @[probeprov] = min(1); }")
    result = guest.run(f"""
        dtrec -n '{program}' -o out/a.dtr -c 'dd if=/dev/zero of=/mnt/one count=1 conv=fsync'
        rm /mnt/one""")
    assert dtanalyze(result.out / "a.dtr").rows == [["fbt", "1"], ["sdt", "1"]]


def test_a_cgroup_stays_in_scope_across_restarts(guest, workload, dtanalyze):
    result = guest.run(f"""
        cat > service.sh <<'END'
        run_in() {{
            mkdir -p /sys/fs/cgroup/$1
            sh -c "echo \\$\\$ > /sys/fs/cgroup/$1/cgroup.procs; exec ./known_calls 1 1 $2"
            (cd /sys/fs/cgroup && rmdir -p $1)
        }}
        run_in app.slice/web 10
        run_in app.slice/web2 1000
        run_in other/app.slice/web 1000
        ./known_calls 1 1 1000
        run_in app.slice/web/docker-{CONTAINER}.scope 20
END
        dtrec --cgroup /sys/fs/cgroup/app.slice/web -n 'syscall::getppid:entry' -o out/a.dtr \
            -c 'sh service.sh'""", [workload("known_calls")])
    replayed = dtanalyze("-n", "syscall::getppid:entry { @[cgroup, zonename] = count(); }",
                         result.out / "a.dtr")
    assert replayed.rows == [["/app.slice/web", "global", "10"],
                             [f"/app.slice/web/docker-{CONTAINER}.scope", CONTAINER[:12], "20"]]
    assert "--cgroup" in replayed.stderr

"""Machines that take a boot of their own: CPUs that come late, lockdown, and a clang kernel."""

import re
from pathlib import Path

import pytest

from harness.guest import kernels
from harness.guest.rcu_tags import TaggedGuest

BLACKBOX = Path(__file__).parents[2] / "samples/blackbox.d"
CALLS_BY_CPU = 'syscall::getppid:return /execname == "known_calls"/ { @[cpu] = count(); }'


@pytest.fixture(scope="module", params=kernels.SERIES)
def roomy(request, new_guest):
    """Two CPUs are online, of 16 that are present and 128 possible. Its tests run in order.

    Newer kernels count only the 16 as possible.
    """
    with new_guest(request.param, cpus="16,maxcpus=128", kernel_arguments="maxcpus=2") as guest:
        yield guest


def test_offline_cpus_cost_no_rings_or_threads(roomy):
    result = roomy.run("""
        cat /sys/devices/system/cpu/possible /sys/devices/system/cpu/online
        cat > look.sh <<'END'
        ls /proc/$PPID/task | wc -l
        grep -h memlock /proc/$PPID/fdinfo/* | awk '{ bytes += $2 } END { print bytes }'
END
        dtrec -n syscall::getppid:entry -c 'sh look.sh' -o a.dtr""")
    possible, online, threads, bytes_in_maps = result.stdout.split()
    assert possible in ("0-127", "0-15") and online == "0-1"
    assert int(threads) <= 5
    assert 32 << 20 < int(bytes_in_maps) < 72 << 20


def test_a_cpu_is_recorded_from_its_first_moment(roomy, workload, dtanalyze):
    """More CPUs come than there are spare rings, and not in the order of their numbers."""
    late = [9, 3, 15, 4, 7]
    result = roomy.run(f"""
        cat > plug.sh <<'END'
        for cpu in {' '.join(map(str, late))}; do
            echo 1 > /sys/devices/system/cpu/cpu$cpu/online
            taskset -c $cpu ./known_calls 1 1 $((cpu * 10))
        done
END
        {roomy.unpreempted} dtrec --tree -b 1m -n syscall::getppid: -c 'sh -e plug.sh' \\
            -o out/a.dtr""",
                       [workload("known_calls")])
    assert dtanalyze("--strict", "-qn", CALLS_BY_CPU, result.out / "a.dtr").rows == [
        [str(cpu), str(cpu * 10)] for cpu in sorted(late)]


def test_sixteen_cpus_with_interrupting_samples(roomy, workload, dtanalyze):
    result = roomy.run(f"""
        for cpu in $(seq 2 15); do echo 1 > /sys/devices/system/cpu/cpu$cpu/online; done
        {roomy.unpreempted} dtrec --tree -b 2m -n 'syscall:::, profile-97' -o out/many.dtr \
            -c './known_calls 4 8 1000'""", [workload("known_calls")], timeout=400)
    assert not re.search("lost", result.stderr)
    replayed = dtanalyze("--strict", "-qn", """
        uint64_t last;
        int cpus, seen[int];
        syscall::: /timestamp < last/ { @backwards = count(); }
        syscall::: { last = timestamp; cpus += seen[cpu]++ == 0; }
        syscall::getppid:entry { self->t = timestamp; }
        syscall::getppid:return /self->t/ { @paired = count(); self->t = 0; }
        END { trace(cpus > 4); }""", result.out / "many.dtr")
    assert replayed.rows == [["1"], ["32000"]]


def test_lockdown_is_named(roomy):
    """Lockdown cannot be undone, so this comes last."""
    result = roomy.run("""
        mount -t securityfs none /sys/kernel/security
        echo confidentiality > /sys/kernel/security/lockdown
        dtrec -n 'fbt::vfs_read:entry' -d 1s -o a.dtr""", status=1)
    assert "kernel lockdown, in its confidentiality mode" in result.stderr


def test_a_kernel_with_rcu_tags(new_guest, workload, dtanalyze, tmp_path):
    """The recorder goes through tagged pointers for users, parents and cgroups, and so does D."""
    script = tmp_path / "parent.d"
    script.write_text("""syscall::getppid:entry /execname == "known_calls"/ {
        @[uid, cgroup, ppid == curthread->real_parent->tgid, curthread->cred->uid.val] = count();
        }""")
    with new_guest("6.12", kind=TaggedGuest) as guest:
        result = guest.run("""
            mkdir /sys/fs/cgroup/inside
            echo $$ > /sys/fs/cgroup/inside/cgroup.procs
            dtrec --cgroup /inside -s parent.d -o out/a.dtr -c 'su nobody -c "./known_calls 1 1 7"'
            dtrec --tree -s blackbox.d -n 'proc:::, sched:::, udp:::, ip:::' -o out/b.dtr \\
                -c './known_calls 1 1 7'""", [workload("known_calls"), script, BLACKBOX],
                           timeout=400)
        assert dtanalyze("--strict", "-q", result.out / "a.dtr").rows == [
            ["65534", "/inside", "1", "65534", "7"]]
        assert sum(int(row[1]) for row in dtanalyze("-qn", CALLS_BY_CPU,
                                                    result.out / "b.dtr").rows) == 7

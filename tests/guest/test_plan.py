"""The plan's BPF on each kernel, and what needs a whole machine."""

from harness.random_programs import EVERY_PROBE, Generator

EVERY_FACT = r"""
    struct vector { uintptr_t base; size_t size; };
    syscall::pread64:entry /arg0 == 40/ { self->p = arg1; fd[tid, execname] = arg0; }
    syscall::pread64:return /self->p && arg0 > 0/ {
        this->file = curthread->files->fdt->fd[fd[tid, execname]];
        printf("%s %s %s %s %s %d\n", stringof(copyin(self->p, arg0)),
            stringof(this->file->f_path.dentry->d_name.name), fds[fd[tid, execname]].fi_pathname,
            fds[40].fi_mount, fds[40].fi_fs, vtimestamp > 0);
        self->p = 0; }
    syscall::writev:entry { printf("%s\n", copyinstr(((struct vector *)copyin(arg1, 16))->base)); }
    syscall::fdatasync:entry /arg0 == 43/ { printf("%s\n", fds[arg0].fi_name); }"""


def test_every_kind_of_fact(guest, workload, dtanalyze, tmp_path):
    script = tmp_path / "facts.d"
    script.write_text(EVERY_FACT)
    result = guest.run("""
        dtrec --tree -s facts.d -c './buffers /mnt/data' -o out/a.dtr
        dtrec --tree -n syscall::writev:entry --with fds,stack,ustack,vtimestamp \
            -c './buffers /mnt/data' -o out/b.dtr
        rm /mnt/data""", [workload("buffers"), script])
    assert dtanalyze("--strict", "-q", result.out / "a.dtr").stdout == (
        "hello\nhello world data /mnt/data /mnt ext4 1\nwor data /mnt/data /mnt ext4 1\n"
        "anon_inode:[eventfd]\n\n")
    assert dtanalyze("-qn", "syscall::writev:entry { trace(fds[arg0].fi_pathname); }",
                     result.out / "b.dtr").rows == [["/mnt/data"]]


def test_a_path_is_as_the_process_sees_it(guest, workload, dtanalyze):
    result = guest.run("""
        mkdir -p /mnt/jail/inner
        mount -t tmpfs none /mnt/jail/inner
        cp buffers /mnt/jail
        dtrec --tree -n syscall::writev:entry --with fds -o out/a.dtr \
            -c 'chroot /mnt/jail /buffers /inner/data'
        umount /mnt/jail/inner
        rm -r /mnt/jail""", [workload("buffers")])
    assert dtanalyze("-qn", r"""syscall::writev:entry { printf("%s %s %s\n", fds[arg0].fi_pathname,
        fds[arg0].fi_mount, fds[arg0].fi_fs); }""", result.out / "a.dtr").rows == [
        ["/inner/data", "/inner", "tmpfs"]]


def test_filters_of_random_programs(guest, workload, dtanalyze, tmp_path):
    scripts = [tmp_path / f"{name}.d" for name in "ab"]
    scripts[0].write_text(Generator(1000).program())
    scripts[1].write_text(Generator(1001).stateless_program())
    result = guest.run(f"""
        dtrec --tree -n '{EVERY_PROBE}' -c ./scripted_calls -o out/all.dtr
        for name in a b; do dtrec --tree -s $name.d -c ./scripted_calls -o out/$name.dtr; done""",
                       [workload("scripted_calls"), *scripts])
    for script in scripts:
        filtered = dtanalyze("--strict", "-q", result.out / f"{script.stem}.dtr")
        assert filtered.rows
        assert filtered.stdout == dtanalyze("-qs", script, result.out / "all.dtr").stdout


def test_begin_ticks_and_end_read_kernel_variables(guest, dtanalyze, tmp_path):
    script = tmp_path / "variables.d"
    script.write_text(r"""
        BEGIN { idle = (struct task_struct *)&`init_task; printf("%s\n", idle->comm); }
        BEGIN, tick-500ms, END { printf("%s %d\n", probename, *(long *)&`total_forks); }
        END { printf("%s\n", idle->real_parent->comm); }""")
    result = guest.run("""
        echo 'for i in 1 2 3 4 5 6 7 8 9; do /bin/true; done; sleep 1.1; /bin/true' > forks.sh
        dtrec -s variables.d -c 'sh forks.sh' -o out/a.dtr""", [script])
    first, *counts, last = dtanalyze("--strict", "-q", result.out / "a.dtr").rows
    assert first == last == ["swapper/0"]
    assert [row[0] for row in counts[:3] + counts[-1:]] == ["BEGIN", *2 * ["tick-500ms"], "END"]
    forks = [int(row[1]) for row in counts]
    assert forks == sorted(forks) and forks[0] < forks[2] and forks[-1] >= forks[0] + 10

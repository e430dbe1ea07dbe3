"""What the plan copies for a program: user memory, kernel memory, fds[] and vtimestamp."""

import re

import pytest

GOT = r'printf("[%s]\n", arg0 > 0 ? stringof(copyin({}, arg0)) : "");'
PREADS = ["[hello world]", "[wor]", "[]"]


@pytest.fixture
def file(tmp_path):
    return tmp_path.resolve() / "data.txt"


@pytest.fixture
def lines(record, dtanalyze, workload, file):
    def replay(program, *flags, ask=None):
        capture = record(program, [workload("buffers"), file], *flags)
        result = dtanalyze("--strict", "-q", *(["-n", ask] if ask else []), capture)
        assert result.stderr == ""
        return result.stdout.splitlines()[:-1]
    return replay


@pytest.mark.parametrize("place", ["self->buffer", "buffer", "buffers[tid]", "self->buffers[1]",
                                   "buffers[pid, execname, probefunc]"])
def test_an_address_saved_at_entry_is_read_at_return(lines, place):
    assert lines(f"""
        syscall::pread64:entry /arg0 == 40/ {{ {place} = arg1; }}
        syscall::pread64:return /{place}/ {{ {GOT.format(place)} {place} = 0; }}""") == PREADS


def test_an_address_passes_through_more_variables_than_a_thread_holds(lines):
    relay = "".join(f"self->p{n + 1} = self->p{n} + 1; " for n in range(12))
    total = " + ".join(f"self->p{n}" for n in range(1, 13))
    assert lines(f"""
        syscall::pread64:entry /arg0 == 40/ {{ self->p0 = arg1; {relay} }}
        syscall::pread64:return /self->p0/ {{ this->p = ({total} - 78) / 12; self->p0 = 0;
            {GOT.format("this->p")} }}""") == PREADS


def test_an_address_is_read_before_the_same_probe_replaces_it(lines):
    assert lines(r"""self uintptr_t old;
        syscall::pread64:entry /arg0 >= 40 && self->old/ { printf("[%s]\n", copyinstr(self->old)); }
        syscall::pread64:entry /arg0 >= 40/ { self->old = arg1; }""")[:2] == PREADS[:2]


def test_a_constant_from_begin_takes_part_in_an_address(lines):
    assert lines(r"""
        BEGIN { skip["pread64"] = 6; }
        syscall::pread64:entry /arg0 == 40 && arg3 == 6/ {
            printf("%s\n", copyinstr(arg1 - 16 + skip[probefunc])); }""") == ["world"]


def test_both_addresses_are_copied_where_the_kernel_cannot_choose(lines):
    assert lines(r"""
        syscall::pread64:entry /arg0 == 40 && arg3 == 100/ {
            printf("%s\n", copyinstr(strlen(execname) > 3 ? arg1 + 16 : arg1)); }""") == ["wor"]


@pytest.mark.parametrize("copy", ["this->v = (struct vector *)copyin(arg1, 16 * arg2);",
                                  "this->v = (struct vector *)alloca(32); "
                                  "copyinto(arg1, 32, this->v);"])
def test_pointers_inside_copied_memory(lines, copy):
    assert lines(r"""
        struct vector { uintptr_t base; size_t size; };
        syscall::writev:entry { %s printf("%%s|%%s\n",
            copyinstr(this->v[0].base, this->v[0].size),
            copyinstr(this->v[1].base, this->v[1].size)); }""" % copy) == ["hello| world"]


def test_a_list_is_walked_across_clauses(lines):
    step = r"""syscall::write:entry /this->at/ {
        this->link = (struct link *)copyin(this->at, sizeof (struct link));
        printf("%s\n", copyinstr(this->link->name)); this->at = this->link->next; }"""
    assert lines("struct link { uintptr_t next, name; };"
                 "syscall::write:entry { this->at = arg0 == 45 ? arg1 : 0; }" + 8 * step) == [
        "one", "two", "three"]


def test_a_bad_address_fires_error(record, dtanalyze, workload, file):
    capture = record("""syscall::writev:entry { trace(copyinstr(arg0 << 12)); }
        ERROR { printf("fault at %x\\n", arg5); }""", [workload("buffers"), file])
    assert dtanalyze("-q", capture).rows == [["fault", "at", "28000"]]


def test_a_copy_is_taken_only_where_its_clause_may_run(record, dtanalyze, workload, file):
    capture = record("""syscall::pread64:entry { @ = count(); }
        syscall::pread64:entry /arg3 == 100/ { trace(copyinstr(arg1)); }""",
                     [workload("buffers"), file])
    result = dtanalyze("-qn", r'syscall::pread64:entry /arg0 == 40/ { printf("%s\n", '
                       'copyinstr(arg1)); }', capture)
    assert result.rows == [["hello", "world"]]
    assert re.search(r"\b2 ", result.stderr)


def test_kernel_pointer_chains_and_strings(lines, file):
    assert lines(r"""syscall::writev:entry {
        this->file = curthread->files->fdt->fd[arg0];
        printf("%s %s %d %o\n", stringof(this->file->f_path.dentry->d_name.name),
            curthread->group_leader->comm, curthread->in_execve, this->file->f_inode->i_mode);
        self->file = this->file; }
        syscall::writev:return { printf("%d\n", self->file->f_inode->i_size); }""") == [
        "data.txt buffers 0 100600", "11"]


FILE_REPORT = r"""syscall::fdatasync:entry { printf("%s %s %s %s %s %d %d\n",
    fds[arg0].fi_pathname, fds[arg0].fi_name, fds[arg0].fi_dirname, fds[arg0].fi_fs,
    fds[arg0].fi_mount, fds[arg0].fi_offset, fds[arg0].fi_oflags & 3); }"""


def mount_of(path):
    """The filesystem's type and where it is mounted."""
    with open("/proc/self/mounts") as mounts:
        covering = [(row[2], row[1]) for row in map(str.split, mounts)
                    if path.is_relative_to(row[1])]
    return max(reversed(covering), key=lambda mount: len(mount[1]))


@pytest.mark.parametrize("program, flags", [(FILE_REPORT, []),
                                            ("syscall::fdatasync:entry", ["--with", "fds"])],
                         ids=["asked", "with"])
def test_every_kind_of_descriptor(lines, file, program, flags):
    found = lines(program, *flags, ask=FILE_REPORT)
    assert found[0].split() == [str(file), file.name, str(file.parent), *mount_of(file), "11", "2"]
    assert [re.sub(r"\[\d+\]", "[N]", line) for line in found[1:]] == [
        "pipe:[N] pipe:[N] <none> pipefs <none> 0 1",
        "socket:[N] socket:[N] <none> sockfs <none> 0 2",
        "anon_inode:[eventfd] anon_inode:[eventfd] <none> anon_inodefs <none> 0 2",
        "<none> <none> <none> <none> <none> 0 0"]


def test_a_deep_path_is_whole(record, dtanalyze, workload, file):
    deep = file.parent.joinpath(*300 * ["d"], "data")
    deep.parent.mkdir(parents=True)
    capture = record("syscall::writev:entry { trace(fds[arg0].fi_pathname); }",
                     [workload("buffers"), deep], "-x", "strsize=1024")
    assert dtanalyze("--strict", "-q", capture).rows == [[str(deep)]]


def test_text_is_copied_no_further_than_its_bound(record, dtanalyze, workload, file):
    capture = record("syscall::writev:entry { this->base = *(uintptr_t *)copyin(arg1, 8);"
                     "trace(copyinstr(this->base, arg2)); }", [workload("buffers"), file])
    assert dtanalyze("--strict", "-q", capture).rows == [["he"]]
    more = dtanalyze("-qn", "syscall::writev:entry { "
                     "trace(copyinstr(*(uintptr_t *)copyin(arg1, 8))); }", capture)
    assert more.rows == [["he"]] and more.stderr != ""


def test_a_descriptor_that_was_open_before_recording(record, dtanalyze, file):
    with open(file, "w") as opened:
        capture = record(r"""syscall::write:entry { self->fd = arg0; }
            syscall::write:return { printf("%s %d\n", fds[self->fd].fi_pathname,
                fds[self->fd].fi_offset); }""",
                         f"bash -c 'echo 1234 >&{opened.fileno()}'", pass_fds=[opened.fileno()])
    assert dtanalyze("-q", capture).rows == [[str(file), "5"]]


def test_vtimestamp_counts_work_and_not_sleep(record, dtanalyze, workload):
    capture = record(r'syscall::getppid: { printf("%d %d\n", vtimestamp, timestamp); }',
                     [workload("buffers")])
    ran, passed = zip(*(map(int, row) for row in dtanalyze("-q", capture).rows))
    assert 0 < ran[1] - ran[0] <= passed[1] - passed[0]
    assert 29e6 < ran[2] - ran[1] <= passed[2] - passed[1] - 99e6


def test_vtimestamp_goes_on_after_every_switch(record, dtanalyze, workload):
    """Some kernels skip the tracepoint of about one switch in 5,000."""
    capture = record("""
        syscall::sched_setaffinity:return { self->ran = vtimestamp; }
        syscall::sched_setaffinity:entry /self->ran/ { @[vtimestamp > self->ran] = count(); }""",
                     [workload("hop"), "25000"])
    assert dtanalyze("-q", capture).rows == [["1", "24999"]]


def test_vtimestamp_that_starts_as_a_thread_leaves_counts_no_sleep(record, dtanalyze):
    capture = record(r"""sched:::sleep, sched:::enqueue, sched:::on-cpu /pid == $target/ {
        printf("%d\n", vtimestamp); }""", "sleep 0.3")
    ran = [int(row[0]) for row in dtanalyze("-q", capture).rows]
    assert len(ran) >= 2 and ran == sorted(ran) and ran[-1] - ran[0] < 300e6


def test_with_takes_stacks_that_the_program_does_not_ask_for(record, dtanalyze, workload):
    capture = record("syscall::getppid:entry", [workload("buffers")], "--with", "ustack,stack")
    result = dtanalyze("--strict", "-qn", "syscall::getppid:entry { ustack(); stack(); }", capture)
    assert result.stdout.count("`main") == 2 and "vmlinux`" in result.stdout


def test_a_saved_code_address_has_its_name(record, dtanalyze):
    capture = record("""syscall::rt_sigaction:entry /arg1/ {
            self->handler = *(uintptr_t *)copyin(arg1, 8); }
        syscall::rt_sigaction:return /self->handler > 1/ { @[umod(self->handler)] = count(); }""",
                     "bash -c 'trap : USR1'")
    assert [row[0] for row in dtanalyze("-q", capture).rows] == ["bash"]

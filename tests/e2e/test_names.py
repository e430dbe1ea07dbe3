"""Frames are named from the file that was mapped, wherever that file is by now."""

import lzma
import os
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from harness.process import Process, command_line, run, wait_until
from harness.stacks import (AT_GETPPID, INCOMPLETE, build_id, compile_workload, functions, only,
                            parse, split_debug)

CHAIN = ["inner", "middle", "outer"]
PLAIN = [*CHAIN, "plain", "main", "_start"]
E_SHOFF, E_SHNUM = 40, 60
PLUGIN_FLAGS = ("-shared", "-fPIC")


@pytest.fixture
def app(workload, tmp_path):
    return Path(shutil.copy(workload("call_chain"), tmp_path / "app"))


@pytest.fixture
def output_of(record, dtanalyze):
    return lambda command: dtanalyze("-q", record(AT_GETPPID, command)).stdout


def shell(*lines):
    return ["sh", "-ec", "; ".join(lines)]


def in_container(*lines):
    if os.geteuid() != 0:
        pytest.skip("making namespaces needs root")
    return ["unshare", "--mount", "--pid", "--fork", *shell(*lines)]


def chains(text, module="app"):
    """The shell calls getppid() too."""
    return [(functions(stack, module), count) for stack, count in parse(text).items()
            if functions(stack, module)]


def stop_once_it_holds_a_namespace(recorder):
    def holds():
        recorder.signal(signal.SIGSTOP)
        if "mnt:[" in run("ls", "-l", f"/proc/{recorder.pid}/fd", status=None).stdout:
            return True
        recorder.signal(signal.SIGCONT)
    wait_until(holds, "the recorder to hold the container")


def test_short_runs_at_different_addresses_are_one_key(output_of, app):
    text = output_of(shell(f"for i in $(seq 50); do {app} plain; done"))
    assert chains(text) == [(PLAIN, 50)]


def test_the_capture_needs_no_binary(record, dtanalyze, app):
    capture = record(AT_GETPPID, [app, "plain"])
    app.unlink()
    assert chains(dtanalyze("-q", capture).stdout) == [(PLAIN, 1)]


@pytest.mark.parametrize("flags", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_a_binary_replaced_between_runs(output_of, tmp_path, flags):
    old = compile_workload("call_chain", tmp_path / "app", flags)
    new = compile_workload("call_chain", tmp_path / "new", flags, "-Douter=upgraded")
    text = output_of(shell(f"{old} plain", "sleep 0.3", f"mv {new} {old}", f"{old} plain",
                           "sleep 0.3", f"rm {old}"))
    assert sorted(chains(text)) == [(PLAIN, 1), (["inner", "middle", "upgraded", *PLAIN[3:]], 1)]


def test_a_binary_overwritten_in_place_never_lends_its_names(output_of, tmp_path):
    old = compile_workload("call_chain", tmp_path / "app")
    new = compile_workload("call_chain", tmp_path / "new", "-Dinner=upgraded")
    text = output_of(shell(f"{old} plain", f"cat {new} > {old}", f"{old} thread"))
    assert [names for names, _ in chains(text) if "upgraded" in names] == [
        ["upgraded", "middle", "outer", "thread_start"]]


def test_a_binary_deleted_before_the_recording(bpf, dtrec, dtanalyze, app, tmp_path):
    with Process([app, "wait"], stdin=subprocess.PIPE) as target:
        target.wait_for("ready")
        app.unlink()
        compile_workload("call_chain", app, "-Douter=upgraded")
        with dtrec.start("--tree", "-p", target.pid, "-n", AT_GETPPID,
                         "-o", tmp_path / "c.dtr") as recorder:
            recorder.wait_for("matched")
            target.finish(input="\n")
            recorder.finish()
    assert chains(dtanalyze("-q", tmp_path / "c.dtr").stdout) == [
        ([*CHAIN, "when_told", "main", "_start"], 1)]


@pytest.mark.parametrize("when, flags, arguments", [
    ("before", "", []), ("before", "-no-pie -fuse-ld=lld", ["file"]),
    ("during", "-fuse-ld=lld", []), ("during", "-Wl,-z,noseparate-code", ["file"])])
def test_text_that_is_remapped(bpf, dtrec, dtanalyze, tmp_path, when, flags, arguments):
    program = command_line([compile_workload("remapped", tmp_path / "app", *flags.split()),
                            *arguments])
    first = "echo ready; read go" if when == "during" else ":"
    with Process(shell(first, f"exec {program}"), stdin=subprocess.PIPE, bufsize=0) as target:
        target.wait_for("ready")
        with dtrec.start("--tree", "-p", target.pid, "-n", AT_GETPPID,
                         "-o", tmp_path / "c.dtr") as recorder:
            recorder.wait_for("matched")
            if when == "during":
                target.popen.stdin.write(b"\n")
                target.wait_for("ready\nready")
                # The recorder has seen the copy once it has passed the time at which it was made.
                size = (tmp_path / "c.dtr").stat().st_size
                for _ in range(2):
                    wait_until(lambda: (tmp_path / "c.dtr").stat().st_size > size, "a round")
                    size = (tmp_path / "c.dtr").stat().st_size
            target.finish(input="\n")
            recorder.finish()
    assert chains(dtanalyze("-q", tmp_path / "c.dtr").stdout) == [
        (["hot_inner", "hot_outer", "main", "_start"], 1)]


def test_a_library_that_takes_anothers_address(record, dtanalyze, app, tmp_path):
    libraries = [compile_workload("plugin", tmp_path / f"{name}.so", *PLUGIN_FLAGS,
                                  f"-DNAME={name}_work") for name in ("one", "two")]
    command = command_line([app, "plugins", *libraries])
    text = dtanalyze("-q", record(AT_GETPPID, shell(f"{command} > {tmp_path}/addresses"))).stdout
    first, second = (tmp_path / "addresses").read_text().split()
    assert first == second
    assert chains(text, "one.so") == [(["one_work", "plugin_run"], 1)]
    assert chains(text, "two.so") == [(["two_work", "plugin_run"], 1)]


def test_a_binary_that_only_a_container_has(output_of, app, tmp_path):
    inside = tmp_path / "inside"
    inside.mkdir()
    compile_workload("call_chain", inside / "app", "-Douter=impostor")
    text = output_of(in_container(f"mount -t tmpfs none {inside}", f"cp {app} {inside}",
                                  f"{inside}/app plain", "sleep 0.3"))
    assert chains(text) == [(PLAIN, 1)]


def test_a_container_that_is_gone_before_its_program_is_seen(bpf, dtrec, dtanalyze, app, tmp_path):
    """The recorder stands still from before the program starts until its container has ended."""
    inside, capture = tmp_path / "inside", tmp_path / "c.dtr"
    inside.mkdir()
    container = command_line(in_container(f"mount -t tmpfs none {inside}", f"cp {app} {inside}",
                                          f"while [ ! -e {tmp_path}/go ]; do sleep 0.05; done",
                                          f"exec {inside}/app plain"))
    with Process(shell("read go", container, "echo gone", "read go"), stdin=subprocess.PIPE,
                 bufsize=0) as target:
        with dtrec.start("--tree", "-p", target.pid, "-n", AT_GETPPID, "-o", capture) as recorder:
            recorder.wait_for("matched")
            target.popen.stdin.write(b"\n")
            stop_once_it_holds_a_namespace(recorder)
            (tmp_path / "go").touch()
            target.wait_for("gone")
            recorder.signal(signal.SIGCONT)
            target.finish(input="\n")
            recorder.finish()
    assert chains(dtanalyze("-q", capture).stdout) == [(PLAIN, 1)]


def test_rules_that_only_the_debug_file_has(output_of, tmp_path):
    program = compile_workload("call_chain", tmp_path / "app", "-fno-asynchronous-unwind-tables")
    run("objcopy", f"--add-gnu-debuglink={split_debug(program, tmp_path / 'app.debug')}", program)
    assert chains(output_of([program, "plain"])) == [(PLAIN, 1)]


def test_a_stripped_binary_has_whole_stacks_of_offsets(output_of, app):
    run("strip", app)
    stack = only(output_of([app, "plain"]))
    assert [name[:2] for name in functions(stack, "app")] == ["0x"] * len(PLAIN)
    assert INCOMPLETE not in stack


def test_a_binary_without_section_headers_has_whole_stacks(output_of, app):
    with open(app, "r+b") as file:
        for place, size in (E_SHOFF, 8), (E_SHNUM, 4):
            file.seek(place)
            file.write(bytes(size))
    stack = only(output_of([app, "plain"]))
    assert len(functions(stack, "app")) == len(PLAIN)
    assert INCOMPLETE not in stack


def test_an_absurd_register_number_costs_no_memory(release, bpf, dtanalyze, tmp_path):
    """The rule says that register 100,000,000 is undefined."""
    rule = '__asm__(".cfi_escape 7, 0x80, 0xc2, 0xd7, 0x2f")'
    program = compile_workload("plugin", tmp_path / "bad.so", *PLUGIN_FLAGS,
                               f"-DBEFORE_CALL={rule}")
    app = compile_workload("call_chain", tmp_path / "app")
    with release("dtrec").start("--tree", "-n", AT_GETPPID.replace("100", "7"), "-o",
                                tmp_path / "c.dtr", "-c", f"{app} plugins {program}") as recorder:
        assert os.wait4(recorder.pid, 0)[2].ru_maxrss < 1 << 20
    assert chains(dtanalyze("-q", tmp_path / "c.dtr").stdout)[0][0][:3] == CHAIN


def test_thousands_of_sections_over_the_same_bytes_cost_no_memory(release, bpf, dtanalyze, app,
                                                                  tmp_path):
    """Read one by one, these notes would take 2 GB."""
    code = bytearray(app.read_bytes())
    code += bytes(-len(code) % 8)
    notes = struct.pack("<IIQQQQIIQQ", 0, 7, 0, 0, len(code), 1 << 20, 0, 0, 4, 0)
    code += b"\xff" * (1 << 20)
    struct.pack_into("<Q", code, E_SHOFF, len(code))
    struct.pack_into("<HH", code, E_SHNUM, 2001, 0)
    app.write_bytes(code + bytes(len(notes)) + 2000 * notes)
    with release("dtrec").start("--tree", "-n", AT_GETPPID, "-o", tmp_path / "c.dtr",
                                "-c", f"{app} plain") as recorder:
        assert os.wait4(recorder.pid, 0)[2].ru_maxrss < 1 << 20
    assert only(dtanalyze("-q", tmp_path / "c.dtr").stdout)[0].startswith("libc.so.6`getppid+")


def test_names_from_gnu_debugdata(output_of, app, tmp_path):
    symbols = split_debug(app, tmp_path / "symbols")
    run("strip", "--strip-debug", symbols)
    (tmp_path / "packed").write_bytes(lzma.compress(symbols.read_bytes()))
    symbols.unlink()
    run("objcopy", "--add-section", f".gnu_debugdata={tmp_path}/packed", app)
    assert chains(output_of([app, "plain"])) == [(PLAIN, 1)]


@pytest.mark.parametrize("flags", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_names_through_a_debug_link_to_the_same_build(output_of, tmp_path, flags):
    program = compile_workload("call_chain", tmp_path / "app", flags)
    debug = split_debug(program, tmp_path / ".debug/app.debug")
    run("objcopy", f"--add-gnu-debuglink={debug}", program)
    assert chains(output_of([program, "plain"])) == [(PLAIN, 1)]

    split_debug(compile_workload("call_chain", tmp_path / "other", flags, "-Douter=wrong"), debug)
    assert all(name.startswith("0x") for name in chains(output_of([program, "plain"]))[0][0])


def test_names_from_a_containers_build_id_directory(output_of, app, tmp_path):
    name = build_id(app)
    split_debug(app, tmp_path / f"debug/.build-id/{name[:2]}/{name[2:]}.debug")
    # The container ends just after the only stack is taken.
    text = output_of(in_container(f"mount --bind {tmp_path}/debug /usr/lib/debug",
                                  f"(sleep 0.5; echo) | {app} wait"))
    assert chains(text) == [([*CHAIN, "when_told", "main", "_start"], 1)]


@pytest.mark.parametrize("section", [".symtab", ".strtab", ".eh_frame", ".eh_frame_hdr"])
def test_a_damaged_section_costs_only_its_file(output_of, app, section):
    row = next(line.split("]")[1].split() for line in run("readelf", "-SW", app).stdout.splitlines()
               if f" {section} " in line)
    offset, size = int(row[3], 16), int(row[4], 16)
    with open(app, "r+b") as file:
        file.seek(offset)
        file.write(bytes(37 * i % 251 for i in range(size)))
    stack = only(output_of([app, "plain"]))
    assert stack[0].startswith("libc.so.6`getppid+")
    assert stack[1].startswith("app`")


def test_cxx_names_are_demangled(output_of, workload):
    assert functions(only(output_of([workload("mangled_names")])), "mangled_names") == [
        "shop::twice<long>(long)", "shop::Cart::add(char const*, int)", "main", "_start"]


def test_processes_that_start_while_reports_are_lost(bpf, dtrec, dtanalyze, app, tmp_path):
    """The recorder stands still while more is mapped than the kernel can hold for it."""
    script = shell("read go", "for i in $(seq 1200); do /bin/true; done", f"exec {app} wait")
    with Process(script, stdin=subprocess.PIPE, bufsize=0) as target:
        with dtrec.start("--tree", "-p", target.pid, "-n", AT_GETPPID,
                         "-o", tmp_path / "c.dtr") as recorder:
            recorder.wait_for("matched")
            recorder.signal(signal.SIGSTOP)
            target.popen.stdin.write(b"\n")
            target.wait_for("ready")
            recorder.signal(signal.SIGCONT)
            recorder.wait_for("reports of mapped files were missed")
            target.finish(input="\n")
            recorder.finish()
    assert chains(dtanalyze("-q", tmp_path / "c.dtr").stdout) == [
        ([*CHAIN, "when_told", "main", "_start"], 1)]


def test_descriptors_stay_flat_as_programs_come_and_go(bpf, release, dtanalyze, app, tmp_path):
    """The recorder may have 100 of these files open at a time."""
    runs = f"for i in $(seq 150); do cp {app} {app}$i; {app}$i plain; sleep 0.02; rm {app}$i; done"
    recorder = command_line([release("dtrec").path, "--tree", "-n", AT_GETPPID,
                             "-c", command_line(shell(runs)), "-o", tmp_path / "c.dtr"])
    run("sh", "-c", f"ulimit -n 400; exec {recorder}")
    assert dtanalyze("-q", tmp_path / "c.dtr").stdout.count("`outer+") > 120

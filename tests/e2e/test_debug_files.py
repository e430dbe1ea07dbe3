"""Debug files that turn up later improve a capture of a stripped program."""

import shutil
import socket
import threading
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import pytest

from harness.stacks import (AT_GETPPID, WORKLOADS, build_id, compile_workload, functions, only,
                            split_debug)

IMPROVED = ["inner", "folded", "middle", "outer", "plain", "main", "_start"]


def line_of(function):
    lines = (WORKLOADS / "call_chain.c").read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if f"/* line of {function} */" in line)


def stripped_run(record, directory, *flags, compiler="gcc"):
    program = compile_workload("call_chain", directory / "app", *flags, compiler=compiler)
    whole = shutil.copy(program, directory / "whole")
    debug = split_debug(program, directory / "files/some/where/app.debug")
    return SimpleNamespace(capture=record(AT_GETPPID, [program, "plain"]), debug=debug, whole=whole,
                           directory=directory / "files", build_id=build_id(program),
                           program=program)


@pytest.fixture(scope="module")
def old(record, tmp_path_factory):
    return stripped_run(record, tmp_path_factory.mktemp("stripped"))


@pytest.fixture(scope="module")
def other_build(tmp_path_factory):
    return compile_workload("call_chain", tmp_path_factory.mktemp("other") / "app", "-Douter=wrong")


def place(source, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, path)


def is_nameless(text):
    return all(name.startswith("0x") for name in functions(only(text), "app"))


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-gdwarf-5"), ("gcc", "-gdwarf-4 -no-pie"), ("clang", "-fuse-ld=lld"), ("gcc", "-m32"),
])
def test_static_functions_inlined_frames_and_lines(record, dtanalyze, tmp_path, compiler, flags):
    run = stripped_run(record, tmp_path, *flags.split(), compiler=compiler)
    assert is_nameless(dtanalyze("-q", run.capture).stdout)
    stack = only(dtanalyze("-q", "--debug-dir", run.directory, run.capture).stdout)
    assert functions(stack, "app") == IMPROVED
    inner, folded, middle = [frame for frame in stack if frame.startswith("app`")][:3]
    assert inner.endswith(f" at call_chain.c:{line_of('inner')}")
    assert folded.endswith(f" at call_chain.c:{line_of('folded')} (inlined)")
    assert middle.endswith(f" at call_chain.c:{line_of('middle')}")


def test_an_unstripped_binary_will_do(old, dtanalyze, tmp_path):
    place(old.program, tmp_path / "a-stripped")
    place(old.whole, tmp_path / "b-whole")
    place(old.program, tmp_path / "c-stripped")
    text = dtanalyze("-q", "--debug-dir", tmp_path, old.capture).stdout
    assert functions(only(text), "app") == IMPROVED


def test_ufunc_finds_static_functions(record, dtanalyze, old):
    program = "profile-999 /arg1/ { @[ufunc(arg1)] = count(); }"
    capture = record(program, [old.program, "spin", 100])
    assert dtanalyze("-q", "--debug-dir", old.directory, capture).rows[-1][0] == "app`hot"


def test_another_builds_file_is_not_used(old, other_build, dtanalyze, tmp_path):
    place(other_build, tmp_path / f".build-id/{old.build_id[:2]}/{old.build_id[2:]}.debug")
    result = dtanalyze("-q", "--debug-dir", tmp_path, old.capture)
    assert is_nameless(result.stdout)
    assert "no debug file has the build ID" in result.stderr


def test_a_cut_debug_file_costs_only_its_names(old, dtanalyze, tmp_path):
    whole = old.debug.read_bytes()
    for size in range(0, len(whole), len(whole) // 8):
        (tmp_path / "app.debug").write_bytes(whole[:size])
        stack = only(dtanalyze("-q", "--debug-dir", tmp_path, old.capture).stdout)
        assert stack[0].startswith("libc.so.6`getppid+")


def test_a_directory_that_is_missing(old, dtanalyze, tmp_path):
    result = dtanalyze("--debug-dir", tmp_path / "none", old.capture, status=1)
    assert f"cannot look for debug files in {tmp_path}/none: No such file" in result.stderr


@contextmanager
def serving(directory, stalls=0):
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if len(requests) < stalls:
                requests.append(self.path)
                self.rfile.read()  # until the client gives up
            else:
                super().do_GET()

        def log_message(self, *_):
            requests.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=directory)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


@pytest.fixture
def analyze(old, dtanalyze, tmp_path):
    def with_own_cache(*flags, **environment):
        return dtanalyze("-q", *flags, old.capture, env={
            "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache"), "no_proxy": "*", **environment})
    return with_own_cache


def test_a_server_is_asked_only_when_named(old, analyze, tmp_path):
    place(old.debug, tmp_path / f"served/buildid/{old.build_id}/debuginfo")
    with serving(tmp_path / "served") as (url, requests):
        assert is_nameless(analyze(DEBUGINFOD_URLS=url).stdout)
        assert is_nameless(analyze("--debug-dir", WORKLOADS, DEBUGINFOD_URLS=url).stdout)
        assert requests == []
        assert functions(only(analyze("--debuginfod", url).stdout), "app") == IMPROVED


def test_a_server_that_sends_another_build(old, other_build, analyze, tmp_path):
    place(other_build, tmp_path / f"served/buildid/{old.build_id}/debuginfo")
    with serving(tmp_path / "served") as (url, _):
        result = analyze("--debuginfod", url)
    assert is_nameless(result.stdout)
    assert f"build ID {old.build_id} is not of that build" in result.stderr


def test_one_timeout_does_not_end_the_search(analyze, tmp_path):
    with serving(tmp_path, stalls=1) as (url, requests):
        result = analyze("--debuginfod", url, DEBUGINFOD_TIMEOUT="1", DEBUGINFOD_RETRY_LIMIT="0")
    assert len(set(requests)) > 1
    assert requests[0].split("/")[2] in result.stderr and "took too long" in result.stderr


def test_a_server_that_is_down_is_mentioned_once(analyze):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        result = analyze("--debuginfod", f"http://127.0.0.1:{closed.getsockname()[1]}")
    assert is_nameless(result.stdout)
    assert result.stderr.count("cannot get debug files from the debuginfod server") == 1

"""The fixtures of every test, and the closing line of a run."""

import os
import shutil
import tempfile
from collections import Counter
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from unittest import mock

import pytest

from harness import build, mixed, sanitizers
from harness.guest import kernels, machine
from harness.privilege import NOBODY, why_no_bpf
from harness.process import Program, command_line


def unavailable(reason):
    """CI runs as root on a machine that has everything, so there a skip would hide a fault."""
    if os.environ.get("CI") == "true" and os.geteuid() == 0:
        pytest.fail(f"CI must be able to run this test, but {reason}")
    pytest.skip(reason)


@pytest.fixture(scope="session", autouse=True)
def sanitizer_reports():
    with tempfile.TemporaryDirectory(prefix="dt-reports-") as directory:
        sanitizers.collect_in(Path(directory))
        yield
        sanitizers.check()


@pytest.fixture(autouse=True)
def no_sanitizer_report():
    yield
    sanitizers.check()


@pytest.fixture(scope="session")
def bpf():
    """Skips the test where BPF may not be loaded."""
    if reason := why_no_bpf():
        unavailable(reason)


@pytest.fixture(scope="session")
def dtrec():
    """A test that attaches probes with it also asks for `bpf`."""
    return Program(build.UNDER_TEST / "dtrec")


@pytest.fixture(scope="session")
def dtanalyze():
    return Program(build.UNDER_TEST / "dtanalyze")


@pytest.fixture(scope="session")
def dttool():
    return Program(build.UNDER_TEST / "dttool")


@pytest.fixture(scope="session")
def release():
    """release("dtanalyze") has no sanitizers, for tests of memory use and resource limits."""
    return lambda name: Program(build.RELEASE / name)


@pytest.fixture(scope="session")
def workload():
    return build.workload


@pytest.fixture(scope="session")
def record(bpf, dtrec, tmp_path_factory):
    """record(program, command, *flags) records the command's tree and returns the capture.

    The program is D text or a script's Path; the command is a list of words or one string.
    """
    def record_tree(program, command, *flags, **options):
        capture = tmp_path_factory.mktemp("capture") / "capture.dtr"
        text = command if isinstance(command, str) else command_line(command)
        dtrec("--tree", "-s" if isinstance(program, Path) else "-n", program, "-c", text,
              "-o", capture, *flags, **options)
        return capture
    return record_tree


@pytest.fixture(scope="module")
def slow_interpreters(tmp_path_factory):
    with mock.patch.dict(os.environ, mixed.slow_start(tmp_path_factory.mktemp("startup"))):
        yield


@pytest.fixture
def unprivileged():
    """unprivileged(dtanalyze, *arguments) runs it without root, on copies of Path arguments.

    It runs in the directory of the copies, which also holds any files given as `beside`.
    """
    with tempfile.TemporaryDirectory(prefix="dt-public-") as directory:
        os.chmod(directory, 0o777)

        def publish(word):
            if not isinstance(word, Path):
                return word
            copy = Path(shutil.copy(word, directory))
            copy.chmod(0o755)
            return copy

        def run(program, *arguments, beside=(), **options):
            for path in beside:
                publish(path)
            if os.geteuid() == 0:
                options.update(user=NOBODY, group=NOBODY, extra_groups=[])
            copy = Program(publish(program.path))
            return copy(*map(publish, arguments), cwd=directory, **options)
        yield run


@pytest.fixture(scope="session")
def new_guest():
    """`with new_guest("6.12", cpus=16) as guest:` is a boot that no other test shares."""
    def create(series, kind=machine.Guest, **options):
        if tool := machine.missing_tool():
            unavailable(f"{tool} is not installed")
        try:
            return kind(series, **options)
        except kernels.NoKernel as reason:
            unavailable(str(reason))
    return create


@pytest.fixture(scope="session")
def kernel_headers():
    """kernel_headers("6.1") lists a few of that kernel's own header files."""
    def fetch(series):
        try:
            return kernels.headers(series)
        except kernels.NoKernel as reason:
            unavailable(str(reason))
    return fetch


@pytest.fixture(scope="session")
def shared_guest(new_guest):
    """shared_guest("6.1") has a disk on /mnt. Tests share it, so leave it as you found it."""
    with ExitStack() as guests:
        yield cache(lambda series: guests.enter_context(
            new_guest(series, disk_mb=256, modules=["loop", "brd", "mq-deadline"])))


@pytest.fixture(scope="module", params=kernels.SERIES)
def guest(request, shared_guest):
    """Runs the test once in the shared guest of each kernel."""
    return shared_guest(request.param)


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if not reporter or not reporter.stats or hasattr(config, "workerinput"):
        return
    counts = Counter({outcome: len(reports) for outcome, reports in reporter.stats.items()})
    for report in reporter.stats.get("passed", []):
        if cases := dict(report.user_properties).get("cases"):
            counts.update(cases)
            counts["passed"] -= 1
    reporter.write_line(f"{counts['passed']} passed, {counts['failed'] + counts['error']} failed, "
                        f"{counts['skipped'] + counts['xfailed']} skipped")

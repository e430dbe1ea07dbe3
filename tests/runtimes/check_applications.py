"""Profiles of real applications under each interpreter. check.sh runs these."""

import os
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import mixed
from harness.process import run
from harness.stacks import INCOMPLETE, WORKLOADS, parse, share

PROFILE = ("syscall::getppid:entry { self->on = 1; } syscall::getpgrp:entry, syscall::getpgid:entry"
           " { self->on = 0; } profile-499 /self->on/ { @[jstack(1000)] = count(); }")

# pydoc renders the manuals of the standard library's own modules as HTML.
PYDOC = """
import argparse, asyncio, decimal, email.message, logging, os, pydoc, tarfile, time, unittest
def main():
    os.getppid()
    end = time.process_time() + 12
    while time.process_time() < end:
        for module in argparse, asyncio, decimal, email.message, logging, tarfile, unittest:
            pydoc.html.document(module)
    os.getpgrp()
main()
"""

RDOC = """
require "rdoc/rdoc"
def main
  Process.ppid
  RDoc::RDoc.new.document(["-q", "-o", ARGV[0], *%w[net optparse.rb uri].map {
    |name| File.join(RbConfig::CONFIG["rubylibdir"], name) }])
  Process.getpgrp
end
main
"""


def assert_whole(stacks, outermost):
    """Every frame must have a name, and the chain must reach the application's start."""
    whole = sum(count for stack, count in stacks.items()
                if INCOMPLETE not in stack and mixed.names(stack)[-2:] == outermost and
                not any("[unknown]" in frame for frame in stack))
    print(f"{whole / stacks.total():.2%} of {stacks.total()} samples have the whole chain")
    assert whole >= 0.99 * stacks.total()


@pytest.mark.parametrize("python", mixed.PYTHONS)
def test_pydoc(python, record, dtanalyze):
    capture = record(PROFILE, [python, "-c", PYDOC], timeout=600)
    assert_whole(parse(dtanalyze("-q", capture).stdout), ["main", "<module>"])


@pytest.mark.parametrize("ruby", mixed.RUBIES)
def test_rdoc(ruby, record, dtanalyze, tmp_path):
    capture = record(PROFILE, [ruby, "-e", RDOC, tmp_path / "doc"], timeout=600)
    assert_whole(parse(dtanalyze("-q", capture).stdout), ["main", "<main>"])


@pytest.mark.parametrize("java", mixed.JAVAS)
def test_javac_to_its_exit(java, record, dtanalyze, tmp_path):
    capture = record('profile-499 /execname == "javac"/ { @[jstack(1000)] = count(); }',
                     [Path(java).with_name("javac"), "-d", tmp_path, *WORKLOADS.glob("*.java")])
    stacks = parse(dtanalyze("-q", capture).stdout)
    whole = 1 - share(stacks, INCOMPLETE)
    print(f"{whole:.2%} of {stacks.total()} samples have the whole chain")
    assert any("com.sun.tools.javac.Main.main" in mixed.names(stack) for stack in stacks)
    assert whole >= 0.99


def shares(leaves):
    return {leaf: 100 * count / leaves.total() for leaf, count in leaves.items()}


@pytest.mark.parametrize("python", mixed.PYTHONS)
def test_py_spy_agrees(python, bpf, dtrec, dtanalyze, tmp_path):
    """Each profiles a run of its own, since py-spy's pauses would move the other's samples."""
    if not shutil.which("py-spy"):
        pytest.skip("py-spy is not installed")
    script = tmp_path / "app.py"
    script.write_text(PYDOC)
    dtrec("--tree", "-n", PROFILE, "-c", f"{python} {script}", "-o", tmp_path / "c.dtr",
          timeout=600)
    ours, theirs = Counter(), Counter()
    for stack, count in parse(dtanalyze("-q", tmp_path / "c.dtr").stdout).items():
        for name, path, _ in mixed.calls(stack)[:1]:
            ours[name.split(".")[-1], os.path.basename(path)] += count
    run("py-spy", "record", "-r", "250", "-f", "raw", "--full-filenames", "-o", tmp_path / "raw",
        "--", python, script, stdout=subprocess.DEVNULL, status=None, timeout=600)
    for line in (tmp_path / "raw").read_text().splitlines():
        frames, count = line.rsplit(" ", 1)
        if ";main (" in frames:
            name, place = frames.split(";")[-1].split(" (", 1)
            theirs[name, os.path.basename(place.rstrip(")").rsplit(":", 1)[0])] += int(count)
    top = {leaf for leaves in (ours, theirs) for leaf, _ in leaves.most_common(10)}
    gap = max(abs(shares(ours).get(leaf, 0) - shares(theirs).get(leaf, 0)) for leaf in top)
    print(f"the top functions' shares of {ours.total()} and {theirs.total()} samples differ by "
          f"{gap:.1f} points at most; the first has {max(shares(ours).values()):.1f}%")
    assert gap <= 3

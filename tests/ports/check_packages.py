"""The .deb files, the static programs and a fresh clone: make test-packages."""

import shutil

import pytest

from harness.build import PROGRAMS, RELEASE, ROOT
from harness.installed import records_and_analyzes
from harness.process import run


@pytest.fixture(scope="module")
def debs():
    found = {path.name.split("_")[0]: path for path in RELEASE.glob("deb/*.deb")}
    assert set(found) == {"dtrec", "dtanalyze", "dtrec-common"}
    return found


def test_lintian_has_nothing_to_say(debs):
    assert run("lintian", "--fail-on", "error,warning", *debs.values(), timeout=600).stdout == ""


def test_the_analyzer_is_apart_from_the_recorder(debs):
    assert "libbpf" in run("dpkg-deb", "--field", debs["dtrec"], "Depends").stdout
    assert "libbpf" not in run("dpkg-deb", "--field", debs["dtanalyze"], "Depends").stdout
    files = [row[-1] for deb in debs.values() for row in run("dpkg-deb", "--contents", deb).rows
             if not row[-1].endswith("/")]
    assert len(files) == len(set(files))


def test_the_packages_record_and_analyze(bpf, debs, tmp_path):
    for deb in debs.values():
        run("dpkg-deb", "--extract", deb, tmp_path / "root")
    records_and_analyzes(tmp_path / "root/usr/bin", tmp_path)
    run(tmp_path / "root/usr/bin/dtanalyze", "--explore", "c.html", "c.dtr", cwd=tmp_path)


def test_the_static_programs_record_and_analyze(bpf, tmp_path):
    for name in PROGRAMS:
        program = shutil.copy(RELEASE / "static" / name, tmp_path)
        assert "no dynamic section" in run("readelf", "--dynamic", program).stdout
    records_and_analyzes(tmp_path, tmp_path, ROOT / "samples/syscall-counts.d")


def test_a_clone_installs_and_is_then_not_needed(bpf, tmp_path):
    clone = tmp_path / "clone"
    run("git", "clone", "-q", f"file://{ROOT}", clone)
    run("make", "-sj2", "install", "CFLAGS=-O0", f"PREFIX={tmp_path}/prefix", cwd=clone,
        timeout=1800, env={"MAKEFLAGS": ""})
    shutil.rmtree(clone)
    records_and_analyzes(tmp_path / "prefix/bin", tmp_path)

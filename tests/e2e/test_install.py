"""make install, staged and then moved. tests/ports/check_packages.py has the slower ways."""

import re
import shutil

import pytest

from harness.build import PROGRAMS, RELEASE, ROOT, exclusively
from harness.installed import records_and_analyzes
from harness.process import run


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    stage = tmp_path_factory.mktemp("the stage")
    with exclusively(RELEASE):
        run("make", "-s", "install", "PREFIX=/opt/dt", f"DESTDIR={stage}", cwd=ROOT, timeout=900,
            env={"MAKEFLAGS": ""})
    return stage / "opt/dt"


def options_of(*words):
    return set(re.findall(r"^  (?:-\w, )?(--?[\w-]+)", run(*words, "--help").stdout, re.M))


def completions(prefix, *words):
    script = ('source "$0/share/bash-completion/completions/$1"; PATH=$0/bin:$PATH; '
              'COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); '
              '"_$1" "$1" "${@: -1}" "${@: -2:1}"; printf "%s " "${COMPREPLY[@]}"')
    return set(run("bash", "-c", script, prefix, *words, cwd=prefix).stdout.split())


def test_it_records_and_analyzes_with_samples_by_name(bpf, prefix, tmp_path):
    records_and_analyzes(prefix / "bin", tmp_path)


def test_the_optional_programs_install_below_any_name(tmp_path):
    with exclusively(RELEASE):
        run("make", "-s", "install-dtrace", "install-dtfleet", f"DESTDIR={tmp_path}/a b", cwd=ROOT,
            timeout=900, env={"MAKEFLAGS": ""})
    for program in "sbin/dtrace", "bin/dtfleet":
        assert "usage" in run(tmp_path / "a b/usr/local" / program, "--help").stdout.lower()


def test_a_file_comes_before_a_sample(prefix, tmp_path):
    (tmp_path / "errinfo.d").write_text("BEGIN { trace(41 + 1); exit(0); }")
    dtanalyze = prefix / "bin/dtanalyze"
    assert run(dtanalyze, "-qs", "errinfo.d", cwd=tmp_path).rows == [["42"]]
    assert "no-such" in run(dtanalyze, "-qs", "no-such", cwd=tmp_path, status=1).stderr


def test_the_unit_names_the_prefix(prefix):
    unit = (prefix / "lib/systemd/system/dtrec.service").read_text()
    paths = re.findall(r"=/opt/dt/(\S+)", unit)
    assert len(paths) == 2
    assert all((prefix / path).exists() for path in paths)


@pytest.mark.skipif(not shutil.which("man"), reason="man is not installed")
@pytest.mark.parametrize("words", [*PROGRAMS, "dttool cut"])
def test_the_manual_page_has_every_option(prefix, words):
    program, *command = words.split()
    page = run("man", "--warnings", "-l", prefix / f"share/man/man1/{program}.1")
    assert page.stderr == ""
    listed = set(re.findall(r"^ {7}(?:-\w, )?(--?[\w-]+)", page.stdout, re.M))
    assert "--help" in options_of(prefix / "bin" / program, *command) <= listed


def test_completion(prefix):
    assert options_of(prefix / "bin/dtrec") <= completions(prefix, "dtrec", "-")
    assert completions(prefix, "dtanalyze", "--stri") == {"--strict"}
    assert completions(prefix, "dtanalyze", "-s", "errin") == {"errinfo.d"}
    assert completions(prefix, "dttool", "re") == {"repair", "redact"}
    assert completions(prefix, "dttool", "import", "--k") == {"--kallsyms"}

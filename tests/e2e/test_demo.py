"""`make demo` answers its three questions, with privilege and without."""

import re

from harness.build import ROOT, UNDER_TEST
from harness.process import Program, run
from harness.viewer import bare_viewer

FALLBACK = "Recording is not possible here"


def check_answers(output):
    _, _, calls, latency, files, _ = output.split("\n== ")
    assert int(re.search(r"grep +read +(\d+)", calls)[1]) > 500
    assert re.search(r"\d+ \|@+ +\d+", latency)
    assert len(re.findall(r"^ +\S+ +\d{5,}$", files, re.MULTILINE)) == 8


def test_demo_records(bpf, tmp_path):
    viewer = bare_viewer().read_text()
    output = run(ROOT / "samples/demo.sh", UNDER_TEST, tmp_path / "demo.dtr", timeout=180).stdout
    assert FALLBACK not in output
    check_answers(output)
    assert output.endswith(f"Open file://{tmp_path}/demo.html\n")
    assert (tmp_path / "demo.html").read_text().startswith(viewer)


def test_demo_without_privilege_uses_the_sample(unprivileged):
    files = [ROOT / "samples/grep.dtr", UNDER_TEST / "dtrec", UNDER_TEST / "dtanalyze"]
    result = unprivileged(Program(ROOT / "samples/demo.sh"), ".", "demo.dtr", beside=files)
    assert FALLBACK in result.stdout
    assert "dtrec: " in result.stderr
    check_answers(result.stdout)

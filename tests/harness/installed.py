"""The check that every way of installing must pass."""

from pathlib import Path

from harness.process import run


def records_and_analyzes(programs: Path, work: Path, script: str | Path = "syscall-counts") -> None:
    """Runs the programs by name, from a directory that is far from any checkout."""
    options = {"PATH": f"{programs}:/usr/bin:/bin"}
    run("dtrec", "--tree", "-s", script, "-o", "c.dtr", "-c",
        "dd if=/dev/zero of=/dev/null count=7 status=none", cwd=work, env=options)
    run("dttool", "verify", "c.dtr", cwd=work, env=options)
    result = run("dtanalyze", "-s", script, "c.dtr", cwd=work, env=options)
    assert ["dd", "write", "7"] in result.rows

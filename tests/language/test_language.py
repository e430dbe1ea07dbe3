"""Runs `dtanalyze -s NAME.d ARGS` in the folder of each TOPIC/NAME.d.

NAME.out is the exact stdout and NAME.err the exact stderr; a test has one or both. The script may
carry `/* args: ARGS */` and `/* status: N */`. The status is otherwise 0, or 1 without a NAME.out.
"""

from pathlib import Path

import pytest

from harness.directives import directive
from harness.process import decode

HERE = Path(__file__).parent
NAMES = sorted(str(path.relative_to(HERE).with_suffix("")) for path in HERE.glob("*/*.d"))


@pytest.mark.parametrize("name", NAMES)
def test_language(name, dtanalyze):
    script, out, err = (HERE / f"{name}{suffix}" for suffix in (".d", ".out", ".err"))
    assert out.exists() or err.exists(), f"{name}.d has neither a .out nor a .err"
    [status] = directive(script, "status") or [0 if out.exists() else 1]
    result = dtanalyze("-s", script.name, *directive(script, "args"), cwd=script.parent,
                       status=int(status), env={"TZ": "UTC"})
    if out.exists():
        assert result.stdout == decode(out.read_bytes())
    if err.exists():
        assert result.stderr == decode(err.read_bytes())

"""Settings that a test's source file carries in comments like `/* args: -q */`."""

import re
import shlex
from pathlib import Path


def directive(source: Path, name: str) -> list[str]:
    """The words of the first such comment, split as a shell would. Empty if there is none."""
    found = re.search(rf"/\* {name}: (.*?) \*/", source.read_text(errors="replace"))
    return shlex.split(found[1]) if found else []

"""Makes every sanitizer report fail a test.

Reports go to files, so one is seen even when it comes from the middle of a pipeline, from a
process in the background, or from a run that was expected to fail.
"""

import os
import re
from pathlib import Path

STATUS = 86
RACE = "WARNING: ThreadSanitizer"
REPORT = re.compile(rf"^==\d+==\s*ERROR: \w+Sanitizer|^\S+:\d+:\d+: runtime error: |^{RACE}",
                    re.MULTILINE)


def collect_in(directory: Path) -> None:
    """Applies to every process started from now on, whichever user it runs as."""
    directory.chmod(0o1777)
    common = f"exitcode={STATUS}:log_path={directory}/report"
    os.environ["DT_SANITIZER_REPORTS"] = str(directory)
    os.environ["ASAN_OPTIONS"] = f"{common}:allocator_may_return_null=1:handle_abort=1"
    os.environ["UBSAN_OPTIONS"] = f"{common}:print_stacktrace=1"
    os.environ["TSAN_OPTIONS"] = f"{common}:atexit_sleep_ms=0"


def check(stderr: str = "") -> None:
    """Fails if a report was written since the last check, or is in `stderr`."""
    reports = [stderr] if REPORT.search(stderr) else []
    directory = os.environ.get("DT_SANITIZER_REPORTS")
    for path in sorted(Path(directory).iterdir()) if directory else []:
        text = path.read_text(errors="replace")
        path.unlink()
        if "Sanitizer" in text and "ERROR" in text or "runtime error" in text or RACE in text:
            reports.append(text)
    if reports:
        raise AssertionError("a sanitizer reported:\n" + "\n".join(reports))

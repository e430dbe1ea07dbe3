"""Runs a libFuzzer target: `python3 -m harness.fuzzing NAME SECONDS`.

tests/fuzz/NAME_fuzz.c may carry `/* seeds: GLOB... */`, relative to the project, where `**.d`
matches at any depth, and `/* options: -max_len=4096 */`.
tests/fuzz/NAME.dict and tests/fuzz/NAME/ are used if they exist.
"""

import shutil
import subprocess
import sys
from pathlib import Path
from typing import Iterator

from harness.build import RELEASE, ROOT, make
from harness.directives import directive

SOURCES = ROOT / "tests/fuzz"


def names() -> list[str]:
    return sorted(path.name.removesuffix("_fuzz.c") for path in SOURCES.glob("*_fuzz.c"))


def seeds(source: Path) -> Iterator[Path]:
    for pattern in directive(source, "seeds"):
        if pattern.startswith("build/"):
            make(ROOT / pattern)
        found = sorted(ROOT.glob(pattern.replace("**", "/**/*")))
        assert found, f"{source.name}: no seed matches {pattern}"
        yield from filter(Path.is_file, found)


def command(name: str, work: Path, *limits: str) -> list[str]:
    """Lays the seeds in `work`, where findings also go, and returns what to run."""
    source = SOURCES / f"{name}_fuzz.c"
    corpus = work / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for seed in [*seeds(source), *SOURCES.glob(f"{name}/*")]:
        shutil.copyfile(seed, corpus / "-".join(seed.relative_to(ROOT).parts))
    dictionaries = [f"-dict={path}" for path in SOURCES.glob(f"{name}.dict")]
    program = make(RELEASE / f"fuzz/tests/fuzz/{name}_fuzz")
    return [str(program), "-timeout=20", f"-artifact_prefix={work}/", *dictionaries,
            *directive(source, "options"), *limits, str(corpus)]


if __name__ == "__main__":
    target, seconds = sys.argv[1:]
    sys.exit(subprocess.call(command(target, RELEASE / "fuzz/runs" / target,
                                     f"-max_total_time={seconds}")))

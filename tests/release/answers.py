"""The questions that the release answered, and its answers.

    PYTHONPATH=tests python3 -m release.answers BUILD [TEXT]

asks the programs in the directory BUILD each question that contains TEXT, and keeps their answers.
Use a build of the release for a new question, and today's only to correct an answer that was wrong.
"""

import json
import lzma
import re
import shlex
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from harness.process import run

HERE = Path(__file__).resolve().parent
ANSWERS = HERE / "answers.json.xz"
SAMPLES = HERE / "samples.tar.xz"

Answer = tuple[int, str]  # the exit status and the standard output


def lines(name: str) -> list[str]:
    text = re.sub(r"\n +", " ", (HERE / name).read_text())
    return [line for line in text.splitlines() if line and not line.startswith("#")]


def sample_names() -> list[str]:
    with tarfile.open(SAMPLES) as bundle:
        return [name for name in bundle.getnames() if name.endswith(".d")]


def furnish(directory: Path) -> Path:
    """Puts the captures and our scripts in `directory`, and the samples' text in its released/."""
    with tarfile.open(SAMPLES) as bundle:
        bundle.extractall(directory / "released")
    for path in (*HERE.parent.glob("format/golden/*.dtr"), *HERE.glob("*.d"),
                 directory / "released" / "grep.dtr"):
        shutil.copy(path, directory)
    return directory


def ask(build: Path, question: str, directory: Path) -> Answer:
    program, *arguments = shlex.split(question)
    result = run(build / program, *arguments, status=None, cwd=directory,
                 env={"TZ": "UTC", "LC_ALL": "C"})
    return result.status, result.stdout


def load() -> dict[str, Answer]:
    kept = json.loads(lzma.decompress(ANSWERS.read_bytes()))
    return {question: (status, stdout) for question, (status, stdout) in kept.items()}


def update(build: Path, text: str, directory: Path) -> None:
    """A refusal is not kept, since a later release may find a way to answer."""
    samples = [f"dtanalyze -s {folder}{name} {capture.name}" for name in sample_names()
               for folder in ("", "released/") for capture in directory.glob("*.dtr")]
    answers = load()
    for question in lines("questions.txt") + samples:
        if text in question and (answer := ask(build, question, directory))[0] in (0, 3):
            answers[question] = answer
    ANSWERS.write_bytes(lzma.compress(json.dumps(answers, indent=0, sort_keys=True).encode()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        update(Path(sys.argv[1]).resolve(), "".join(sys.argv[2:]), furnish(Path(scratch)))

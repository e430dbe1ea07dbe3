"""Debian's cloud kernels, unpacked into a cache and never installed."""

import getpass
import lzma
import os
import re
import shutil
import struct
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness.build import RELEASE, exclusively
from harness.process import Word, run

# Debian 12's own two, and whichever kernel the backports of the next release offer today.
SERIES = ("6.1", "6.12", "newest")
NEWEST_SUITE = "trixie-backports"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
CACHE = Path(os.environ.get("DT_KERNELS", RELEASE / "kernels"))
DECOMPRESSORS = {b"\x02\x21\x4c\x18": "lz4", b"\x28\xb5\x2f\xfd": "zstd"}


class NoKernel(Exception):
    pass


@dataclass
class Kernel:
    directory: Path

    @property
    def image(self) -> Path:
        return self.directory / "vmlinux"

    def modules(self, *names: str) -> dict[str, bytes]:
        """These modules and all that they need, in loading order, less those built in."""
        found: dict[str, bytes] = {}
        for name in names:
            for path in self.directory.glob(f"**/{re.sub('[-_]', '[-_]', name)}.ko*"):
                code = path.read_bytes()
                code = lzma.decompress(code) if path.suffix == ".xz" else code
                for needs in re.findall(rb"\0depends=([\w,-]+)\0", code):
                    found.update(self.modules(*needs.decode().split(",")))
                found[name] = code
        return found


def _apt_of_suite(suite: str, state: Path) -> list[Word]:
    """The options of an apt that has its own lists, of one suite on this machine's mirror."""
    mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").rows
    if not mirrors:
        raise NoKernel("apt knows no Debian mirror: it takes Debian, and `apt-get update`")
    (state / "lists/partial").mkdir(parents=True)
    (state / "status").touch()
    (state / "sources.list").write_text(f"deb [signed-by={KEYRING}] {mirrors[0][0]} {suite} main\n")
    options: list[Word] = [f"-o{setting}" for setting in (
        f"Dir::State={state}", f"Dir::State::status={state}/status", f"Dir::Cache={state}",
        f"Dir::Etc::SourceList={state}/sources.list", "Dir::Etc::SourceParts=-",
        "Acquire::Languages=none", f"APT::Sandbox::User={getpass.getuser()}")]
    result = run("apt-get", *options, "--error-on=any", "update", timeout=300, status=None)
    if result.status != 0:
        raise NoKernel(f"cannot list the packages of {suite}: {result.stderr.strip()}")
    return options


def _packages(series: str, apt: list[Word]) -> list[str]:
    """The latest kernel of the series. Newer ones have image and modules in packages apart."""
    version = r"[0-9]" if series == "newest" else rf"{re.escape(series)}\.[0-9]"
    pattern = rf"^linux-(image|binary|modules)-{version}.*-cloud-amd64$"
    names = [row[0] for row in run("apt-cache", *apt, "search", "--names-only", pattern).rows]
    if not names:
        raise NoKernel(f"apt lists no {series} cloud kernel: it takes Debian 12 with its security "
                       "archive, and `apt-get update`")
    latest = max((name.split("-", 2)[2] for name in names),
                 key=lambda release: [int(number) for number in re.findall(r"\d+", release)])
    return [name for name in names if name.endswith(f"-{latest}")]


def _extract_elf(bzimage: Path, elf: Path) -> None:
    """QEMU boots the bare ELF image through PVH, which spares the guest decompressing it.

    The offsets are those of the x86 boot protocol. The payload ends with its unpacked size.
    """
    image = bzimage.read_bytes()
    offset, length = struct.unpack_from("<II", image, 0x248)
    start = (image[0x1f1] + 1) * 512 + offset
    payload = image[start:start + length - 4]
    with open(elf, "wb") as output:
        subprocess.run([DECOMPRESSORS[payload[:4]], "-dc"], input=payload, stdout=output,
                       check=True)


def _download(series: str, directory: Path) -> None:
    with tempfile.TemporaryDirectory(dir=CACHE) as name:
        work = Path(name)
        apt = _apt_of_suite(NEWEST_SUITE, work / "apt") if series == "newest" else []
        packages = _packages(series, apt)
        result = run("apt-get", *apt, "download", *packages, cwd=work, timeout=900, status=None)
        if result.status != 0:
            raise NoKernel(f"cannot download {packages[0]}: {result.stderr.strip()}")
        for package in work.glob("*.deb"):
            run("dpkg-deb", "--extract", package, work / "root", timeout=300)
        _extract_elf(next(work.glob("root/**/vmlinuz*")), work / "root/vmlinux")
        (work / "root").rename(directory)


def kernel(series: str) -> Kernel:
    directory = CACHE / series
    with exclusively(CACHE):
        if not directory.exists():
            if not shutil.which("apt-get"):
                raise NoKernel("the guest's kernels come from apt, which this machine lacks")
            _download(series, directory)
    return Kernel(directory)

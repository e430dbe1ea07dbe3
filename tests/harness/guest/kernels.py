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
from typing import Callable

from harness.build import RELEASE, exclusively
from harness.process import Word, run

# Debian 12's own two, and whichever kernel the backports of the next release offer today.
SERIES = ("6.1", "6.12", "newest")
NEWEST_SUITE = "trixie-backports"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
CACHE = Path(os.environ.get("DT_KERNELS", RELEASE / "kernels"))
# Those that define what record/kernel/macros.h lists.
HEADERS = ("linux/blk_types.h", "linux/errno.h", "linux/kdev_t.h", "linux/sched.h",
           "linux/sched/prio.h", "linux/sched/signal.h", "trace/events/lock.h", "asm/thread_info.h")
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


def _latest(series: str, names: str, apt: list[Word]) -> list[str]:
    """The packages of the series' latest kernel. `names` is a pattern, with {} for the version."""
    version = r"[0-9]" if series == "newest" else rf"{re.escape(series)}\.[0-9]"
    pattern = f"^{names.format(version)}$"
    found = [row[0] for row in run("apt-cache", *apt, "search", "--names-only", pattern).rows]
    if not found:
        raise NoKernel(f"apt lists no {series} kernel: it takes Debian 12 with its security "
                       "archive, and `apt-get update`")
    latest = max((name.split("-", 2)[2] for name in found),
                 key=lambda release: [int(number) for number in re.findall(r"\d+", release)])
    return [name for name in found if name.endswith(f"-{latest}")]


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


def _download(series: str, names: str, work: Path) -> list[Path]:
    apt = _apt_of_suite(NEWEST_SUITE, work / "apt") if series == "newest" else []
    packages = _latest(series, names, apt)
    result = run("apt-get", *apt, "download", *packages, cwd=work, timeout=900, status=None)
    if result.status != 0:
        raise NoKernel(f"cannot download {packages[0]}: {result.stderr.strip()}")
    return list(work.glob("*.deb"))


def _unpack_kernel(series: str, work: Path) -> None:
    """Newer kernels have their image and their modules in packages of their own."""
    for package in _download(series, "linux-(image|binary|modules)-{}.*-cloud-amd64", work):
        run("dpkg-deb", "--extract", package, work / "root", timeout=300)
    _extract_elf(next(work.glob("root/**/vmlinuz*")), work / "root/vmlinux")


def _unpack_headers(series: str, work: Path) -> None:
    [package] = _download(series, "linux-headers-{}.*-common", work)
    (work / "root").mkdir()
    run("sh", "-c", 'dpkg-deb --fsys-tarfile "$0" | tar -xC root --wildcards "$@"', package,
        *(f"*/include/{header}" for header in HEADERS), cwd=work, timeout=300)


def _cached(name: str, series: str, unpack: Callable[[str, Path], None]) -> Path:
    with exclusively(CACHE):
        if not (CACHE / name).exists():
            if not shutil.which("apt-get"):
                raise NoKernel("the guest's kernels come from apt, which this machine lacks")
            with tempfile.TemporaryDirectory(dir=CACHE) as work:
                unpack(series, Path(work))
                Path(work, "root").rename(CACHE / name)
    return CACHE / name


def kernel(series: str) -> Kernel:
    return Kernel(_cached(series, series, _unpack_kernel))


def headers(series: str) -> list[Path]:
    return list(_cached(f"headers-{series}", series, _unpack_headers).rglob("*.h"))

"""Debian's cloud kernels, unpacked into a cache and never installed."""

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
from harness.process import run

SERIES = ("6.1", "6.12")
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


def _newest_package(series: str) -> str:
    pattern = rf"^linux-image-{re.escape(series)}\.[0-9].*-cloud-amd64$"
    listing = run("apt-cache", "search", "--names-only", pattern).rows
    if not listing:
        raise NoKernel(f"apt lists no {series} cloud kernel: it takes Debian 12 with its security "
                       "archive, and `apt-get update`")
    return max((row[0] for row in listing),
               key=lambda name: [int(number) for number in re.findall(r"\d+", name)])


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
        package = _newest_package(series)
        result = run("apt-get", "download", package, cwd=work, timeout=900, status=None)
        if result.status != 0:
            raise NoKernel(f"cannot download {package}: {result.stderr.strip()}")
        run("dpkg-deb", "--extract", next(work.glob("*.deb")), work / "root", timeout=300)
        _extract_elf(next(work.glob("root/boot/vmlinuz-*")), work / "root/vmlinux")
        (work / "root").rename(directory)


def kernel(series: str) -> Kernel:
    directory = CACHE / series
    with exclusively(CACHE):
        if not directory.exists():
            if not shutil.which("apt-get"):
                raise NoKernel("the guest's kernels come from apt, which this machine lacks")
            _download(series, directory)
    return Kernel(directory)

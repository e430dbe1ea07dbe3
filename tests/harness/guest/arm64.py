"""A guest on Debian's arm64 kernel and C library, from what `make arm64` unpacks and builds."""

from pathlib import Path

from harness.build import PROGRAMS, RELEASE
from harness.guest.kernels import Kernel
from harness.guest.machine import Guest

BUILD = RELEASE / "arm64"
SYSTEM = BUILD / "root"
LIBRARIES = ("ld-linux-aarch64.so.1", "aarch64-linux-gnu/libc.so.6")


class Arm64Kernel(Kernel):
    @property
    def image(self) -> Path:
        return next(self.directory.glob("boot/vmlinuz-*"))


class Arm64Guest(Guest):
    machine = ("qemu-system-aarch64", "-machine", "virt", "-cpu", "cortex-a72")

    def __init__(self) -> None:
        super().__init__("arm64", kernel_arguments="console=ttyAMA0")

    def find_kernel(self) -> Kernel:
        return Arm64Kernel(SYSTEM)

    def programs(self) -> dict[str, Path]:
        return {"/bin/busybox": SYSTEM / "bin/busybox",
                **{f"/lib/{name}": SYSTEM / "lib" / name for name in LIBRARIES},
                **{f"/usr/local/bin/{name}": BUILD / "static" / name for name in PROGRAMS}}

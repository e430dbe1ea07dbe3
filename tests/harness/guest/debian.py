"""A guest whose disk is a minimal Debian of the host's release, with systemd as process 1."""

import platform
import tempfile
from pathlib import Path
from typing import Iterable

from harness.build import RELEASE
from harness.guest.machine import Guest
from harness.process import Word, run

# The host's scripts reach the guest through this unit. It waits for the boot to end.
SERVER = """\
[Unit]
After=multi-user.target
Requires=multi-user.target

[Service]
ExecStart=/bin/sh /serve.sh
"""


def mirror() -> str:
    return run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").rows[0][0]


def bootstrap(packages: Iterable[str]) -> Path:
    """A root with these packages in it, kept under build/ until others are asked for."""
    wanted = ",".join(sorted({"cpio", "systemd", *packages}))
    root = RELEASE / "debian"
    stamp = root / ".packages"
    if stamp.exists() and stamp.read_text() == wanted:
        return root
    with tempfile.TemporaryDirectory(dir=RELEASE) as work:
        # debootstrap mounts /proc and /sys in the root, and a private namespace takes them away.
        run("unshare", "--mount", "/usr/sbin/debootstrap", "--variant=minbase",
            f"--include={wanted}", platform.freedesktop_os_release()["VERSION_CODENAME"],
            f"{work}/new", mirror(), timeout=1800)
        if root.exists():
            root.rename(f"{work}/old")
        Path(work, "new").rename(root)
    stamp.write_text(wanted)
    return root


class DebianGuest(Guest):
    """Has none of our programs until a script installs them."""

    def __init__(self, series: str, packages: Iterable[str]) -> None:
        self._root = bootstrap(packages)
        (self._root / "etc/systemd/system/serve.service").write_text(SERVER)
        # systemd boots several times faster on one emulated CPU than on two that take turns.
        # Without udev, a login prompt would wait for its terminal to be announced.
        super().__init__(series, cpus=1, memory_mb=2048, disk_mb=1024,
                         kernel_arguments="systemd.unit=serve.service systemd.mask=getty.target")

    def make_disk(self, disk: Path, *options: Word) -> None:
        super().make_disk(disk, "-d", self._root, *options)

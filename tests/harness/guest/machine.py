"""One running guest, which takes any number of scripts."""

import io
import shutil
import socket
import tarfile
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable, Mapping

from harness.build import PROGRAMS, RELEASE
from harness.guest.archive import Archive
from harness.guest.kernels import Kernel, kernel
from harness.process import Process, Result, Word, decode, run

QEMU = "qemu-system-x86_64"
# With a thread for each CPU, QEMU 7.2 can go on running its translation of code that another CPU
# has since changed. The kernel patches itself through a passing breakpoint whenever a tracepoint
# is turned on or off, and dies with "Oops: int3" if it meets that breakpoint afterwards.
ACCELERATOR = "tcg,thread=single"
BOOT_TIMEOUT = 180.0
RETRIES = 3  # of a script that lost events on a kernel which skips probes: see Guest.unpreempted
BOOT_MODULES = ("virtio_pci", "virtio_console", "virtio_blk")
KERNEL_ARGUMENTS = ("console=ttyS0 quiet panic=-1 oops=panic mitigations=off cryptomgr.notests "
                    "no_timer_check tsc=reliable init_on_alloc=0 rcupdate.rcu_expedited=1")


def missing_tool() -> str | None:
    return next((tool for tool in (QEMU, "busybox") if not shutil.which(tool)), None)


@dataclass
class GuestResult(Result):
    out: Path  # a copy of what the script left in out/


class Guest:
    """Boots at its first script, and again after one that hung or brought the kernel down.

    It has busybox, the release build of our programs, loopback, cgroup2, and no other network.
    `disk_mb` gives it an empty ext4 disk, /dev/vda on /mnt.
    """

    machine: tuple[str, ...] = (QEMU, "-cpu", "max,la57=off")

    def __init__(self, series: str, cpus: int | str = 2, memory_mb: int = 1024, disk_mb: int = 0,
                 modules: Iterable[str] = (), kernel_arguments: str = "") -> None:
        self.series = series
        self._work = Path(tempfile.mkdtemp(prefix="dt-guest-"))
        self._kernel = self.find_kernel()
        self._options: list[Word] = ["-smp", cpus, "-m", memory_mb, "-kernel", self._kernel.image,
                                     "-append", f"{KERNEL_ARGUMENTS} {kernel_arguments}"]
        self._disk_mb = disk_mb
        self._modules = (*BOOT_MODULES, *modules)
        self._running = ExitStack()
        self._qemu: Process | None = None
        self._runs = 0

    def find_kernel(self) -> Kernel:
        return kernel(self.series)

    def programs(self) -> dict[str, Path]:
        ours = {f"/usr/local/bin/{name}": RELEASE / name for name in PROGRAMS}
        return {"/bin/busybox": Path(shutil.which("busybox") or "busybox"),
                "/usr/local/bin/chrt": Path("/usr/bin/chrt"), **ours}

    @property
    def unpreempted(self) -> str:
        """What to put before a recording whose threads make many calls, if it must lose nothing.

        The newest kernels may preempt a BPF program, and skip it on that CPU until it resumes. In
        the emulator a program is slow enough for that to be common. Real-time threads of one
        priority never preempt each other.
        """
        return "chrt -f 1" if self.series == "newest" else ""

    def __enter__(self) -> "Guest":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self._work)

    def stop(self) -> None:
        self._running.close()
        self._qemu = None

    def _write_initramfs(self) -> Path:
        self._archive = Archive()
        for destination, name in (("/init", "init.sh"), ("/serve.sh", "serve.sh")):
            self._archive.add_bytes(destination, Path(__file__).with_name(name).read_bytes(), 0o755)
        for order, (name, code) in enumerate(self._kernel.modules(*self._modules).items()):
            self._archive.add_bytes(f"/modules/{order:02}-{name}.ko", code)
        for destination, source in self.programs().items():
            if source.exists():
                self._archive.add(destination, source)
        path = self._work / "initramfs"
        path.write_bytes(self._archive.take())
        return path

    def make_disk(self, disk: Path, *options: Word) -> None:
        run("/sbin/mkfs.ext4", "-qF", "-b", 4096, "-E", "lazy_itable_init=0", *options, disk,
            f"{self._disk_mb}M")

    def _disk_options(self) -> list[Word]:
        if not self._disk_mb:
            return []
        disk = self._work / "disk"
        self.make_disk(disk)
        # On a busy host, a disk without a limit is done before any thread can wait for it.
        return ["-drive", f"file={disk},format=raw,if=virtio,cache=unsafe,"
                f"throttling.bps-write={16 << 20}"]

    def _boot(self) -> None:
        self._socket, theirs = socket.socketpair()
        self._running.enter_context(self._socket)
        self._answers = self._running.enter_context(self._socket.makefile("rb"))
        with theirs:
            self._qemu = self._running.enter_context(Process(
                [*self.machine, "-accel", ACCELERATOR, "-nodefaults", "-nic", "none",
                 "-display", "none", "-no-reboot", "-serial", "stdio", *self._options,
                 "-initrd", self._write_initramfs(), "-device", "virtio-serial-pci",
                 "-chardev", f"socket,id=host,fd={theirs.fileno()}",
                 "-device", "virtserialport,chardev=host", *self._disk_options()],
                pass_fds=[theirs.fileno()]))
        self._socket.settimeout(BOOT_TIMEOUT)
        self._read_line()

    def _read_line(self) -> list[bytes]:
        line = self._answers.readline()
        if not line:
            raise ConnectionError("it stopped")
        return line.split()

    def _exchange(self, script: str, files: Mapping[str, Path], timeout: float) -> GuestResult:
        if not self._qemu:
            self._boot()
        self._runs += 1
        directory = f"/work/{self._runs}"
        self._archive.add_bytes(f"{directory}.sh", script.encode())
        for name, source in files.items():
            self._archive.add(str(Path(directory, name)), source)
        request = self._archive.take()
        self._socket.settimeout(timeout)
        self._socket.sendall(f"{directory} {len(request)}\n".encode() + request)
        status, size = map(int, self._read_line())
        answer = self._work / str(self._runs)
        with tarfile.open(fileobj=io.BytesIO(self._answers.read(size))) as archive:
            archive.extractall(answer)
        return GuestResult(f"in the {self.series} guest:\n{script}", status,
                           (answer / ".stdout").read_bytes(),
                           decode((answer / ".stderr").read_bytes()), answer / "out")

    def run(self, script: str, files: Iterable[Path] | Mapping[str, Path] = (),
            status: int | None = 0, timeout: float = 120) -> GuestResult:
        """Runs `sh -e` as root in a new directory that holds `files` and an empty out/.

        A mapping names each file or directory in the guest, perhaps by an absolute path.
        Programs bring their libraries along.
        """
        named = files if isinstance(files, Mapping) else {path.name: path for path in files}
        try:
            result = self._exchange(script, named, timeout)
            for _ in range(RETRIES if self.unpreempted else 0):
                if result.status == status and "dtrec: lost " in result.stderr:
                    result = self._exchange(script, named, timeout)
        except (TimeoutError, ConnectionError) as cause:
            assert self._qemu
            console = self._qemu.so_far()
            self.stop()
            raise console.failure(f"no answer from the guest ({cause}) to\n{script}\n") from None
        result.expect(status)
        return result

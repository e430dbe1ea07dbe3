"""Files on their way into the guest, as the cpio archives that the kernel and busybox unpack."""

import re
import stat
from pathlib import Path, PurePosixPath

from harness.process import run


def libraries(program: Path) -> list[Path]:
    """The shared libraries and the loader that a file needs, if it is a program."""
    with open(program, "rb") as file:
        if file.read(4) != b"\x7fELF":
            return []
    listing = run("ldd", program, status=None).stdout
    return [Path(path) for path in re.findall(r"(/\S+) \(0x", listing)]


class Archive:
    """Remembers what it has carried, so that a library crosses once in a guest's life."""

    def __init__(self) -> None:
        self._pending = bytearray()
        self._carried: set[tuple[str, Path, int]] = set()
        self._directories = {PurePosixPath("/")}

    def _entry(self, name: str, mode: int, data: bytes) -> None:
        encoded = name.encode() + b"\0"
        fields = (0, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(encoded), 0)
        for part in (b"070701" + b"".join(b"%08x" % field for field in fields) + encoded, data):
            self._pending += part + bytes(-len(part) % 4)

    def add_bytes(self, destination: str, data: bytes, mode: int = 0o644) -> None:
        for parent in reversed(PurePosixPath(destination).parents):
            if parent not in self._directories:
                self._directories.add(parent)
                self._entry(f".{parent}", stat.S_IFDIR | 0o755, b"")
        self._entry(f".{destination}", stat.S_IFREG | mode, data)

    def _add_file(self, destination: str, source: Path) -> bool:
        status = source.stat()
        identity = (destination, source, status.st_mtime_ns)
        if identity in self._carried:
            return False
        self._carried.add(identity)
        self.add_bytes(destination, source.read_bytes(), stat.S_IMODE(status.st_mode))
        return True

    def add(self, destination: str, source: Path) -> None:
        """A file with its libraries, or a whole directory."""
        if source.is_dir():
            for child in sorted(source.iterdir()):
                self.add(f"{destination}/{child.name}", child)
        elif source.exists() or not source.is_symlink():
            if self._add_file(destination, source):
                for library in libraries(source):
                    self._add_file(str(library), library)

    def take(self) -> bytes:
        """An archive of what was added since the last call."""
        self._entry("TRAILER!!!", 0, b"")
        archive, self._pending = bytes(self._pending), bytearray()
        return archive

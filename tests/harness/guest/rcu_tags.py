"""A kernel whose BTF marks `__rcu` pointers, as that of a kernel built by clang does.

Debian's kernels are built by gcc, which drops the marks, so they are written into a copy. Modules
refer to the kernel's types by number, so no type may be added or moved. The entries of some
functions that no test traces are overwritten instead: they have the same size as a tag's.
"""

import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from harness.guest.kernels import Kernel
from harness.guest.machine import Guest

# The pointers that Linux 6.12 declares with `__rcu`, in the structs that the recorder goes through.
RCU_POINTERS = {
    "task_struct": "real_parent parent ptracer_cred real_cred cred sighand cgroups",
    "files_struct": "fdt",
    "mm_struct": "owner exe_file",
    "sock": "sk_rx_dst sk_filter sk_wq sk_dst_cache",
    "net_device": "ip_ptr ip6_ptr",
}
POINTER, STRUCT, FUNCTION, TYPE_TAG = 2, 4, 12, 18
ENTRY = struct.Struct("<III")  # of a type, and also of a struct's member
# By kind, the bytes that follow a type's entry: so many in any case, and so many for each item.
TRAILERS = {1: (4, 0), 3: (12, 0), 4: (0, 12), 5: (0, 12), 6: (0, 8), 13: (0, 8), 14: (4, 0),
            15: (0, 12), 17: (4, 0), 19: (0, 12)}


@dataclass
class Type:
    number: int
    at: int
    name: str
    kind: int
    items: int
    target: int


class Btf:
    def __init__(self, image: bytearray) -> None:
        self.image = image
        header = re.search(rb"\x9f\xeb\x01\x00\x18\x00\x00\x00\x00\x00\x00\x00(...\x00)\1", image,
                           re.DOTALL)
        assert header, "the kernel has no BTF"
        self.start = header.start() + 24
        self.strings = self.start + int.from_bytes(header[1], "little")

    def name(self, offset: int) -> str:
        start = self.strings + offset
        return self.image[start:self.image.index(0, start)].decode()

    def types(self) -> Iterator[Type]:
        at, number = self.start, 1
        while at < self.strings:
            name, info, target = ENTRY.unpack_from(self.image, at)
            found = Type(number, at, self.name(name), info >> 24 & 0x1f, info & 0xffff, target)
            yield found
            fixed, each = TRAILERS.get(found.kind, (0, 0))
            at, number = at + ENTRY.size + fixed + each * found.items, number + 1


def add_tags(image: bytearray) -> None:
    btf = Btf(image)
    types = {each.number: each for each in btf.types()}
    unused = (each for each in types.values()
              if each.kind == FUNCTION and each.name.startswith("acpi_ut_"))
    rcu = image.index(b"\0rcu\0", btf.strings) + 1 - btf.strings
    for holder in types.values():
        if holder.kind != STRUCT or holder.name not in RCU_POINTERS:
            continue
        for index in range(1, holder.items + 1):
            at = holder.at + index * ENTRY.size
            name, plain, offset = ENTRY.unpack_from(image, at)
            if btf.name(name) in RCU_POINTERS[holder.name].split():
                pointer, tag = next(unused), next(unused)
                ENTRY.pack_into(image, tag.at, rcu, TYPE_TAG << 24, types[plain].target)
                ENTRY.pack_into(image, pointer.at, 0, POINTER << 24, tag.number)
                ENTRY.pack_into(image, at, name, pointer.number, offset)


@dataclass
class TaggedKernel(Kernel):
    copy: Path

    @property
    def image(self) -> Path:
        return self.copy


class TaggedGuest(Guest):
    def find_kernel(self) -> Kernel:
        plain = super().find_kernel()
        image = bytearray(plain.image.read_bytes())
        add_tags(image)
        (self._work / "vmlinux").write_bytes(image)
        return TaggedKernel(plain.directory, self._work / "vmlinux")

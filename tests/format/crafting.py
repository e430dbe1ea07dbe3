"""Builds captures byte by byte from docs/format.md: ones that no recorder would write."""

import struct

import zstandard

from format.plain_reader import END, EVENTS, PROBES, ROUND, SEGMENT, checksum

START = 10**9


def varints(*numbers):
    out = bytearray()
    for number in numbers:
        while number > 127:
            out.append(number % 128 + 128)
            number >>= 7
        out.append(number)
    return bytes(out)


def sized(data):
    return varints(len(data)) + data


def record(kind, members, required=True):
    return varints(2 * kind + required) + sized(members)


def block(data):
    return varints(len(data)) + sized(data)


def packed_block(data):
    return varints(len(data)) + sized(zstandard.compress(data, 1))


def constant(value):
    return varints(0, value)


def thread(pid, execname=b"crafted"):
    return record(1, varints(pid, pid, 0, 0, pid, pid, *[0] * 11) + sized(execname))


def probe(function=b"read", provider=b"syscall", module=b"vmlinux", keeps=b"", marks=b""):
    names = b"".join(map(sized, [keeps, marks, provider, module, function, b"entry"]))
    argument, field = sized(b"int") + varints(0), sized(b"arg0")
    return record(7, varints(10, START) + names + varints(1) + sized(argument) + varints(1)
                  + sized(field))


def info(program, cpus, text):
    source = varints(ord("s")) + sized(text) + sized(program)
    return record(8, sized(bytes(16)) + sized(text) * 6 + varints(cpus, START, 0, 0) + sized(text)
                  + varints(1) + sized(source))


def events(cpu, time, count, columns=constant(1) + constant(7), padded=True, number=0):
    """The summary and body for `count` events of one probe, a nanosecond apart."""
    body = block(constant(0) + constant(1) + columns) + varints(0)
    return varints(cpu, time, count, 1, number, count), body + bytes(padded * 24 * count // 1024)


class Crafted:
    """`text` stands for the names of the host, the user, the kernel and the script."""

    def __init__(self, program=b"syscall:::entry { @ = count(); }", cpus=2, text=b"x",
                 probes=probe(), probe_count=1):
        self.data, self.time, self.info = bytearray(), START, info(program, cpus, text)
        self.segment_number = -1
        self.segment(probes, probe_count)

    def segment(self, probes, probe_count):
        self.segment_number, self.sequence, self.start = self.segment_number + 1, 0, len(self.data)
        self.chunk(SEGMENT, varints(self.time), block(self.info))
        return self.chunk(PROBES, varints(0, probe_count), block(probes))

    def chunk(self, kind, summary, body=b"", required=0, body_size=None):
        header = struct.pack("<4sQHHIIIIII", b"\x89DTR", 0, kind, required, self.segment_number,
                             self.sequence, len(summary), body_size or len(body),
                             checksum(summary), checksum(body))
        self.data += header + struct.pack("<I", checksum(header)) + summary + body
        self.sequence += 1
        return self

    def round(self, chunks, definitions=b"", length=10**8, more=b"", wall_step=0):
        size = sum(44 + len(summary) + len(body) for summary, body in chunks)
        summary = varints(self.time, length, 2 * wall_step, len(chunks), size, 0)
        self.chunk(ROUND, summary + more, definitions)
        for summary, body in chunks:
            self.chunk(EVENTS, summary, body)
        self.time += length
        return self

    def usual_round(self, execname=b"crafted"):
        return self.round([events(0, self.time, 5)], block(thread(1, execname)))

    def save(self, path, reason=b"done", indexed=False):
        """An index leads to the last segment."""
        summary, body = varints(self.time) + sized(reason), varints(0) + bytes(4)
        if indexed:
            body = varints(1, len(self.data) - self.start, self.time)
            body += struct.pack("<I", 44 + len(summary) + len(body) + 4)
        self.chunk(END, summary, body)
        path.write_bytes(self.data)
        return path

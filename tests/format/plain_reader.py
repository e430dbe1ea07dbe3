"""A second reader of captures, which follows docs/format.md and shares no code with the first.

It reads whole, undamaged files. `plain_reader.py CAPTURE` prints everything in one as text.
"""

import itertools
import struct
import sys
from pathlib import Path

import xxhash
import zstandard

SEGMENT, PROBES, ROUND, EVENTS, END = range(1, 6)
WORD = 2**64


def unzigzag(number):
    return (number >> 1) ^ -(number & 1)


class Cursor:
    def __init__(self, data):
        self.data, self.at = data, 0

    def __bool__(self):
        return self.at < len(self.data)

    def take(self, size):
        self.at += size
        assert self.at <= len(self.data)
        return self.data[self.at - size:self.at]

    def varint(self):
        byte = self.take(1)[0]
        return byte if byte < 128 else byte - 128 + (self.varint() << 7)

    def zigzag(self):
        return unzigzag(self.varint())

    def bytes(self):
        return self.take(self.varint())

    def optional(self):
        size = self.varint()
        return self.take(size - 1) if size else None

    def block(self, history=b""):
        size, stored = self.varint(), self.bytes()
        if len(stored) == size:
            return stored
        dictionary = zstandard.ZstdCompressionDict(history, zstandard.DICT_TYPE_RAWCONTENT)
        zstd = zstandard.ZstdDecompressor(dictionary if history else None)
        return zstd.decompress(stored, max_output_size=size)


def numbers(names):
    return dict.fromkeys(names.split(), Cursor.varint)


def strings(names):
    return dict.fromkeys(names.split(), Cursor.bytes)


def list_of(item):
    return lambda cursor: [item(cursor) for _ in range(cursor.varint())]


def string_lists(names):
    return dict.fromkeys(names.split(), list_of(Cursor.bytes))


def bare(members):
    return lambda cursor: {name: read(cursor) for name, read in members.items()}


def wrapped(members):
    """Missing members read as zeros."""
    return lambda cursor: bare(members)(Cursor(cursor.bytes() + bytes(len(members))))


RECORDS = {
    1: ("thread", numbers("incarnation space address start_time pid tid ppid pgid sid uid gid euid "
                          "egid pid_namespace mount_namespace net_namespace is_32_bit")
        | strings("execname") | dict.fromkeys(["psargs", "cwd", "root", "cgroup"], Cursor.optional)
        | {"ancestors": list_of(Cursor.varint)}),
    2: ("blob", strings("bytes") | numbers("truncated")),
    3: ("stack", {"frames": list_of(bare(numbers("file offset")))} | numbers("end")),
    4: ("file", numbers("kind") | strings("path build_id")
        | {"code": list_of(bare(numbers("offset size address")))}),
    5: ("symbol", numbers("file offset size") | strings("name")),
    6: ("mapping", numbers("space since start end offset file")),
    7: ("probe", numbers("id attach_time") | strings("filter marks provider module function name")
        | {"arguments": list_of(wrapped(strings("type") | numbers("field"))),
           "fields": list_of(wrapped(strings("name")
                                     | numbers("kind flags address_field limit")))}),
    8: ("info", strings("recording recorder user host kernel architecture boot_id")
        | numbers("cpu_count start_time")
        | dict.fromkeys(["wall_offset", "utc_offset"], Cursor.zigzag)
        | strings("time_zone")
        | {"sources": list_of(wrapped(numbers("flag") | strings("name text")))}
        | string_lists("macro_arguments options with") | numbers("target")
        | strings("command scope")
        | string_lists("other_probes") | strings("types")
        | {"variables": list_of(wrapped(strings("name") | numbers("address")))}
        | numbers("cut_from cut_until") | string_lists("cut_processes") | numbers("redacted")
        | string_lists("kept merged")),
    9: ("loss", numbers("cause cpu count from until")),
}


def records(data):
    cursor = Cursor(data)
    while cursor:
        tag = cursor.varint()
        name, members = RECORDS.get(tag >> 1, (None, {}))
        assert name or tag % 2 == 0, "a required record is unknown"
        record = wrapped(members)(cursor)
        if name:
            yield name, record


class Columns:
    """The columns of one EVENTS body. `codings` collects those that occur."""

    def __init__(self, body, codings):
        self.directory = Cursor(body.block())
        self.streams = list_of(lambda cursor: Cursor(cursor.block()))(body)
        self.codings = codings

    def next(self, n):
        coding = self.directory.varint()
        self.codings.add(coding)
        decode = [self.constant, self.list, self.bins, self.runs, self.delta, self.dictionary,
                  self.split][coding]
        values = [value % WORD for value in decode(n)]
        assert len(values) == n
        return values

    def constant(self, n):
        return [self.directory.varint()] * n

    def list(self, n):
        return [*itertools.accumulate(self.directory.zigzag() for _ in range(n))]

    def stream(self, size):
        return self.streams[self.directory.varint()].take(size) if size else b""

    def bins(self, n):
        starts = self.list(self.directory.varint())
        widths = [self.directory.varint() for _ in starts]
        symbols = self.stream(n)
        bits, at = self.stream(self.directory.varint()), 0
        for symbol in symbols:
            place = int.from_bytes(bits[at // 8:at // 8 + 9], "little") >> at % 8
            yield starts[symbol] + place % 2**widths[symbol]
            at += widths[symbol]

    def runs(self, n):
        k = self.directory.varint()
        return [value for value, length in zip(self.next(k), self.next(k)) for _ in range(length)]

    def delta(self, n):
        return itertools.accumulate([self.directory.varint(), *map(unzigzag, self.next(n - 1))])

    def dictionary(self, n):
        entries = self.next(self.directory.varint())
        return [entries[index] for index in self.next(n)]

    def split(self, n):
        divisor = self.directory.varint()
        return [q * divisor + r for q, r in zip(self.next(n), self.next(n))]


def checksum(data):
    return xxhash.xxh3_64_intdigest(data) % 2**32


def chunks(data):
    cursor = Cursor(data)
    while cursor:
        header = cursor.take(44)
        magic, _, kind, required, _, _, *sizes = struct.unpack("<4sQHHIIII", header[:32])
        summary, body = map(cursor.take, sizes)
        assert magic == b"\x89DTR" and required == 0
        sums = struct.unpack("<III", header[32:])
        assert sums == (checksum(summary), checksum(body), checksum(header[:40]))
        yield kind, Cursor(summary), Cursor(body)


class Capture:
    """`rounds` have their `segment`, new `definitions`, `losses` and `events`, which are
    (time, cpu, probe, thread, *values). `blocks` is everything decompressed."""

    def __init__(self, path):
        self.probes, self.rounds, self.blocks, self.codings = {}, [], [], set()
        self.segment = 0
        readers = {SEGMENT: self.on_segment, PROBES: self.on_probes, ROUND: self.on_round,
                   EVENTS: self.on_events, END: self.on_end}
        for kind, summary, body in chunks(Path(path).read_bytes()):
            if kind in readers:
                readers[kind](summary, body)

    def records(self, body, history=b""):
        self.blocks.append(body.block(history) if body else b"")
        return [*records(self.blocks[-1])]

    def on_segment(self, summary, body):
        [(_, self.info)] = self.records(body)
        self.segment += 1
        self.history = b""

    def on_probes(self, summary, body):
        for number, (_, probe) in enumerate(self.records(body), summary.varint()):
            self.probes[number] = probe | {"id": (probe["id"] + number) % 2**32}

    def on_round(self, summary, body):
        start, length, wall_offset = summary.varint(), summary.varint(), summary.zigzag()
        summary.varint(), summary.varint()
        self.rounds.append({"segment": self.segment, "start": start, "watermark": start + length,
                            "wall_offset": wall_offset, "losses": [*records(summary.bytes())],
                            "definitions": self.records(body, self.history), "events": []})
        self.history = (self.history + self.blocks[-1])[-131072:]

    def on_events(self, summary, body):
        cpu, time, _ = summary.varint(), summary.varint(), summary.varint()
        groups, probe = [], -1
        for _ in range(summary.varint()):
            probe += 1 + summary.varint()
            groups.append((probe, summary.varint()))
        columns = Columns(body, self.codings)
        order = columns.next(sum(count for _, count in groups))
        gaps = [iter(columns.next(count)) for _, count in groups]
        rows = [zip(*[columns.next(count) for _ in range(1 + len(self.probes[probe]["fields"]))])
                for probe, count in groups]
        events = self.rounds[-1]["events"]
        for group in order:
            time += next(gaps[group])
            events.append((time, cpu, groups[group][0], *next(rows[group])))
        events.sort(key=lambda event: event[:2])
        self.blocks += [columns.directory.data, *(stream.data for stream in columns.streams)]

    def on_end(self, summary, body):
        self.end = {"watermark": summary.varint(), "reason": summary.bytes()}

    def lines(self):
        yield "info", self.info
        yield from (("probe", probe) for probe in self.probes.values())
        kinds = [name for name, _ in RECORDS.values()]
        for part in self.rounds:
            yield "round", {key: part[key]
                            for key in ("segment", "start", "watermark", "wall_offset")}
            yield from part["losses"]
            yield from sorted(part["definitions"], key=lambda record: kinds.index(record[0]))
            for time, *rest in part["events"]:
                yield "event", [time - part["start"], *rest]
        yield "end", self.end

    def text(self):
        return "".join(f"{name}{show(value, False)}\n" for name, value in self.lines())


def show(value, nested=True):
    """Each value with a space before it. Strings are quoted, with odd bytes in hexadecimal."""
    if isinstance(value, bytes):
        return ' "' + "".join(chr(byte) if 32 <= byte < 127 and byte not in b'"\\'
                              else f"\\{byte:02x}" for byte in value) + '"'
    if isinstance(value, (list, dict)):
        inside = "".join(map(show, value.values() if isinstance(value, dict) else value))
        return f" [{inside} ]" if nested else inside
    return " -" if value is None else f" {value}"


if __name__ == "__main__":
    sys.stdout.write(Capture(sys.argv[1]).text())

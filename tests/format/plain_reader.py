"""A reader of whole, undamaged captures, written from docs/format.md alone.

It is the proof that the page is enough, so change it from the page and never from the C reader.
It also checks what the page promises of a writer, and raises ValueError where a file differs.
"""

import struct
from collections.abc import Callable, Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

import xxhash
import zstandard

SEGMENT, PROBES, ROUND, EVENTS, END = range(1, 6)
HEADER = struct.Struct("<4s8sHHIIIIIII")
HISTORY_SIZE = 131072

Record = dict[str, Any]
Event = tuple[int, ...]  # time, CPU, probe number, thread id, then the probe's fields


def require(condition: object, promise: str) -> None:
    if not condition:
        raise ValueError(f"the capture breaks a rule: {promise}")


def checksum(data: bytes) -> int:
    return int(xxhash.xxh3_64_intdigest(data)) % 2**32


def signed(number: int) -> int:
    return (number >> 1) ^ -(number & 1)


class Cursor:
    """Reads the basic types. In a record, what is missing at the end is 0 or empty."""

    def __init__(self, data: bytes, is_record: bool = False) -> None:
        self.data, self.position, self.is_record = data, 0, is_record

    def at_end(self) -> bool:
        return self.position == len(self.data)

    def take(self, size: int) -> bytes:
        self.position += size
        require(self.position <= len(self.data), "a value ends within what holds it")
        return self.data[self.position - size:self.position]

    def varint(self) -> int:
        if self.is_record and self.at_end():
            return 0
        number = 0
        for shift in range(0, 70, 7):
            [byte] = self.take(1)
            number |= byte % 128 << shift
            if byte < 128:
                break
        require(byte < 128 and number < 2**64, "a varint fits in 64 bits")
        return number

    def zigzag(self) -> int:
        return signed(self.varint())

    def string(self) -> bytes:
        return self.take(self.varint())

    def optional(self) -> bytes | None:
        size = self.varint()
        return self.take(size - 1) if size else None


Type = Callable[[Cursor], Any]


def list_of(item: Type) -> Type:
    return lambda cursor: [item(cursor) for _ in range(cursor.varint())]


def members(names: str, **types: Type) -> Type:
    """Members in the order of `names`. One marked `$` is a string; the rest default to varint."""
    layout = {name.rstrip("$"): Cursor.string if "$" in name else types.get(name, Cursor.varint)
              for name in names.split()}
    return lambda cursor: {name: read(cursor) for name, read in layout.items()}


def wrapped(inner: Type) -> Type:
    """Members within `bytes`. Any that the page does not describe are kept as "undescribed"."""
    def read(cursor: Cursor) -> Any:
        contents = Cursor(cursor.string(), is_record=True)
        record, rest = inner(contents), contents.data[contents.position:]
        return record | {"undescribed": rest} if rest else record
    return read


STRINGS = list_of(Cursor.string)
RECORDS: dict[int, tuple[str, Type]] = {
    1: ("thread", members(
        "incarnation space address start_time pid tid ppid pgid sid uid gid euid egid "
        "pid_namespace mount_namespace net_namespace is_32_bit execname$ psargs cwd root cgroup "
        "ancestors procname inexact", procname=Cursor.optional,
        psargs=Cursor.optional, cwd=Cursor.optional, root=Cursor.optional,
        cgroup=Cursor.optional, ancestors=list_of(Cursor.varint))),
    2: ("blob", members("bytes$ truncated")),
    3: ("stack", members("frames end interpreted interpreted_end lines",
                         lines=list_of(members("function line")),
                         frames=list_of(members("file offset")),
                         interpreted=list_of(members("before function line")))),
    4: ("file", members("kind path$ build_id$ code edition is_late",
                        code=list_of(members("offset size address")))),
    5: ("symbol", members("file offset size name$")),
    6: ("mapping", members("space since start end offset file")),
    7: ("probe", members(
        "id attach_time filter$ marks$ provider$ module$ function$ name$ arguments fields",
        arguments=list_of(wrapped(members("type$ field"))),
        fields=list_of(wrapped(members("name$ kind flags address_field limit"))))),
    8: ("info", members(
        "recording$ recorder$ user$ host$ kernel$ architecture$ boot_id$ cpu_count start_time "
        "wall_offset utc_offset time_zone$ sources macro_arguments options with_ target command$ "
        "scope$ other_probes types$ variables cut_from cut_until cut_processes redacted kept "
        "merged lacks command_line target_commands recorder_pid sees_all_pids long_wait "
        "watches_psargs watches_cwd",
        command_line=STRINGS, target_commands=STRINGS,
        wall_offset=Cursor.zigzag, utc_offset=Cursor.zigzag,
        sources=list_of(wrapped(members("flag name$ text$"))), macro_arguments=STRINGS,
        options=STRINGS, with_=STRINGS, other_probes=STRINGS,
        variables=list_of(wrapped(members("name$ address"))), cut_processes=STRINGS, kept=STRINGS,
        merged=STRINGS)),
    9: ("loss", members("cause cpu count from until first_probe probe_count loss_flags")),
    10: ("function", members("name$ path$")),
}
DEFINITIONS = ["thread", "blob", "stack", "file", "symbol", "mapping", "function"]
# Members that were added after the golden listings were made.
UNLISTED = {"edition", "is_late", "lacks", "procname", "inexact", "command_line", "target_commands",
            "recorder_pid", "sees_all_pids", "long_wait", "first_probe", "probe_count",
            "loss_flags", "interpreted", "interpreted_end", "lines", "watches_psargs",
            "watches_cwd"}


def records(data: bytes) -> Iterator[tuple[str, Record]]:
    cursor = Cursor(data)
    while not cursor.at_end():
        kind, matters = divmod(cursor.varint(), 2)
        require(kind in RECORDS or not matters, "a record that matters is of a known kind")
        if kind in RECORDS:
            name, read = RECORDS[kind]
            yield name, wrapped(read)(cursor)
        else:
            cursor.string()


def chunks(data: bytes) -> Iterator[tuple[int, Cursor, Cursor]]:
    """The kind, summary and body of each chunk."""
    file, expected = Cursor(data), 0
    while not file.at_end():
        header = file.take(HEADER.size)
        magic, marker, kind, features, _, sequence, *rest = HEADER.unpack(header)
        require((magic, marker, features) == (b"\x89DTR", data[4:12], 0), "a header is known")
        summary, body = file.take(rest[0]), file.take(rest[1])
        require(rest[2:] == [*map(checksum, (summary, body, header[:40]))], "checksums are right")
        require(sequence == (0 if kind == SEGMENT else expected), "no chunk is missing")
        expected = sequence + 1
        yield kind, Cursor(summary), Cursor(body)


class Columns:
    """Decodes the columns of one EVENTS chunk, in the order of its directory."""

    def __init__(self, directory: bytes, streams: list[bytes], codings: set[int]) -> None:
        self.directory, self.streams = Cursor(directory), [*map(Cursor, streams)]
        self.codings = codings

    def read(self, count: int) -> list[int]:
        coding = self.directory.varint()
        decoders = [self.constant, self.listed, self.bins, self.runs, self.delta, self.dictionary,
                    self.split]
        require(coding < len(decoders), "a coding is known")
        self.codings.add(coding)
        values = [value % 2**64 for value in decoders[coding](count)]
        require(len(values) == count, "a column has its length")
        return values

    def sums(self, count: int) -> list[int]:
        return [*accumulate(self.directory.zigzag() for _ in range(count))]

    def constant(self, count: int) -> list[int]:
        return [self.directory.varint()] * count

    def listed(self, count: int) -> list[int]:
        return self.sums(count)

    def bins(self, count: int) -> list[int]:
        starts = self.sums(self.directory.varint())
        widths = [self.directory.varint() for _ in starts]
        symbols = self.streams[self.directory.varint()].take(count)
        size = self.directory.varint()
        bits = self.streams[self.directory.varint()].take(size) if size else b""
        values, position = [], 0
        for symbol in symbols:
            window = int.from_bytes(bits[position // 8:position // 8 + 9], "little")
            values.append(starts[symbol] + (window >> position % 8) % 2**widths[symbol])
            position += widths[symbol]
        require(position <= 8 * size, "the bits last for all values")
        return values

    def runs(self, count: int) -> list[int]:
        run_count = self.directory.varint()
        values, lengths = self.read(run_count), self.read(run_count)
        return [value for value, length in zip(values, lengths) for _ in range(length)]

    def delta(self, count: int) -> list[int]:
        first = self.directory.varint()
        return [*accumulate(map(signed, self.read(count - 1)), initial=first)]

    def dictionary(self, count: int) -> list[int]:
        entries = self.read(self.directory.varint())
        return [entries[index] for index in self.read(count)]

    def split(self, count: int) -> list[int]:
        divisor = self.directory.varint()
        quotients, remainders = self.read(count), self.read(count)
        return [high * divisor + low for high, low in zip(quotients, remainders)]


class Capture:
    """All of one file. `blocks` has each block decompressed, and `codings` those that were met."""

    def __init__(self, path: Path | bytes) -> None:
        self.info: Record = {}
        self.probes: dict[int, Record] = {}
        self.rounds: list[Record] = []
        self.end: Record = {}
        self.blocks: list[bytes] = []
        self.codings: set[int] = set()
        self.carried: Capture | None = None
        self.data = path if isinstance(path, bytes) else path.read_bytes()
        self.segment_count, self.history = 0, b""
        readers = {SEGMENT: self.read_segment, PROBES: self.read_probes, ROUND: self.read_round,
                   EVENTS: self.read_events, END: self.read_end}
        for kind, summary, body in chunks(self.data):
            if kind in readers:
                readers[kind](summary, body)
        require(self.end, "a file ends with END")
        for part in self.rounds:
            require(part["chunks_left"] == 0, "a round has the EVENTS chunks that it announces")
            part["events"].sort(key=lambda event: event[:2])

    def block(self, cursor: Cursor, history: bytes = b"") -> bytes:
        size, data = cursor.varint(), cursor.string()
        if len(data) < size:
            dictionary = zstandard.ZstdCompressionDict(history, zstandard.DICT_TYPE_RAWCONTENT)
            data = zstandard.ZstdDecompressor(dictionary).decompress(data, size)
        require(len(data) == size, "a block has its size")
        self.blocks.append(data)
        return data

    def read_segment(self, summary: Cursor, body: Cursor) -> None:
        self.info = dict(records(self.block(body)))["info"]
        self.segment_count, self.history = self.segment_count + 1, b""

    def read_probes(self, summary: Cursor, body: Cursor) -> None:
        first, count = summary.varint(), summary.varint()
        probes = [probe for name, probe in records(self.block(body)) if name == "probe"]
        require(len(probes) == count, "PROBES has as many as it says")
        for number, probe in enumerate(probes, first):
            self.probes[number] = probe | {"id": (probe["id"] + number) % 2**32}

    def read_round(self, summary: Cursor, body: Cursor) -> None:
        start, length, wall_offset = summary.varint(), summary.varint(), summary.zigzag()
        chunk_count, _, losses = summary.varint(), summary.varint(), summary.string()
        definitions = b"" if body.at_end() else self.block(body, self.history)
        self.history = (self.history + definitions)[-HISTORY_SIZE:]
        self.rounds.append({
            "segment": self.segment_count, "start": start, "watermark": start + length,
            "wall_offset": wall_offset, "chunks_left": chunk_count, "events": [],
            "records": [*records(losses), *records(definitions)]})

    def read_events(self, summary: Cursor, body: Cursor) -> None:
        cpu, time, span = summary.varint(), summary.varint(), summary.varint()
        groups = list_of(members("unused count"))(summary)
        numbers = [total - 1 for total in accumulate(group["unused"] + 1 for group in groups)]
        counts = [group["count"] for group in groups]
        columns = Columns(self.block(body), list_of(self.block)(body), self.codings)
        order = columns.read(sum(counts))
        gaps = [iter(columns.read(count)) for count in counts]
        rows = [zip(*[columns.read(count) for _ in range(1 + len(self.probes[number]["fields"]))])
                for number, count in zip(numbers, counts)]
        part, last = self.rounds[-1], time + span
        require(part["start"] <= time and last <= part["watermark"], "events lie in their round")
        for group in order:
            time += next(gaps[group])
            part["events"].append((time, cpu, numbers[group], *next(rows[group])))
        require(time == last, "the gaps add up to the last event's time")
        part["chunks_left"] -= 1

    def read_end(self, summary: Cursor, body: Cursor) -> None:
        self.end = members("watermark reason$")(summary)
        if not summary.at_end():
            self.carried = Capture(summary.string())
        size = int.from_bytes(body.data[-4:], "little")
        require(size == HEADER.size + len(summary.data) + len(body.data), "END has its own size")
        for entry in list_of(members("distance reach"))(body):
            start = len(self.data) - size - entry["distance"]
            require(start < 0 or HEADER.unpack_from(self.data, start)[2] == SEGMENT,
                    "the index points at segments")

    def lines(self) -> Iterator[tuple[str, list[Any]]]:
        """As in a golden NAME.txt: events count from their round's start."""
        yield "info", [self.info[key] for key in self.info if key not in UNLISTED]
        yield from (("probe", [*probe.values()]) for probe in self.probes.values())
        for part in self.rounds:
            yield "round", [part[name] for name in ("segment", "start", "watermark", "wall_offset")]
            for kind in ["loss", *DEFINITIONS]:
                yield from ((name, [record[key] for key in record if key not in UNLISTED])
                            for name, record in part["records"] if name == kind)
            yield from (("event", [time - part["start"], *rest]) for time, *rest in part["events"])
        yield "end", [*self.end.values()]

    def text(self) -> str:
        return "".join(f"{name} {' '.join(map(spell, values))}\n" for name, values in self.lines())


def spell(value: Any) -> str:
    if isinstance(value, bytes):
        return '"' + "".join(chr(byte) if 32 <= byte < 127 and byte not in b'"\\'
                             else f"\\{byte:02x}" for byte in value) + '"'
    if isinstance(value, dict):
        return spell([*value.values()])
    if isinstance(value, list):
        return " ".join(["[", *map(spell, value), "]"])
    return "-" if value is None else str(value)

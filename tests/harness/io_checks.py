"""The known answers of the disk, file and network workloads, for the host and the guests."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.build import ROOT
from harness.process import Program

WORKLOADS = ("disk_work", "file_work", "traffic", "resend")
ADDRESSES = ("127.0.0.1", "::1")

# Every probe, and the members that are recorded only when named.
PROGRAM = """
io:::, fsinfo:::, tcp:::, udp:::, ip::: {}
tcp:::send { this->a = args[4]->tcp_seq + args[3]->tcps_snxt + args[3]->tcps_retransmit; }
ip:::send { this->a = args[4]->ipv4_ttl + args[4]->ipv4_length + args[5]->ipv6_plen; }
"""


def script(programs: Path | str) -> str:
    """Runs them all from the directory `programs`, and leaves what they print in `printed`."""
    return (f"{programs}/disk_work && {programs}/file_work && "
            f"({programs}/traffic {ADDRESSES[0]} && {programs}/traffic {ADDRESSES[1]} && "
            f"{programs}/resend) > printed")


@dataclass
class Talk:
    """What one run of `traffic` printed."""
    address: str
    server: str
    client: str
    port: str
    udp_port: str
    closed_port: str


class Recording:
    """A capture of script() as it ran in `directory`."""

    def __init__(self, dtanalyze: Program, capture: Path, directory: str, printed: str) -> None:
        self._dtanalyze, self._capture, self.directory = dtanalyze, capture, directory
        *talks, self.resend = map(str.split, printed.splitlines())
        self.talks = [Talk(address, *words) for address, words in zip(ADDRESSES, talks)]

    def ask(self, program: str) -> list[list[str]]:
        return self._dtanalyze("--strict", "-qn", program, self._capture).rows

    def sample(self, name: str) -> list[list[str]]:
        return self._dtanalyze("--strict", "-s", ROOT / "samples" / name, self._capture).rows


def start_and_done_agree(recording: Recording) -> None:
    rows = recording.ask("""io:::start, io:::done /args[2]->fi_name != "<none>"/ {
        printf("%s %x %s %d %d %d %s %s\\n", probename, arg0, args[2]->fi_pathname,
            args[0]->b_bcount, args[0]->b_blkno, args[2]->fi_offset, args[1]->dev_statname,
            args[2]->fi_mount); }""")
    in_flight: dict[str, list[str]] = {}
    for name, address, *rest in rows:
        if not rest[0].startswith(recording.directory):
            continue
        if name == "start":
            assert in_flight.setdefault(address, rest) is rest
        else:
            assert in_flight.pop(address) == rest
    assert not in_flight and len(rows) >= 2 * (6 + 4 + 200 + 1)


def each_bio_has_its_place_in_its_file(recording: Recording) -> None:
    def transfers(name: str) -> list[list[Any]]:
        return [[kind, int(offset), int(size)] for kind, offset, size in recording.ask(f"""
            io:::start /args[2]->fi_name == "{name}"/ {{ printf("%s%s %d %d\\n",
                args[0]->b_flags & B_PHYS ? "direct-" : args[0]->b_flags & B_PAGEIO ? "paged-" : "",
                args[0]->b_flags & B_READ ? "read" : "write", args[2]->fi_offset,
                args[0]->b_bcount); }}""")]

    assert transfers("direct") == [*(["direct-write", 8192 * i, 8192] for i in range(5)),
                                   ["direct-read", 16384, 4096]]
    assert transfers("merged") == [["direct-write", 4096 * i, 4096] for i in range(200)]
    for name, wanted, total in (("large", "direct-write", 4 << 20),
                                ("buffered", "paged-write", 65536)):
        end = 0
        for kind, offset, size in transfers(name):
            assert (kind, offset) == (wanted, end)
            end += size
        assert end == total


def each_wait_ends_as_it_began(recording: Recording) -> None:
    rows = recording.ask("""io:::wait-start, io:::wait-done /execname == "disk_work"/ {
        printf("%s %x %s\\n", probename, arg0, args[2]->fi_name); }""")
    ends = [at for at, row in enumerate(rows) if row[0] == "wait-done"]
    assert ends, "the disk was so quick that nothing waited"
    assert all(at > 0 and rows[at - 1] == ["wait-start", *rows[at][1:]] for at in ends), rows
    assert {"direct", "large", "buffered"} & {row[2] for row in rows}


def fsinfo_has_each_call(recording: Recording) -> None:
    def calls(name: str) -> list[str]:
        return [" ".join(row) for row in recording.ask(f"""
            fsinfo::: /args[0]->fi_pathname == "{recording.directory}/{name}"/ {{
                printf("%s %d %d\\n", probename, args[1], args[0]->fi_offset); }}""")]

    assert calls("from") == [
        "open 0 0", "write 10000 0", "write 200 10000", "write 30 50", "write 4 60",
        "write 7 10200", "seek 100 100", "read 1 100", "read 20 101", "read 300 1000",
        "read 5 2000", "read 400 3000", "read 600 4000", "read 800 121"]
    assert calls("to") == ["open 0 0", "write 400 0", "write 600 5000", "write 800 400",
                           "fsync 0 1200", "close 0 1200"]


def tcp_states_follow_each_end(recording: Recording) -> None:
    for talk in recording.talks:
        rows = recording.ask(f"""tcp:::state-change
            /args[3]->tcps_rport == {talk.port} || args[3]->tcps_lport == {talk.port}/ {{
            printf("%d %s %s\\n", args[1]->cs_pid, tcp_state_string[args[5]->tcps_state] + 6,
                tcp_state_string[args[3]->tcps_state] + 6); }}""")
        assert [new for pid, _, new in rows if pid == talk.client][:3] == [
            "syn-sent", "established", "fin-wait-1"]
        assert [row[1:] for row in rows if row[0] == talk.server][:5] == [
            ["closed", "listen"], ["listen", "syn-received"], ["syn-received", "established"],
            ["established", "close-wait"], ["close-wait", "last-ack"]]


def handshake_and_sequence_numbers(recording: Recording) -> None:
    for talk in recording.talks:
        rows = recording.ask(f"""tcp:::send, tcp:::receive
            /args[4]->tcp_dport == {talk.port} || args[4]->tcp_sport == {talk.port}/ {{
            printf("%s %d %d %d\\n", probename, args[1]->cs_pid, args[4]->tcp_flags & 0x3f,
                args[2]->ip_ver); }}""")
        version = "6" if ":" in talk.address else "4"
        assert rows[:6] == [[*row, version] for row in (
            ["send", talk.client, "2"], ["receive", talk.server, "2"],
            ["send", talk.server, "18"], ["receive", talk.client, "18"],
            ["send", talk.client, "16"], ["receive", talk.server, "16"])]
    rows = recording.ask(f"""tcp:::send
        /args[4]->tcp_dport == {recording.resend[1]} && args[2]->ip_plength > 500/ {{
        printf("%d %d\\n", args[3]->tcps_snxt - args[4]->tcp_seq, args[3]->tcps_retransmit); }}""")
    assert rows == [["0", "0"]] + [["500", "1"]] * int(recording.resend[2])


def udp_names_both_ends(recording: Recording) -> None:
    for talk in recording.talks:
        rows = recording.ask(f"""udp:::
            /args[4]->udp_dport == {talk.udp_port} || args[4]->udp_sport == {talk.udp_port}/ {{
            printf("%s %d %d %s\\n", probename, args[1]->cs_pid, args[4]->udp_length - 8,
                args[3]->udps_raddr); }}""")
        assert sorted(rows) == sorted([*row, talk.address] for row in (
            *[["send", talk.client, "100"], ["receive", talk.server, "100"]] * 2,
            ["send", talk.server, "30"], ["receive", talk.client, "30"]))


def ip_has_both_headers(recording: Recording) -> None:
    assert recording.ask("""
        ip:::send /args[4]->ipv4_protocol == IPPROTO_UDP/ { printf("%s %s %s %d %d %d\\n",
            args[3]->if_name, args[2]->ip_daddr, args[4]->ipv4_protostr, args[2]->ip_plength,
            args[4]->ipv4_length, args[4]->ipv4_ttl); }
        ip:::send /args[5]->ipv6_nexthdr == IPPROTO_UDP/ { printf("%s %s %s %d %d\\n",
            args[3]->if_name, args[2]->ip_daddr, args[5]->ipv6_nextstr, args[2]->ip_plength,
            args[5]->ipv6_plen); }
        ip:::receive /args[4]->ipv4_protocol + args[5]->ipv6_nexthdr == IPPROTO_UDP/ { n++; }
        END { printf("%d\\n", n); }""") == [
        *(["lo", "127.0.0.1", "UDP", str(size), str(size + 20), "64"] for size in (108, 108, 38)),
        *(["lo", "::1", "UDP", str(size), str(size)] for size in (108, 108, 38)), ["6"]]


def iosnoop(recording: Recording) -> None:
    rows = recording.sample("iosnoop.d")
    direct = [row for row in rows if row[7] == f"{recording.directory}/direct"]
    assert [(row[1], row[3], row[5]) for row in direct] == [
        *[("disk_work", "W", "8192")] * 5, ("disk_work", "R", "4096")]
    assert sum(int(row[5]) for row in rows if row[7] == f"{recording.directory}/buffered") == 65536


def io_histograms(recording: Recording) -> None:
    rows = recording.sample("io-histograms.d")
    sizes = rows[rows.index(["disk_work", "write,", "bytes"]):]
    assert int(next(row for row in sizes if row[0] == "4096")[-1]) >= 200
    assert any(row[1:] == ["write,", "microseconds"] for row in rows)


def iostat(recording: Recording) -> None:
    writes, size = map(int, recording.ask("""io:::done /args[0]->b_flags & B_WRITE/ {
        n++; size += args[0]->b_bcount; } END { printf("%d %d\\n", n, size / 1024); }""")[0])
    rows = recording.sample("iostat.d")[1:]
    assert sum(int(row[2]) for row in rows) == writes >= 210
    assert size >= sum(int(row[4]) for row in rows) > size - len(rows)
    assert size >= 40 + 4096 + 800 + 64


def file_bytes(recording: Recording) -> None:
    rows = recording.sample("file-bytes.d")
    assert ["2126", "10241", "file_work", f"{recording.directory}/from"] in rows
    assert ["0", "1800", "file_work", f"{recording.directory}/to"] in rows
    assert {"mmap,", "io_uring"} < set(rows[-1])


def tcpsnoop(recording: Recording) -> None:
    rows = recording.sample("tcpsnoop.d")[1:]
    for talk in recording.talks:
        sums: Counter[tuple[str, str, str]] = Counter()
        for pid, name, local, local_port, way, remote, remote_port, size in rows:
            if talk.port in (local_port, remote_port) and local == remote == talk.address:
                sums[pid, name, way] += int(size)
        # A busy machine may have sent some of it twice.
        again = Counter({name: int(size) for name, size in recording.ask(f"""tcp:::retransmit
            /args[3]->tcps_lport == {talk.port} || args[3]->tcps_rport == {talk.port}/ {{
            @[args[1]->cs_execname] = sum(args[5]); }}""")})
        asked, answered = 3000 + again["client"], 200000 + again["server"]
        assert sums == {(talk.client, "client", "->"): asked, (talk.server, "server", "<-"): asked,
                        (talk.server, "server", "->"): answered,
                        (talk.client, "client", "<-"): answered}


def tcp_connects(recording: Recording) -> None:
    rows = [row[:4] + row[5:] for row in recording.sample("tcp-connects.d") if row[1] == "client"]
    assert rows == [[talk.client, "client", talk.address, *end] for talk in recording.talks
                    for end in ([talk.port, "established"], [talk.closed_port, "refused"])]


def tcp_accepts(recording: Recording) -> None:
    assert [row[:5] for row in recording.sample("tcp-accepts.d") if row[1] == "server"] == [
        [talk.server, "server", talk.address, talk.port, talk.address] for talk in recording.talks]


def tcp_retransmits(recording: Recording) -> None:
    pid, port, count = recording.resend
    rows = recording.sample("tcp-retransmits.d")
    assert [row[:3] + row[4:] for row in rows if row[0] == pid] == [
        [pid, "resend", "127.0.0.1", "127.0.0.1", port, "500", "state-established"]] * int(count)


PROVIDER_CHECKS = (start_and_done_agree, each_bio_has_its_place_in_its_file,
                   each_wait_ends_as_it_began, fsinfo_has_each_call, tcp_states_follow_each_end,
                   handshake_and_sequence_numbers, udp_names_both_ends, ip_has_both_headers)
SAMPLE_CHECKS = (iosnoop, io_histograms, iostat, file_bytes, tcpsnoop, tcp_connects, tcp_accepts,
                 tcp_retransmits)

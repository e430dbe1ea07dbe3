"""A planted secret is gone from a redacted capture, and from a cut that excludes its process."""

import ipaddress
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from format.crafting import Crafted, probe
from format.plain_reader import Capture

SECRET = "hunter2planted"
GOLDEN = Path(__file__).with_name("golden")
TOKEN = "r_[a-z2-7]{10}"
QUIET_PROGRAM = """
syscall::: {}
syscall::write:entry { tracemem(copyin(arg1, 8), 8); trace(copyinstr(arg1, arg2)); }
syscall::openat:entry { @[ustack(), cwd, curpsinfo->pr_psargs, fds[arg0].fi_pathname] = count(); }
"""
TELLING_PROGRAM = f"""#!/opt/{SECRET}/dtrace -qs
/* {SECRET} */ // {SECRET}
syscall::openat:entry /copyinstr(arg1) == "{SECRET}"/ {{ @opens = count(); }}
syscall::write:entry /execname == "\\150{SECRET[1:]}" && execname == $$1/ {{ @writes = count(); }}
syscall::*:entry /execname == "{SECRET}" && probefunc == "close"/ {{ @closes = count(); }}
END {{ printa("{SECRET}: %@d %@d\\n", @opens, @writes); printa("%@d\\n", @closes); }}
"""


def everything_in(path):
    return path.read_bytes() + b"".join(Capture(path).blocks)


@pytest.fixture(scope="module")
def home(workload, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / SECRET).mkdir()
    shutil.copy(workload("keeps_secret"), home / SECRET / SECRET)
    (home / "secret.txt").write_text(SECRET)
    (home / f"{SECRET}.d").write_text(TELLING_PROGRAM)
    return home


@pytest.fixture(scope="module")
def planted(record, workload, home):
    path = record(QUIET_PROGRAM, ["env", f"A={SECRET}", workload("keeps_secret")], cwd=home)
    kinds = {name for name, value in Capture(path).lines() if SECRET in repr(value)}
    assert kinds >= {"info", "thread", "blob", "file"}
    return path


@pytest.fixture(scope="module")
def redacted(planted, dttool):
    path = planted.with_name("redacted.dtr")
    dttool("redact", "--keep", "public/readme", planted, "-o", path)
    return path


def test_the_secret_is_nowhere(redacted, planted, dttool):
    assert SECRET[:7].encode() not in everything_in(redacted)
    before, after = (json.loads(dttool("info", "--json", path).stdout)
                     for path in (planted, redacted))
    assert {"host", "commands", "paths", "strings", "buffers"} <= set(before["sensitive"])
    assert after["sensitive"] == ["function_names"]
    assert re.fullmatch(TOKEN, after["host"]) and after["events"] == before["events"]


def test_grouping_still_works(redacted, planted, dtanalyze):
    program = ["-qn", 'syscall::openat:entry { @[execname, copyinstr(arg1)] = count(); }']
    before, after = (dtanalyze(*program, path).rows for path in (planted, redacted))
    assert [row[-1] for row in before] == [row[-1] for row in after]
    [name] = [row[0] for row in after if row[1] == "public/readme"]
    assert re.fullmatch(TOKEN, name) and [name, name, "2"] in after
    by_token = f'syscall::openat:entry /copyinstr(arg1) == "{name}"/ {{ @ = count(); }}'
    assert dtanalyze("-qn", by_token, redacted).rows == [["2"]]


@pytest.mark.parametrize("test", [
    f'execname == "{SECRET}"', f'copyinstr(arg1) != "{SECRET}"', 'strstr(cwd, "home") != NULL'])
def test_comparing_with_a_literal_is_an_error(test, redacted, dtanalyze):
    result = dtanalyze("-qn", f"syscall::openat:entry /{test}/ {{ @ = count(); }}", redacted,
                       status=1)
    assert "redacted" in result.stderr


@pytest.mark.parametrize("setting, test", [
    (f'name = "{SECRET}"', "execname == name"), (f'wanted["{SECRET}"] = 1', "wanted[execname]")])
def test_a_literal_in_a_variable_is_an_error_too(setting, test, redacted, dtanalyze):
    program = f"BEGIN {{ {setting}; }} syscall::openat:entry /{test}/ {{ @ = count(); }}"
    assert "redacted" in dtanalyze("-qn", program, redacted, status=1).stderr


def test_a_path_from_the_entry_is_redacted_at_a_return_with_tokens_of_its_own(
        record, workload, home, dttool, dtanalyze):
    path = record("syscall::openat:entry {} syscall::openat:return { trace(fds[arg0].fi_name); }",
                  [workload("keeps_secret")], cwd=home)
    copy = path.with_name("redacted.dtr")
    dttool("redact", path, "-o", copy)
    program = """syscall::openat:entry { self->path = arg1; }
        syscall::openat:return /copyinstr(self->path) == "/etc/ld.so.cache"/ { @ = count(); }"""
    assert int(dtanalyze("-qn", program, path).stdout) > 0
    assert "is redacted" in dtanalyze("-qn", program, copy, status=1).stderr


def test_redacted_data_can_be_compared_with_its_like(redacted, dtanalyze):
    program = """BEGIN { last = ""; }
        syscall::openat:entry /execname != last/ { last = execname; @ = count(); }"""
    assert int(dtanalyze("-qn", program, redacted).stdout) > 0


def test_a_kept_name_can_be_compared(redacted, dtanalyze):
    program = 'syscall::openat:entry /basename(copyinstr(arg1)) == "readme"/ { @ = count(); }'
    assert dtanalyze("-qn", program, redacted).rows == [["1"]]


def test_the_program_and_filter_lose_it_and_still_match(record, workload, home, dttool, dtanalyze):
    path = record(home / f"{SECRET}.d", [workload("keeps_secret")], "--", SECRET, cwd=home)
    assert any(SECRET.encode() in kept["filter"] for kept in Capture(path).probes.values())
    copy = path.with_name("redacted.dtr")
    dttool("redact", path, "-o", copy)
    assert SECRET[1:7].encode() not in everything_in(copy)
    before, after = dtanalyze(path).stdout, dtanalyze(copy).stdout
    assert before.startswith(f"{SECRET}: 2 1\n")
    assert re.sub(TOKEN, SECRET, after) == before


def test_a_probe_in_the_secret_program_loses_its_module(dttool, dtanalyze, tmp_path):
    crafted = Crafted(f"pid1:{SECRET}-1.2:main:entry {{ @ = count(); }}".encode(),
                      probes=probe(b"main", b"pid1", f"{SECRET}-1.2".encode()))
    path, copy = crafted.usual_round().save(tmp_path / "a.dtr"), tmp_path / "redacted.dtr"
    dttool("redact", path, "-o", copy)
    assert SECRET.encode() not in everything_in(copy)
    assert dtanalyze(copy).rows == [["5"]]


@pytest.mark.parametrize("description", [
    f"pid*:{SECRET}:main:entry", f"pid$target:{SECRET[:8]}*:main:entry",
    f"pid*:*{SECRET[:8]}*:main:entry", "pid$target:libc:exit:entry"])
def test_a_description_loses_its_module_and_still_matches(description, record, workload, tmp_path,
                                                          dttool, dtanalyze):
    program = shutil.copy(workload("two_loops"), tmp_path / SECRET)
    path, copy = record(description + "{ @ = count(); }", [program]), tmp_path / "redacted.dtr"
    dttool("redact", path, "-o", copy)
    assert SECRET[:7].encode() not in everything_in(copy)
    assert dtanalyze(copy).rows == dtanalyze(path).rows != []
    if "libc" in description:
        dtanalyze("--strict", "-n", description, copy)


def test_a_cut_leaves_nothing_of_an_excluded_process(planted, dttool, dtanalyze, tmp_path):
    dttool("cut", "--execname", "keeps_secret", planted, "-o", tmp_path / "a.dtr")
    assert SECRET.encode() not in everything_in(tmp_path / "a.dtr")
    assert dtanalyze("-qn", "syscall::getppid:entry { @ = count(); }",
                     tmp_path / "a.dtr").rows == [["3"]]


NETWORK_PROGRAM = """
tcp:::send, udp:::send, ip:::send { @hosts[args[2]->ip_saddr, args[2]->ip_daddr] = count(); }
tcp:::send { @tcp[args[3]->tcps_laddr, args[3]->tcps_raddr] = count(); }
udp:::send { @udp[args[3]->udps_laddr, args[3]->udps_raddr] = count(); }
ip:::send /args[2]->ip_ver == 4/ {
    @numbers[args[4]->ipv4_src, args[4]->ipv4_dst, args[4]->ipv4_daddr] = count();
}
ip:::send /args[2]->ip_ver == 6/ { @six[args[5]->ipv6_saddr, args[5]->ipv6_daddr] = count(); }
syscall::connect:entry { @sockets[*(uint64_t *)copyin(arg1, 8) != 0] = count(); }
"""


@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("ip"),
                    reason="a network namespace needs root and ip(8)")
@pytest.mark.parametrize("address", ["127.83.211.47", "fd00:5ec:12e7::77"])
def test_network_addresses_are_hidden_and_still_group(address, record, workload, dttool, dtanalyze):
    script = f"ip link set lo up && ip address add {address} dev lo && $0 {address}"
    path = record(NETWORK_PROGRAM, ["unshare", "-n", "sh", "-c", script, workload("traffic")])
    copy = path.with_name("redacted.dtr")
    dttool("redact", path, "-o", copy)

    packed = ipaddress.ip_address(address).packed
    forms = [address, str(int.from_bytes(packed, "little")), str(int.from_bytes(packed, "big"))]
    assert address in Capture(path).text()
    assert (forms[1] in Capture(path).text()) == (len(packed) == 4)
    assert not [form for form in forms if form in Capture(copy).text()]
    assert packed not in everything_in(copy) and address.encode() not in everything_in(copy)

    before, after = (dtanalyze("-q", each).rows for each in (path, copy))
    assert sorted(row[-1] for row in before) == sorted(row[-1] for row in after)
    token = dtanalyze("-qn", "udp:::send { @[args[2]->ip_daddr] = count(); }", copy).rows[0][0]
    assert re.fullmatch(TOKEN, token) and [token, token, "3"] in after
    assert "network_addresses" in json.loads(dttool("info", "--json", path).stdout)["sensitive"]
    assert "network_addresses" not in json.loads(dttool("info", "--json", copy).stdout)["sensitive"]
    literal = f'udp:::send /args[2]->ip_daddr == "{address}"/ {{ @ = count(); }}'
    assert "redacted" in dtanalyze("-qn", literal, copy, status=1).stderr


def kernel_addresses(path):
    numbers = map(int, re.findall(r"\b\d{20}\b", Capture(path).text()))
    return {number for number in numbers if number >> 56 == 0xff and number < 2**64 - 4096}


def test_kernel_addresses_are_hidden_and_still_have_names(dttool, dtanalyze, tmp_path):
    original, copy = GOLDEN / "profile.dtr", tmp_path / "a.dtr"
    dttool("redact", original, "-o", copy)
    assert len(kernel_addresses(original)) > 10
    assert not kernel_addresses(original) & kernel_addresses(copy)
    program = ["-qn", "profile-97 /arg0/ { @[func(arg0), stack(4)] = count(); }"]
    assert dtanalyze(*program, copy).stdout == dtanalyze(*program, original).stdout


def test_tokens_repeat_only_with_a_key_file(dttool, tmp_path):
    def host(*options):
        copy = dttool("redact", *options, GOLDEN / "profile.dtr", "-o", "-").stdout_bytes
        return json.loads(dttool("info", "--json", "-", input=copy).stdout)["user"]
    key = tmp_path / "key"
    key.write_text("short")
    refused = dttool("redact", "--key-file", key, GOLDEN / "profile.dtr", "-o", "-", status=1)
    assert "could be guessed" in refused.stderr
    key.write_bytes(bytes(range(32)))
    assert host("--key-file", key) == host("--key-file", key) != host() != host()


@pytest.mark.parametrize("program", [
    'syscall::openat:entry /execname == strjoin("c", "at")/ {}',
    'syscall::openat:entry /execname == (arg0 ? "cat" : "dog")/ {}',
    'syscall::openat:entry /execname == lltostr(7)/ {}',
    'syscall::openat:entry /execname == probefunc/ {}',
    'BEGIN { a = "cat"; b = a; } syscall::openat:entry /execname == b/ {}',
    'BEGIN { a = "cat"; } syscall::openat:entry /execname != a/ { a = execname; }',
    'BEGIN { a = tolower("CAT"); wanted[a] = 1; } syscall::openat:entry /wanted[execname]/ {}',
    'char a[2]; BEGIN { a[0] = 99; } syscall::openat:entry /execname == stringof(a)/ {}',
    'BEGIN { a = "ca"; } syscall::openat:entry /strstr(execname, toupper(a)) != NULL/ {}',
    'syscall::openat:entry /substr(basename(copyinstr(arg1)), 0, 6) == "readme"/ {}',
    'syscall::openat:entry /execname < "readme"/ {}',
])
def test_computed_text_cannot_be_compared_either(redacted, planted, dtanalyze, program):
    dtanalyze("-qn", program, planted)
    assert "is redacted" in dtanalyze("-qn", program, redacted, status=1).stderr


def test_the_senders_table_gives_the_names_back(planted, dttool, dtanalyze, tmp_path):
    copy, table = tmp_path / "copy.dtr", tmp_path / "names.tsv"
    dttool("redact", "--table", table, planted, "-o", copy)
    assert table.stat().st_mode & 0o777 == 0o600
    names = dict(line.split("\t") for line in table.read_text().splitlines())
    program = ["-qn", 'syscall::openat:entry { printf("%s %s\\n", procname, copyinstr(arg1)); }']
    restored = re.sub(TOKEN, lambda token: names[token[0]], dtanalyze(*program, copy).stdout)
    assert restored == dtanalyze(*program, planted).stdout
    for taken in (planted, copy):
        said = dttool("redact", "--force", "--table", taken, planted, "-o", copy, status=1).stderr
        assert "a file of its own" in said


def test_filesystem_types_stay_for_the_stock_views(record, dttool, dtanalyze, tmp_path):
    capture = record("fsinfo:::read, fsinfo:::write", "sh -c 'cat /etc/passwd | wc'")
    dttool("redact", capture, "-o", tmp_path / "copy.dtr")
    before, after = (dtanalyze("--strict", "-qs", "file-bytes", path).rows
                     for path in (capture, tmp_path / "copy.dtr"))
    assert len(before) == len(after) > 2


def test_a_waiting_call_keeps_its_name(record, dttool, dtanalyze, tmp_path):
    program = "sched:::long-wait { trace(args[1]->cs_call); }"
    dttool("redact", record(program, "sleep 0.1"), "-o", tmp_path / "copy.dtr")
    assert "clock_nanosleep" in dtanalyze("-qn", program, tmp_path / "copy.dtr").stdout

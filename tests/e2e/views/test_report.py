"""dtanalyze --report and --summary, and flame graphs in a browser."""

import html
import re
import shlex
import signal
from collections import Counter

import pytest

from harness.build import ROOT
from harness.process import wait_until

OUTER, INNER = "aliases`</script><img src=x onerror=alert(1)>", "aliases`=cmd()\"\\n\\377"
SERVICE = """
import os, socket, time
server = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(server.getsockname())
peer = server.accept()[0]
client.sendall(bytes(3072))
peer.recv(3072, socket.MSG_WAITALL)
for _ in range(7):
    os.path.exists("/no/such/file")
    time.sleep(0.05)
with open("data", "wb", 0) as file:
    file.write(bytes(5 << 20))
while time.process_time() < 0.2:
    sum(range(100000))
"""


@pytest.fixture(scope="module")
def broad(record, tmp_path_factory):
    return record(ROOT / "samples/blackbox.d", ["/usr/bin/python3", "-ISc", SERVICE],
                  "-n", "sched:::on-cpu { this->s = ustack(30); }", "-b", "32m",
                  cwd=tmp_path_factory.mktemp("service"))


@pytest.fixture
def report(dtanalyze, tmp_path):
    def write(capture, *flags):
        dtanalyze("--report", tmp_path / "report.html", capture, *flags)
        return tmp_path / "report.html"
    return write


def panel(page, name):
    return re.search(rf'<(section|details) id="{name}".*?</\1>', page.read_text(), re.DOTALL)[0]


def rows(page, name):
    return [[html.unescape(re.sub("<.*?>", "", cell)).strip() for cell in row.split("<td")[1:]]
            for row in re.findall(r"<tr>(<td.*)", re.sub("<td[^>]*>", "<td", panel(page, name)))]


def code(page, name):
    return [html.unescape(text)
            for text in re.findall("<pre>(.*?)</pre>", panel(page, name), re.DOTALL)]


def nanoseconds(text):
    number, unit = text.split()
    return float(number) * {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}[unit]


def amounts(text, pattern):
    return [int(number.replace(",", "")) for number in re.findall(pattern, text)]


def test_figures_are_those_of_the_text(dtanalyze, report, broad):
    page = report(broad)
    events = {name: int(count) for name, count in dtanalyze(broad).rows}
    activity = re.findall(r'<div class="name">(\w+)(.*)', panel(page, "activity"))
    assert {name: sum(amounts(bars, r's: ([\d,]+)"')) for name, bars in activity} == events
    assert f"<dd>{sum(events.values()):,}</dd>" in page.read_text()
    assert f"<title>all\n{events['profile']} samples" in panel(page, "cpu")
    [[calls]] = dtanalyze("-qn", """syscall:::entry { self->in = 1; }
        syscall:::return /self->in/ { @ = count(); self->in = 0; }""", broad).rows
    assert sum(amounts(panel(page, "syscalls"), r": ([\d,]+)</title>")) == int(calls)
    assert "7" in [row[3] for row in rows(page, "syscalls") if row[0] == "clock_nanosleep"]
    assert ["python3", "newfstatat", "ENOENT"] in [row[:3] for row in rows(page, "errors")]
    assert ["python3", "send", "127.0.0.1", "3 KiB"] in [row[:4] for row in rows(page, "tcp")]
    assert rows(page, "files")[0][2].endswith("/data") and rows(page, "files")[0][3] == "5 MiB"
    assert "clock_nanosleep" in panel(page, "off-cpu")
    assert "No events were lost" in page.read_text() and 'class="warning"' not in page.read_text()


def test_each_program_runs_as_it_is_shown(dtanalyze, report, broad, tmp_path):
    page = report(broad, "--from", "1ms")
    names = re.findall(r'<section id="([\w-]+)"', page.read_text())
    assert len(names) >= 11
    for name in names:
        program, command = code(page, name)
        (tmp_path / f"{name}.d").write_text(program)
        assert "--from 0.001" in command
        text = dtanalyze(*shlex.split(command)[1:], cwd=tmp_path).stdout
        assert re.match(r"\n[A-Z][\w /-]+", text)
        for heading in re.findall('<th(?: class="key")?>([^<,]+)', panel(page, name)):
            assert heading in text
        if name == "errors":
            assert text.splitlines()[2].split() == ["Command", "Call", "Error", "Failures"]
            assert re.search(r"^python3 +newfstatat +2 +\d+$", text, re.MULTILINE)


def test_a_narrowed_panel_has_a_narrowed_command(dtanalyze, report, tmp_path):
    page = report(ROOT / "samples/shop.dtr", "--pid", "162")
    program, command = code(page, "files")
    (tmp_path / "files.d").write_text(program)
    rows = dtanalyze(*shlex.split(command)[1:], cwd=tmp_path).rows
    assert [row[:3] for row in rows[2:]] == [["python3", "write", "/var/log/audit.log"]]
    assert "<b>python3 162/167</b>" in page.read_text()  # a finding names its thread


def test_cpu_over_time_is_that_of_the_samples(dtanalyze, report, broad):
    samples = dtanalyze("-qn", """BEGIN { start = timestamp; }
        profile-99 /pid/ { printf("%d %d\\n", pid, timestamp - start); }""", broad).rows
    page = report(broad)
    [(name, bars)] = re.findall(r'<div class="name">([^<]+)(.*)', panel(page, "cpu-time"))
    step = int(re.search(r"columns of (\d+)", code(page, "cpu-time")[0])[1])
    assert name == f"python3 {samples[0][0]}"
    drawn = {round(float(time) * 1e9 / step): round(nanoseconds(amount) * 99 / 1e9)
             for time, amount in re.findall(r'title="([\d.]+)s: ([^"]+)"', bars)}
    assert drawn == Counter(int(time) // step for _, time in samples)


def test_the_slowest_calls_have_their_times(dtanalyze, record, report):
    capture = record("syscall::getrandom:", [
        "/usr/bin/python3", "-ISc", "import os\nfor _ in range(14): os.getrandom(4 << 20)"])
    calls = dtanalyze("-qn", """BEGIN { start = timestamp; }
        syscall:::entry { self->t = timestamp; }
        syscall:::return { printf("%d %d %d\\n", timestamp - self->t, self->t - start, tid); }""",
                      capture).rows
    page = report(capture)
    least = nanoseconds(re.search("that took (.*?) or more", panel(page, "syscalls"))[1])
    slowest = sorted((list(map(int, call)) for call in calls if int(call[0]) >= least),
                     reverse=True)[:12]
    shown = [row for row in rows(page, "syscalls") if row[0].endswith("s")]
    assert shown and [row[:4] for row in shown] == [
        [f"{began // 1000 / 1e6:.6f}s", "python3", str(tid), "getrandom"]
        for _, began, tid in slowest]
    assert [nanoseconds(row[4]) for row in shown] == pytest.approx(
        [ns for ns, _, _ in slowest], rel=0.01)


def test_a_missing_panel_says_how_to_record_it(dtrec, record, report, tmp_path):
    page = report(record("syscall::getppid:entry", "sleep 0.01"))
    assert "<section id=\"scheduler\"" not in page.read_text()
    program, command = code(page, "scheduler")
    (tmp_path / "scheduler.d").write_text(program)
    dtrec(*shlex.split(command)[1:], cwd=tmp_path)
    assert rows(report(tmp_path / "new.dtr"), "scheduler")[0][0] == "sleep"


def test_empty_panels_are_told_from_unrecorded_ones(record, report):
    page = report(record("syscall::getppid:", "sh -c true"))
    empty, unrecorded = page.read_text().split("<h2>Recorded, with nothing")[1].split(
        "<h2>Not recorded")
    assert 'id="errors"' in empty and "To record it" not in empty
    assert "<b>CPU</b> profile-99 was not recorded" in unrecorded
    assert "found nothing" not in unrecorded and "probe description" not in page.read_text()


def test_a_capture_without_events(record, report):
    page = report(record("syscall::reboot:entry", "true"))
    assert "found nothing" in panel(page, "activity") and "dtrec" not in panel(page, "activity")


def test_undercounts_are_shown(dtanalyze, record, report):
    capture = record("syscall::write: /errno == 0/", "dd if=/dev/zero of=/dev/null count=3")
    page = report(capture)
    assert "may be incomplete" in panel(page, "syscalls")
    assert "holds only 1 of the" in panel(page, "syscalls")
    summary = dtanalyze("--summary", "--strict", capture, status=3).stdout
    assert re.search(r"Filter +syscall:vmlinux:write:\w+ /errno == 0/", summary)
    assert re.search("Warning +results may undercount", summary)


def test_loss_is_shown(bpf, dtrec, dtanalyze, report, tmp_path):
    capture = tmp_path / "lossy.dtr"
    script = ("touch ready; until [ -e go ]; do sleep 0.01; done; "
              "dd if=/dev/zero of=/dev/null bs=1 count=50000; touch done")
    with dtrec.start("--tree", "-b", "256k", "-n", "syscall:::", "-c", f"sh -c '{script}'",
                     "-o", capture, cwd=tmp_path) as recorder:
        wait_until((tmp_path / "ready").exists, "the command to start")
        recorder.signal(signal.SIGSTOP)
        (tmp_path / "go").touch()
        wait_until((tmp_path / "done").exists, "the command to end")
        recorder.signal(signal.SIGCONT)
        recorder.finish()
    lost = re.search(r"\d+ events lost on CPU \d+",
                     dtanalyze("-n", "syscall::: { @ = count(); }", capture).stderr)[0]
    text = report(capture).read_text()
    assert text.count(lost) == 1 and "No events were lost" not in text
    assert lost in dtanalyze("--summary", capture).stdout


def test_summary_fits_a_screen_and_stays_text(dtanalyze, broad, hostile):
    lines = dtanalyze("--summary", broad).stdout.splitlines()
    lines = lines[lines.index(""):]  # the findings' commands are never broken
    assert len(lines) <= 60 and max(map(len, lines)) <= 100
    assert any(re.match(r"File I/O +5 MiB +\d+% +python3 write", line) for line in lines)
    summary = dtanalyze("--summary", hostile).stdout_bytes.decode()
    assert "\\377\\033[2J" in summary and summary.replace("\n", "").isprintable()
    assert "Not recorded: CPU, Scheduler, Off-CPU, Disk" in summary


@pytest.mark.parametrize("arguments, status, message", [
    (["--report", "other.dtr"], 2, "names the page to write"),
    (["--report", "old.html", "-n", "BEGIN"], 2, "programs of its own"),
    (["--report", "old.html", "--from", "1h"], 1, "after the end"),
    (["--report", "nowhere/new.html"], 1, "nowhere"),
])
def test_refusals(dtanalyze, hostile, tmp_path, arguments, status, message):
    (tmp_path / "old.html").write_text("kept")
    assert message in dtanalyze(*arguments, hostile, cwd=tmp_path, status=status).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


def test_a_pipe_is_refused(dtanalyze, hostile):
    result = dtanalyze("--summary", "-", input=hostile.read_bytes(), status=1)
    assert "not from a pipe" in result.stderr


def frames(scope):
    return f"[...document.querySelectorAll('{scope} .frames > svg')]"


def shown_widths(chromium, scope):
    """As a share of the root's, summed by name."""
    boxes = chromium.evaluate(f"""{frames(scope)}.map(box => [
        box.firstChild.textContent.split("\\n")[0],
        box.children[1].getBoundingClientRect().width])""")
    widths = Counter()
    for name, width in boxes:
        widths[name] += width / boxes[0][1]
    return widths


def click_frame(chromium, scope, name):
    chromium.click(f"{frames(scope)}.find(box => box.textContent.startsWith({name!r})).children[1]")


def search(chromium, scope, text):
    chromium.click(f"document.querySelector('{scope} input')")
    chromium.evaluate("document.activeElement.select()")
    chromium.type(text)
    return chromium.evaluate(f"document.querySelector('{scope} output').textContent")


def test_browser(chromium, dtanalyze, report, broad, hostile, hostile_names, tmp_path):
    """One test, so that parallel runs still start one browser."""
    def check_quiet(page):
        assert chromium.complaints == [] and chromium.requests == [page.as_uri()]

    picture = tmp_path / "flame.svg"
    dtanalyze("--format", "flamegraph", hostile, "-o", picture,
              "-n", "syscall::getppid:entry { @[execname, ustack()] = count(); }")
    chromium.open(picture)
    assert shown_widths(chromium, "")["=cmd()"] == pytest.approx(2 / 21, abs=0.005)
    assert search(chromium, "", "cmd(") == "matched 100.0%"
    assert search(chromium, "", "^=cmd..$|^a.b") == "matched 23.8%"
    assert chromium.evaluate("document.querySelectorAll('.match').length") == 2
    click_frame(chromium, "", "=cmd()")
    zoomed = shown_widths(chromium, "")
    assert [zoomed[name] for name in ("=cmd()", OUTER, INNER, "</script>")] == pytest.approx(
        [1, 1, 1, 0], abs=0.005)
    chromium.click("document.querySelector('button')")
    assert shown_widths(chromium, "")["</script>"] == pytest.approx(1 / 21, abs=0.005)
    check_quiet(picture)

    chromium.open(page := report(hostile))
    cells = chromium.evaluate(
        "[...document.querySelectorAll('#processes td:first-child')].map(td => td.textContent)")
    assert set(cells) >= set(hostile_names.values())
    assert chromium.evaluate("[document.scripts.length, document.images.length]") == [1, 0]
    check_quiet(page)

    chromium.open(page := report(broad))
    before = shown_widths(chromium, "#off-cpu")
    name = next(name for name in before if name.endswith("`clock_nanosleep"))
    assert 0 < before[name] < 1
    assert float(search(chromium, "#off-cpu", name)[8:-1]) == pytest.approx(100 * before[name],
                                                                            abs=0.5)
    click_frame(chromium, "#off-cpu", name)
    assert shown_widths(chromium, "#off-cpu")[name] == pytest.approx(1, abs=0.005)
    chromium.click("document.querySelector('#cpu summary')")
    chromium.click("document.querySelector('#cpu .code button')")
    assert chromium.evaluate("getSelection().toString()").strip() == code(page, "cpu")[0].strip()
    check_quiet(page)


# Of the faintest shade against the chart's ground, as WCAG defines it.
CONTRAST = """(cell => {
    const canvas = document.createElement("canvas").getContext("2d");
    const luminance = color => {
        canvas.fillStyle = color;
        canvas.fillRect(0, 0, 1, 1);
        return [0.2126, 0.7152, 0.0722].reduce((sum, weight, i) =>
            sum + weight * ((canvas.getImageData(0, 0, 1, 1).data[i] / 255 + 0.055) / 1.055) ** 2.4,
            0.05); };
    const ground = luminance(getComputedStyle(cell.closest(".cells")).backgroundColor);
    canvas.globalAlpha = getComputedStyle(cell).opacity;
    const mark = luminance(getComputedStyle(cell).fill);
    return Math.max(mark / ground, ground / mark);
})([...document.querySelectorAll(".cells path")].find(cell => cell.textContent.endsWith(": 1")))"""


@pytest.mark.parametrize("width, theme", [(390, "dark"), (900, "light")])
def test_a_narrow_page_can_be_read(chromium, report, broad, width, theme):
    chromium.open(report(broad), width)
    chromium.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": theme}])
    contrast = chromium.evaluate(CONTRAST)
    chromium.call("Emulation.setEmulatedMedia", features=[])
    assert contrast >= 3
    assert chromium.evaluate("document.documentElement.scrollWidth") <= width
    assert min(chromium.evaluate("""[...document.querySelectorAll(
        ".timeline > .bars, .cells, svg.flame")].map(chart => chart.clientWidth)""")) > width / 2
    assert chromium.evaluate("""[...document.querySelectorAll("td.key, .name")].filter(name => {
        const range = document.createRange();
        range.selectNodeContents(name);
        return name.textContent.length < 25 && range.getBoundingClientRect().height > 25;
    }).map(name => name.textContent)""") == []


def test_the_search_stays_in_view_in_a_page(chromium, report, broad):
    chromium.open(report(broad), 390, 150)
    assert chromium.evaluate("""new Promise(done => {
        const frames = document.querySelector("#off-cpu .tall");
        frames.addEventListener("scroll", () => done(
            frames.querySelector(".controls").getBoundingClientRect().top -
            frames.getBoundingClientRect().top));
        frames.scrollTop = 30;
        if (frames.scrollTop !== 30)
            done("there is nothing to scroll");
    })""") == 0

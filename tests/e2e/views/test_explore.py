"""dtanalyze --explore, and the page that it writes, as a reader uses it."""

import json
import re
import shutil
from urllib.parse import quote

import pytest

from format.crafting import Crafted, events
from harness import questions
from harness.build import ROOT
from harness.process import Program, command_line, run, wait_until
from harness.viewer import Viewer, bare_viewer

GREP = questions.X86_CAPTURE
SHOP = ROOT / "samples/shop.dtr"
COUNTS = "syscall:::entry { @[probefunc] = count(); }"
# It would copy terabytes.
ENDLESS = ("#pragma D option scratchsize=250m\nsyscall::: { this->a = alloca(100000000); "
           f"this->b = alloca(100000000); {'bcopy(this->a, this->b, 100000000); ' * 50} }}")


@pytest.fixture(scope="module")
def explore(dtanalyze, tmp_path_factory):
    def write(*captures):
        bare_viewer()
        page = tmp_path_factory.mktemp("explore") / "page.html"
        assert "holds the whole capture" in dtanalyze("--explore", page, *captures).stderr
        return page
    return write


@pytest.fixture(scope="module")
def grep_page(explore):
    return explore(GREP)


@pytest.fixture(scope="module")
def shop_page(explore):
    return explore(SHOP)


@pytest.fixture(scope="module")
def relay_page(explore, relay):
    return explore(relay[0])


@pytest.fixture
def viewer(chromium):
    yield Viewer(chromium)
    assert chromium.complaints == []
    assert all(url.startswith("file://") for url in chromium.requests)
    assert len(chromium.requests) == 1


@pytest.fixture
def downloaded(chromium, tmp_path):
    chromium.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))

    def contents(name):
        """An empty file holds the name until the whole one takes its place."""
        path = tmp_path / name
        wait_until(lambda: path.exists() and path.stat().st_size > 0, f"the download of {name}")
        return path.read_bytes()
    return contents


def link(program, **fields):
    return f"#q={quote(program)}" + "".join(f"&{name}={value}" for name, value in fields.items())


def address(viewer):
    return viewer.tab.evaluate("Object.fromEntries(new URLSearchParams(location.hash.slice(1)))")


def pick(viewer, menu, value):
    viewer.tab.evaluate(f"""(menu => {{ menu.value = {json.dumps(value)};
        menu.dispatchEvent(new Event("change")); }})(document.getElementById("{menu}"))""")


def enter(viewer, program):
    viewer.tab.evaluate('document.getElementById("program").select()')
    viewer.tab.type(program)


def drop(viewer, path):
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        viewer.tab.call("Input.dispatchDragEvent", type=kind, x=300, y=300, data=data)


def point(viewer, label, seconds, duration):
    """Where a row of the timeline is at a time, while it shows the whole capture."""
    [(left, width)] = viewer.each("#lanes", "(b => [b.x, b.width])(e.getBoundingClientRect())")
    [top] = viewer.each(label, "e.getBoundingClientRect().y")
    return left + width * seconds / duration, top + 8


def pixels(viewer, color):
    """How many of the rows' pixels have a colour of the style sheet."""
    return viewer.each("#lanes", f"""{{
        const hex = getComputedStyle(e).getPropertyValue("--{color}").slice(1);
        const wanted = parseInt("ff" + hex.match(/../g).reverse().join(""), 16);
        const copy = new OffscreenCanvas(e.width, e.height).getContext("2d");
        copy.drawImage(e, 0, 0);
        const {{data}} = copy.getImageData(0, 0, e.width, e.height);
        return new Uint32Array(data.buffer).filter(pixel => pixel === wanted).length; }}""")[0]


# The command


def test_the_page_is_private_and_not_much_larger_than_the_capture(grep_page):
    assert grep_page.stat().st_mode & 0o777 == 0o600
    assert grep_page.stat().st_size < 1.34 * GREP.stat().st_size + 10**6


@pytest.mark.parametrize("words, status, complaint", [
    (["a.html"], 2, "needs a capture"),
    (["a.dtr", GREP], 2, "names the page to write"),
    (["a.html", "--from", "1ms", GREP], 2, "dttool cut"),
    (["a.html", "--pid", "1", GREP], 2, "dttool cut"),
    (["a.html", "-n", "BEGIN", GREP], 2, "only captures"),
    (["a.html", "--strace", GREP], 2, "only captures"),
    (["a.html", __file__], 1, "not a capture"),
])
def test_what_it_cannot_do_is_refused(words, status, complaint, dtanalyze, tmp_path):
    assert complaint in dtanalyze("--explore", *words, status=status, cwd=tmp_path).stderr
    assert list(tmp_path.iterdir()) == []


def test_without_the_viewer_it_says_what_to_install(release, tmp_path):
    if any(run("test", "-e", f"{prefix}/share/dtrec/viewer.html", status=None).status == 0
           for prefix in ("/usr", "/usr/local")):
        pytest.skip("a viewer is installed on this machine")
    alone = Program(shutil.copy(release("dtanalyze").path, tmp_path))
    complaint = alone("--explore", tmp_path / "a.html", GREP, status=1).stderr
    assert "make viewer" in complaint and "wasi-libc" in complaint


def test_too_large_a_capture_gets_the_cut_that_fits(release, viewer, tmp_path):
    """Nearly all of its bytes are in its last tenth, so a share of its time would not fit."""
    crafted = Crafted().usual_round()
    for turn in range(100):
        summary, body = events(0, crafted.time, 5)
        crafted.round([(summary, body + bytes(27 << 20 if turn >= 90 else 0))])
    capture = crafted.save(tmp_path / "big.dtr")
    complaint = release("dtanalyze")("--explore", "a.html", "big.dtr", cwd=tmp_path,
                                     status=1).stderr
    assert "its last 700 ms would fit: dttool cut --from 9.400s big.dtr -o part.dtr" in complaint
    viewer.open(bare_viewer())
    drop(viewer, capture)
    viewer.wait_for("#problem:not(:empty)")
    assert viewer.text("#problem").split() == complaint.split()[1:]
    capture.unlink()


# Captures in the page


def test_the_capture_can_be_saved_again(viewer, grep_page, downloaded):
    viewer.open(grep_page)
    viewer.click("#save-capture")
    assert downloaded("grep.dtr") == GREP.read_bytes()


def test_every_file_and_piece_of_a_recording_is_in_the_page(viewer, explore, bpf, dtrec, dtanalyze,
                                                            tmp_path):
    script = ("dd if=/dev/urandom of=/dev/null bs=2k count=2500 status=none; "
              "until [ $(ls set | wc -l) -gt 1 ]; do sleep 0.1; done")
    dtrec("--tree", "-n", "syscall::write:entry { tracemem(copyin(arg1, 2048), 2048); }",
          "-b", "32m", "--rotate", "4M", "-c", command_line(["sh", "-c", script]), "-o", "set",
          cwd=tmp_path)
    sizes = [path.stat().st_size for path in (tmp_path / "set").iterdir()]
    assert len(sizes) > 1 and max(sizes) > 3 << 20
    viewer.open(explore(tmp_path / "set"), link(COUNTS))
    assert [viewer.text("#answer .text").split()] == dtanalyze("-qn", COUNTS, tmp_path / "set").rows


def test_a_page_that_was_cut_short_shows_what_it_has(viewer, shop_page, tmp_path):
    page = shop_page.read_bytes()
    (tmp_path / "cut.html").write_bytes(page[:page.rindex(b"<!--") + len("<!--") + 70001])
    viewer.open(tmp_path / "cut.html")
    assert "cut short" in viewer.text("#timeline-messages") and "python3" in viewer.text("#labels")


def test_a_capture_can_be_dropped_on_the_viewer(viewer, dtanalyze, tmp_path):
    viewer.open(bare_viewer(), link(COUNTS))
    drop(viewer, __file__)
    viewer.wait_for("#problem:not(:empty)")
    assert "not a capture" in viewer.text("#problem")
    drop(viewer, shutil.copy(GREP, tmp_path / "--help"))
    viewer.wait_for("#answer .text")
    assert viewer.text("#answer .text").split() == dtanalyze("-qn", COUNTS, GREP).stdout.split()
    assert viewer.text("#problem") == ""


def test_hostile_names_stay_text(viewer, explore, hostile, hostile_names, tmp_path):
    page = explore(shutil.copy(hostile, tmp_path / "\"><img src=x onerror=alert(1)>.dtr"))
    program = "syscall::getppid:entry { @[execname, ustack()] = count(); }"
    viewer.open(page)
    assert "<img src=x" in viewer.text("#title") and "</script>" in viewer.text("#panels")
    assert "]]><b>&" in viewer.text("#labels")
    for view in ("text", "table", "flame"):
        viewer.tab.evaluate(f"choose({json.dumps({'q': program, 'as': view})})")
        viewer.settle()
        text = viewer.text("#answer")
        assert "</script><img src=x onerror=alert(1)>" in text and "\\033[2J" in text
        assert viewer.each("img, #answer script") == []


@pytest.mark.parametrize("width", [390, 1400])
def test_nothing_is_wider_than_the_window(width, viewer, relay_page, relay):
    viewer.open(relay_page, f"#why={relay[1]}&from=0.001&pid={relay[1]}", width)
    for tab in ("#tab-overview", "#tab-console"):
        viewer.click(tab)
        assert viewer.each("html", "e.scrollWidth - e.clientWidth") == [0]
    assert viewer.each("#lanes", "e.clientWidth")[0] > width / 2


# The console


def test_a_link_shows_its_answer(viewer, grep_page, dtanalyze):
    program = 'syscall::$1:entry { printf("%d+%d %s&\\n", arg0, 1 + 1, execname); }'
    viewer.open(grep_page, link("#pragma D option quiet\n" + program, args="read"))
    expected = dtanalyze("-qn", program, GREP, "--", "read").stdout
    assert viewer.text("#answer .text") == expected and "+2 grep&" in expected


@pytest.mark.parametrize("width", [390, 1400])
def test_a_linked_answer_is_in_view_with_its_bars(width, viewer, shop_page):
    program = "syscall:::entry { @q = quantize(pid); @z = count(); @a = count(); }"
    viewer.open(shop_page, link(program, **{"as": "table"}), width)
    assert viewer.each("#answer h3") == ["@q", "@z", "@a"]
    assert viewer.each("#tabs", "e.getBoundingClientRect().y")[0] < 100
    assert max(viewer.each("#answer figure i", "e.offsetWidth")) > 50


def test_typing_completes_runs_and_goes_into_the_address(viewer, grep_page):
    viewer.open(grep_page)
    viewer.click("#tab-console")
    enter(viewer, "syscall::getdents6")
    viewer.tab.press("Tab")
    wait_until(lambda: viewer.each("#program", "e.value")[0].startswith("syscall::getdents64:"),
               "the completion")
    enter(viewer, "syscall::read:entry { @[execnme] = count(); }")
    viewer.tab.press("Enter", control=True)
    viewer.settle()
    *_, line, caret = viewer.text("#answer .error").splitlines()[:3]
    assert caret.index("^") == line.index("execnme")
    assert address(viewer)["q"].endswith("@[execnme] = count(); }")


def test_what_the_capture_lacks_is_said(viewer, grep_page, explore, dttool, tmp_path):
    viewer.open(grep_page, link("syscall::read:entry { @[ustack()] = count(); }"))
    assert "dtrec " in viewer.text("#answer .error")
    dttool("cut", "-n", "syscall::read:", GREP, "-o", tmp_path / "reads.dtr")
    viewer.open(explore(tmp_path / "reads.dtr"), link(COUNTS))
    assert "may undercount" in viewer.text("#answer .caution")


def test_a_query_leaves_the_page_alive_and_can_be_stopped(viewer, grep_page):
    viewer.open(grep_page, "#tab=console")
    enter(viewer, ENDLESS)
    viewer.tab.click('document.getElementById("run")')
    viewer.tab.evaluate("new Promise(requestAnimationFrame)")
    assert viewer.each("#console", "e.ariaBusy") == ["true"]
    viewer.click("#stop")
    assert "Stopped" in viewer.text("#answer .caution")
    enter(viewer, COUNTS)
    viewer.click("#run")
    assert "openat" in viewer.text("#answer .text")


def test_tables_sort_and_keep_every_digit(viewer, grep_page, dtanalyze):
    big = 2**62 + 1
    more = f"BEGIN {{ @big = sum({big}); @q = quantize(5); @q = quantize(100); }}"
    viewer.open(grep_page, link(COUNTS, **{"as": "table"}))
    rows = "[...e.cells].slice(0, 2).map(cell => cell.textContent.replaceAll(',', ''))"
    expected = dtanalyze("-qn", COUNTS, GREP).rows
    assert viewer.each("#answer tbody tr", rows)[0] == expected[-1]
    viewer.click("#answer th button")
    assert viewer.each("#answer tbody tr", rows) == sorted(expected)
    enter(viewer, more)
    viewer.click("#run")
    assert f"{big:,}" in viewer.text("#answer table")
    assert viewer.each("#answer figure tr", rows) == [["4 to 7", "1"], ["⋮"], ["64 to 127", "1"]]


def test_a_table_that_is_cut_short_still_starts_with_the_greatest(viewer, grep_page, dtanalyze):
    program = f'syscall::: {{ @[timestamp, "{"x" * 1000}"] = max(timestamp); }}'
    program = "#pragma D option strsize=1k\n" + program
    viewer.open(grep_page, link(program, **{"as": "table"}))
    [[latest]] = dtanalyze("-qn", "syscall::: { @ = max(timestamp); }", GREP).rows
    assert "There is more" in viewer.text("#answer .caution")
    assert viewer.each("#answer td")[0] == latest


def test_words_from_begin_and_end_are_a_table_only_by_themselves(viewer, grep_page):
    words = '#pragma D option quiet\nBEGIN { printf("CALL COUNT\\n"); }\n'
    for more, headings, cell in (("", ["Events"], "CALL COUNT"), (COUNTS, ["@"], "openat"),
                                 ('END { printf("%d", 4711); }', ["Events"], "4711"),
                                 ('syscall::brk:entry { trace(1); } '
                                  'syscall::brk:return { printf("back"); }', ["Events"], "back")):
        viewer.open(grep_page, link(words + more, **{"as": "table"}))
        assert viewer.each("#answer h3") == headings and cell in viewer.each("#answer td")


def test_a_large_flame_graph_is_whole_in_the_end(viewer, grep_page, dtanalyze):
    program = "syscall::: { @[timestamp % 50, timestamp / 50 % 50] = count(); }"
    viewer.open(grep_page, link(program, **{"as": "flame"}))
    drawn = re.findall(r"<title>([^<]*)</title><rect",
                       dtanalyze("--format", "flamegraph", "-n", program, GREP).stdout)
    assert viewer.each("#answer .frames title") == drawn and len(drawn) > 2000


def test_a_sample_runs_and_its_results_can_be_saved(viewer, grep_page, dtanalyze, downloaded):
    viewer.open(grep_page, "#tab=console")
    pick(viewer, "samples", "syscall-counts.d")
    viewer.wait_for("#answer .text")
    assert viewer.text("#answer .text").split() == dtanalyze("-s", "syscall-counts",
                                                             GREP).stdout.split()
    pick(viewer, "save", "csv")
    assert downloaded("results.csv") == dtanalyze("-s", "syscall-counts", "--format", "csv",
                                                  GREP).stdout_bytes


def test_a_panel_opens_its_program_in_the_console(viewer, relay_page):
    viewer.open(relay_page)
    frames = viewer.each("#cpu .frames title")
    viewer.click("#cpu .to-console")
    assert "@samples" in viewer.each("#program", "e.value")[0]
    assert len(viewer.each("#answer .frames title")) == len(frames) > 3
    assert viewer.each("#answer .flame input", "e.type") == ["search"]


def test_a_panel_in_the_console_has_only_its_aggregations(viewer, shop_page):
    viewer.open(shop_page)
    viewer.click("#files .to-console")
    assert viewer.each("#answer h3") == ["@bytes", "@calls"]


# The timeline


@pytest.fixture(scope="module")
def long_wait(relay, dtanalyze):
    """The middle of the client's longest wait, and the capture's length, in seconds."""
    wait = json.loads(dtanalyze("--why", str(relay[1]), "--format", "json", relay[0]).stdout)
    whole = json.loads(dtanalyze("--timeline", relay[0]).stdout)["until"]
    return (wait["from_ns"] + wait["ns"] / 2) / 1e9, whole / 1e9


def test_a_wait_says_why_and_a_thread_lists_its_calls(viewer, relay_page, relay, long_wait,
                                                      dtanalyze):
    capture, client, _, holder = relay
    viewer.open(relay_page)
    assert pixels(viewer, "running") > 0 and pixels(viewer, "blocked") > 1000
    spot = point(viewer, f"#process-{client}", *long_wait)
    viewer.tab.drag(spot, spot)
    viewer.settle()
    assert viewer.text("#detail .text") == dtanalyze("--why", str(client), capture).stdout
    assert int(viewer.each("#lanes", "e.dataset.arrows")[0]) > 0
    viewer.click(f"#thread-{holder}")
    assert viewer.text("#detail .text") == dtanalyze("--strace", "--tid", str(holder),
                                                     capture).stdout


def test_panels_follow_a_dragged_range_and_a_picked_process(viewer, relay_page, relay, long_wait,
                                                            dtanalyze, tmp_path):
    capture, client, server, _ = relay
    viewer.open(relay_page)
    whole = viewer.text("#panels dd")
    viewer.tab.drag(*(point(viewer, f"#process-{client}", share, 1) for share in (0.25, 0.99)))
    viewer.settle()
    viewer.click(f"#process-{server}")
    chosen = address(viewer)
    assert float(chosen["from"][:-1]) == pytest.approx(long_wait[1] / 4, rel=0.01)
    dtanalyze("--report", tmp_path / "a.html", "--from", chosen["from"], "--to", chosen["to"],
              "--pid", str(server), capture)
    report = (tmp_path / "a.html").read_text()
    assert viewer.each("#panels dd")[0] == re.search(r"Events</dt><dd>([\d,]+)", report)[1]
    root = viewer.each("#cpu .frames title")[0]
    assert f"<title>{root}</title>" in report
    viewer.tab.evaluate("""new Promise(resolve => {
        addEventListener("hashchange", resolve); history.go(-2); })""")
    viewer.settle()
    assert viewer.text("#panels dd") == whole


@pytest.mark.parametrize("panel", ["syscalls", "scheduler", "disk"])
def test_a_cell_lists_what_is_in_it(panel, viewer, shop_page):
    viewer.open(shop_page)
    cells = viewer.each(f"#{panel} [data-cell]", "[e.dataset.cell, e.textContent]")
    count, cell = max((int(title.split(": ")[-1].replace(",", "")), cell) for cell, title in cells)
    viewer.click(f'#{panel} [data-cell="{cell}"]')
    low, high = map(int, cell.split(",")[2:])
    lengths = [int(line.split()[1]) for line in viewer.text("#detail .text").strip().splitlines()]
    assert len(lengths) == count and low <= min(lengths) and max(lengths) <= high


def test_a_finger_taps_a_wait_and_drags_a_range(viewer, shop_page):
    def touch(*points):
        for kind, at in zip(["touchStart", *["touchMove"] * len(points)], points):
            viewer.tab.call("Input.dispatchTouchEvent", type=kind,
                            touchPoints=[dict(zip("xy", at))])
        viewer.tab.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])

    viewer.open(shop_page, width=390)
    touch(point(viewer, "#process-207", 1.2, 3.11))
    viewer.wait_for("#detail .text")
    assert viewer.text("#detail .text").startswith("dd 207 waited")
    touch(*(point(viewer, "#process-207", seconds, 3.11) for seconds in (1, 1.5, 2)))
    viewer.wait_for("#clear-range:not([hidden])")
    assert [round(float(address(viewer)[end][:-1]), 1) for end in ("from", "to")] == [1, 2]


@pytest.mark.parametrize("fragment", [link(COUNTS), "#from=2.8s", "#pid=207"])
def test_every_finding_is_flagged_whatever_the_link(fragment, viewer, shop_page):
    viewer.open(shop_page, fragment)
    assert any("to answer a request" in title for title in viewer.each("#flags button", "e.title"))


def test_a_finding_brings_its_threads_to_the_top(viewer, shop_page):
    viewer.open(shop_page)
    viewer.click("#flags button:last-child")
    assert viewer.each("#labels :is(.process, .thread)", "e.id")[:3] == [
        "process-162", "thread-162", "thread-167"]


def test_a_capture_that_is_replaced_leaves_no_answer_behind(viewer, grep_page):
    viewer.open(grep_page, "#tab=console")
    viewer.tab.evaluate(f"""viewerStarted.then(viewer => {{
        choose({json.dumps({"q": ENDLESS})});
        return viewer.open(viewer.capture.originals); }})""")
    viewer.settle()
    assert viewer.text("#answer") == ""


def test_a_coarse_timeline_is_read_again_down_to_single_calls(viewer, explore, record):
    capture = record("syscall:::", "dd if=/dev/zero of=/dev/null bs=1 count=200000 status=none",
                     "-b", "64m")
    viewer.open(explore(capture), "#tab=console")
    tracks = "viewerStarted.then(({parts: [{tracks}]}) => [tracks.resolution, tracks.range.to])"
    resolution, whole = viewer.tab.evaluate(tracks)
    assert resolution > 0
    viewer.tab.evaluate(f"choose(rangeChange({whole // 2}, {whole // 2 + resolution}, {whole}))")
    viewer.settle()
    assert viewer.tab.evaluate(tracks)[0] == 0
    viewer.tab.evaluate(f"""choose(rangeChange(1, {resolution}, {whole}));
        choose(rangeChange({whole // 2}, {whole // 2 + resolution}, {whole}))""")
    viewer.settle()
    assert viewer.tab.evaluate(tracks)[0] == 0, "a range that was left has replaced this one"


def test_damage_is_marked(viewer, explore, tmp_path):
    damaged = Crafted().usual_round()
    damaged.round([events(0, damaged.time, 5)]).data[-1] ^= 1
    viewer.open(explore(damaged.round([events(0, damaged.time, 5)]).save(tmp_path / "a.dtr")))
    assert pixels(viewer, "bad") > 0 and "damage" in viewer.text("#timeline-messages")


def test_a_finding_is_flagged_and_its_command_runs(viewer, explore, bpf, dtrec, dtanalyze, workload,
                                                   tmp_path):
    dtrec("--tree", "-s", "blackbox", "-c", f"{workload('mishaps')} crash", "-o", "a b'.dtr",
          cwd=tmp_path, status=None)
    viewer.open(explore(tmp_path / "a b'.dtr"))
    viewer.click("#flags button:last-child")
    assert "crashed with SIGSEGV" in viewer.text("#detail-title")
    command = viewer.each("#findings li > .code pre")[0]
    expected = run("sh", "-c", f"{dtanalyze.path.parent}/{command}", cwd=tmp_path).stdout
    assert viewer.text("#detail .text") == expected and "SIGSEGV" in expected

"""A flame graph's search, bar and keys, in a browser."""

import pytest

# Four towers of 6,000 calls each. Every call has frames of its own, too narrow to be drawn.
MANY = """
    tick-1ms { n++; }
    tick-1ms {
        @[n % 4 == 0 ? "app`main" : n % 4 == 1 ? "app`domain" : n % 4 == 2 ? "libc`[unknown]"
                                                                           : "libc`known",
          lltostr(n), n % 8 == 0 ? "rare" : "usual", n % 40 == 0 ? "rare" : "leaf"] = count();
    }"""
DEEP = "BEGIN { @[%s] = count(); @[%s] = count(); exit(0); }" % (
    ", ".join(f'"a{i}"' for i in range(15)),
    ", ".join(['"a0"', *(f'"b{i}"' for i in range(13)), f'"{"x" * 250}end"']))


@pytest.fixture
def show(chromium, dtanalyze, tmp_path):
    def draw(*arguments, **size):
        dtanalyze("--format", "flamegraph", "-o", tmp_path / "flame.svg", "-n", *arguments)
        chromium.open(tmp_path / "flame.svg", **size)
    yield draw
    assert chromium.complaints == []


def search(chromium, text):
    chromium.evaluate("(input => { input.focus(); input.select(); })"
                      "(document.querySelector('input'))")
    chromium.type(text)
    return chromium.evaluate("document.querySelector('output').textContent")


def press(chromium, *keys):
    for key in keys:
        chromium.press(key)
    return chromium.evaluate("document.activeElement.firstChild.textContent").split("\n")[0]


def test_search_gives_the_true_share(chromium, show):
    show(MANY, "--to", "24s")
    assert chromium.evaluate("document.querySelectorAll('.frames > svg').length") == 5
    assert {text: search(chromium, text)[len("matched "):] for text in (
        "rare", "^ra.e$", "^main$", "main", "app", "app`", "[unknown]", "[vdso]", "^[kl]nown")} == {
        "rare": "12.5%", "^ra.e$": "12.5%", "^main$": "25.0%", "main": "50.0%", "app": "0.0%",
        "app`": "50.0%", "[unknown]": "25.0%", "[vdso]": "0.0%", "^[kl]nown": "25.0%"}
    search(chromium, "rare")
    chromium.click("document.querySelector('.hides-match rect')")
    assert chromium.evaluate("document.querySelector('output').textContent") == (
        "matched 50.0% of this zoom, 12.5% of all")


def test_search_admits_what_the_picture_lacks(chromium, show):
    show(MANY, "--to", "80s")
    assert search(chromium, "^main$") == "matched at least 25.0%"


def test_keys_zoom_and_the_bar_stays_in_view(chromium, show):
    show(DEEP, width=390, height=150)
    assert search(chromium, "end$") == "matched 50.0%"
    chromium.evaluate("document.querySelector('[tabindex=\"0\"]').focus()")
    assert press(chromium, "ArrowDown", "ArrowDown", "ArrowRight", "Enter") == "b0"
    assert chromium.evaluate("document.activeElement.getAttribute('width')") == "100%"
    assert press(chromium, *["ArrowDown"] * 12, "ArrowUp") == "b11"
    chromium.evaluate(
        "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert chromium.evaluate("scrollY") > 100
    reachable = chromium.evaluate("""[...document.querySelectorAll("input,button")].map(control => {
        const box = control.getBoundingClientRect();
        return document.elementFromPoint(box.right - 4, box.top + 4) === control; })""")
    assert reachable == [True, True]
    assert press(chromium, "Escape") == "all"
    assert chromium.evaluate("[document.querySelector('button').hidden, scrollY]") == [True, 0]

"use strict";

/* Opens the capture that is in the page, or one that is dropped on it, and wires up the parts. */

class Viewer {
    /** @param {Engine} engine @param {Map<string, string>} cellPrograms @param {File[]} samples */
    constructor(engine, cellPrograms, samples) {
        this.engine = engine;
        this.cellPrograms = cellPrograms;
        this.samples = samples;
        /** @type {Capture | null} */
        this.capture = null;
        /** @type {{follow: (choice: Choice) => void}[]} */
        this.parts = [];
        this.openings = 0;

        const picker = /** @type {HTMLInputElement} */ (byId("picker"));
        byId("open").onclick = byId("welcome-open").onclick = () => picker.click();
        picker.onchange = () => {
            this.open([...picker.files ?? []]);
            picker.value = "";
        };
        addEventListener("dragover", event => event.preventDefault());
        addEventListener("drop", event => {
            if (event.dataTransfer?.files.length) {
                event.preventDefault();
                this.open([...event.dataTransfer.files]);
            }
        });
        byId("save-capture").onclick =
            () => this.capture?.originals.forEach(file => saveFile(file, file.name));
        byId("tab-overview").onclick = () => choose({tab: "overview"});
        byId("tab-console").onclick = () => choose({tab: "console"});
        for (const name of ["choice", "hashchange"])
            addEventListener(name, () => this.follow());
    }

    /** The address applies to the first capture, so that a link works on the bare viewer too. */
    async open(/** @type {File[]} */ files) {
        if (files.length === 0)
            return;
        const capture = new Capture(this.engine, files, this.samples), opening = ++this.openings;
        const problem = await capture.open();
        if (opening !== this.openings)
            return;
        byId("problem").textContent = plainText(problem);
        document.body.dataset.stage = problem && !this.capture ? "welcome" : "open";
        if (problem)
            return;
        if (this.capture)
            history.pushState(null, "", "#");
        this.capture?.close();
        this.capture = capture;
        document.title = byId("title").textContent =
            plainText(files[0].name) + (files.length > 1 ? ` and ${files.length - 1} more` : "");
        byId("origin").textContent = plainText(`${capture.info.host}, ${capture.dayText()}`);
        this.startParts(capture);
    }

    /** The panels wait for the first picture, which they would slow down where cores are few. */
    async startParts(/** @type {Capture} */ capture) {
        const timeline = new Timeline(capture), overview = new Overview(capture);
        const parts = this.parts =
            [timeline, new DConsole(capture, this.samples), new Detail(capture, this.cellPrograms)];
        const isLinkToAnswer = readChoice(capture.info.ns).q !== null;
        this.follow();
        if (isLinkToAnswer)
            byId("tabs").scrollIntoView();
        const place = scrollY;
        await timeline.firstRead;
        if (parts !== this.parts)
            return;
        this.parts.push(overview);
        overview.follow(readChoice(capture.info.ns));
        if (isLinkToAnswer && scrollY === place) // the timeline's rows have pushed it down
            byId("tabs").scrollIntoView();
    }

    follow() {
        if (!this.capture)
            return;
        const choice = readChoice(this.capture.info.ns);
        byId("overview").hidden = choice.showsConsole;
        byId("console").hidden = !choice.showsConsole;
        byId("tab-overview").setAttribute("aria-pressed", String(!choice.showsConsole));
        byId("tab-console").setAttribute("aria-pressed", String(choice.showsConsole));
        this.parts.forEach(part => part.follow(choice));
    }
}

/** @returns {Promise<Viewer>} */
async function startViewer() {
    const [engine, files] = await Promise.all([loadEngine(), embedded("capture")]);
    const cellPrograms = new Map();
    for (const file of await embedded("cells"))
        cellPrograms.set(file.name.replace(/\.d$/, ""), await file.text());
    const viewer = new Viewer(engine, cellPrograms, await embedded("samples"));
    if (files.length === 0)
        document.body.dataset.stage = "welcome";
    await viewer.open(files);
    return viewer;
}

// The capture follows this script in the page.
const viewerStarted = new Promise(resolve => addEventListener("DOMContentLoaded", resolve))
    .then(startViewer);
viewerStarted.catch(error => {
    document.body.dataset.stage = "failed";
    byId("problem").textContent =
        `This page is damaged, or the browser is too old for it: ${error}`;
});

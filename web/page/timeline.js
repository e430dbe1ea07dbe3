"use strict";

/*
 * The timeline: a strip for the whole capture, and a row for each process or thread in the range.
 * The whole capture is read once, coarsely if it is large. A range that this shows too coarsely is
 * read again, and the coarse picture stays until then.
 */

/* exported Timeline */

/** @typedef {{process: Process, thread?: Thread}} Row */

const MOST_ROWS = 1000, MOST_ROWS_UNFOLDED = 40, MOST_ARROWS = 40;

class Timeline {
    /** @param {Capture} capture */
    constructor(capture) {
        this.capture = capture;
        this.whole = {from: 0, to: Math.max(capture.info.ns, 1)};
        this.choice = readChoice(capture.info.ns);
        /**
         * While the reader zooms, it is ahead of the address.
         * @type {TimeRange}
         */
        this.range = this.whole;
        /** @type {TimeRange | null} */
        this.dragged = null;
        /** @type {Tracks | null} */
        this.coarse = null;
        /** @type {Tracks | null} */
        this.fine = null;
        /** @type {Row[]} */
        this.rows = [];
        /** @type {Map<number, boolean>} by pid, where the reader has said */
        this.unfolded = new Map();
        this.canvas = /** @type {HTMLCanvasElement} */ (byId("lanes"));
        this.filter = /** @type {HTMLInputElement} */ (byId("filter"));
        this.isDrawDue = false;
        this.zoomer = new Question(capture, byId("timeline"));

        this.filter.value = "";
        this.filter.oninput = () => this.listRows();
        window.onresize = byId("rows").onscroll = () => this.draw();
        matchMedia("(prefers-color-scheme: dark)").onchange = () => this.draw();
        capture.onfindings = () => {
            this.flagFindings();
            this.listRows();
        };
        this.flagFindings();
        new Gestures(this);
        this.firstRead = this.read();
    }

    read() {
        const question = new Question(this.capture, byId("timeline"));
        byId("timeline-messages").replaceChildren();
        this.listRows();
        return question.ask({flags: ["--timeline"]}, (outcome, json) => {
            question.runner.close();
            byId("timeline-messages").replaceChildren(...messagesOf(outcome));
            if (outcome.status !== 0)
                return;
            this.coarse = new Tracks(json);
            byId("timeline").classList.toggle("stateless", !this.coarse.hasStates);
            byId("timeline").classList.toggle("lossy", this.coarse.lost.length > 0);
            byId("blocked-name").textContent = this.coarse.hasWakeups ? "blocked" : "off the CPU";
            this.follow(this.choice);
        });
    }

    get tracks() {
        return this.fine?.covers(this.range) ? this.fine : this.coarse;
    }

    /** @param {Choice} choice */
    follow(choice) {
        this.choice = choice;
        this.range = {from: choice.from, to: Math.max(choice.to, choice.from + 1)};
        this.showChoice();
        this.listRows();
        if (!this.tracks)
            return;
        if (this.tracks.suffices(this.range, this.canvas.clientWidth)) {
            this.zoomer.forget(); // or the answer for an earlier range would replace these tracks
            return;
        }
        const flags = ["--timeline", ...choiceFlags(this.range, this.whole.to)];
        this.zoomer.ask({flags}, (outcome, json) => {
            this.fine = outcome.status === 0 ? new Tracks(json) : null;
            this.listRows();
        });
    }

    /** The worst comes last, and so lies on top. */
    flagFindings() {
        const findings = [...this.capture.findings.values()].reverse();
        byId("flags").replaceChildren(...findings.map(finding => {
            const flag = button("!", () => showFinding(finding));
            flag.title = finding.text;
            flag.style.left = `clamp(9px, ${100 * finding.time / this.whole.to}%, 100% - 9px)`;
            return flag;
        }));
    }

    /** The process of the finding whose command is shown, or 0. */
    get suspect() {
        return this.choice.run && this.capture.findingOf(this.choice.run)?.pid || 0;
    }

    showChoice() {
        const {from, to, pid} = this.choice, isWhole = from === 0 && to >= this.capture.info.ns;
        const name = this.coarse?.processes.get(pid)?.name ?? "process";
        byId("range").replaceChildren(make("b", {}, durationText(to - from)),
                                      ` from ${this.capture.clockText(from)}`);
        byId("clear-range").hidden = isWhole;
        byId("clear-process").hidden = !pid;
        byId("clear-process").textContent = `${name} ${pid} ✕`;
    }

    /** The picked process and the suspect come first, then those that ran most in all. */
    listProcesses(/** @type {Tracks} */ tracks) {
        const text = this.filter.value.trim().toLowerCase();
        const first = [this.choice.pid, this.suspect];
        /** @param {Process} process */
        const rank = ({pid}) => pid && first.includes(pid) ? Number.MAX_VALUE
            : this.coarse?.processes.get(pid)?.weight ?? 0;
        return [...tracks.processes.values()]
            .map(process => ({...process, threads: process.threads.filter(thread =>
                tracks.isThere(thread, this.range) &&
                `${process.name} ${process.pid} ${tracks.names[thread.name]} ${thread.tid}`
                    .toLowerCase().includes(text))}))
            .filter(({threads}) => threads.length > 0)
            .sort((a, b) => rank(b) - rank(a) || a.pid - b.pid);
    }

    listRows() {
        const {tracks} = this, processes = tracks ? this.listProcesses(tracks) : [];
        const areFew = processes.reduce((sum, {threads}) => sum + threads.length, 0) <=
                       MOST_ROWS_UNFOLDED;
        const chosen = [this.choice.pid, this.suspect];
        const rows = processes.flatMap(process => {
            const {pid, threads} = process, {why, strace} = this.choice;
            const isUnfolded = this.unfolded.get(pid) ?? (areFew || chosen.includes(pid) ||
                threads.some(({tid}) => tid === (why || strace)));
            if (threads.length === 1 && threads[0].tid === pid)
                return [{process, thread: threads[0]}];
            return [{process}, ...isUnfolded ? threads.map(thread => ({process, thread})) : []];
        });
        this.rows = rows.slice(0, MOST_ROWS);
        const focused = byId("labels").querySelector(":focus")?.id;
        byId("labels").replaceChildren(...this.rows.map((row, i) => this.labelOf(row, i)));
        if (focused)
            document.getElementById(focused)?.focus({preventScroll: true});
        byId("rows-note").textContent = rows.length > MOST_ROWS
            ? `The first ${MOST_ROWS} of ${countText(rows.length)} rows. Search for the others.`
            : rows.length > 0 ? "" : tracks ? "No thread to show here." : "Reading the capture…";
        this.draw();
    }

    /** @param {Row} row @param {number} index */
    labelOf({process, thread}, index) {
        const {pid} = process, isChild = thread && this.rows[index - 1]?.process === process;
        const label = make("div", {className: pid === this.choice.pid ? "picked" : ""});
        /** @param {string} id @param {string} title @param {() => void} onclick */
        const add = (id, title, onclick, /** @type {(Node | string)[]} */ ...children) =>
            label.appendChild(make("button", {id, title, onclick, className: id.split("-")[0]},
                                   ...children));
        /** @param {string} name @param {number} id */
        const named = (name, id) => [make("span", {}, name), make("small", {}, String(id))];
        const strace = () => showDetail({strace: thread?.tid ?? 0});
        if (isChild) {
            add(`thread-${thread.tid}`, "Show this thread's system calls", strace,
                ...named(this.tracks?.names[thread.name] ?? "", thread.tid));
            return label;
        }
        if (!thread) {
            const isUnfolded = this.rows[index + 1]?.process === process;
            add(`fold-${pid}`, `${process.threads.length} threads`, () => {
                this.unfolded.set(pid, !isUnfolded);
                this.listRows();
            }, isUnfolded ? "▾" : "▸").setAttribute("aria-expanded", String(isUnfolded));
        }
        add(`process-${pid}`, "Show only this process in the panels and the console", () => {
            choose({pid: pid === this.choice.pid ? null : pid});
            byId("rows").scrollTop = 0;
        }, ...named(process.name, pid));
        if (thread)
            add(`calls-${pid}`, "Show its system calls", strace, "≡");
        return label;
    }

    draw() {
        if (this.isDrawDue)
            return;
        this.isDrawDue = true;
        requestAnimationFrame(() => {
            this.isDrawDue = false;
            this.drawStrip();
            new Painter(/** @type {HTMLCanvasElement} */ (byId("axis")), this.range).axis();
            this.drawRows();
        });
    }

    drawStrip() {
        const painter = new Painter(/** @type {HTMLCanvasElement} */ (byId("strip")), this.whole);
        const {coarse} = this, {from, to} = this.dragged ?? this.range;
        if (!coarse)
            return;
        const process = coarse.processes.get(this.choice.pid);
        painter.load(coarse, (process ?? coarse).threads, 4, painter.height - 4);
        byId("strip-name").textContent = `${coarse.hasStates ? "CPU" : "Activity"} of ${
            process?.name ?? "all"}, ${durationText(this.whole.to)}`;
        painter.losses(coarse.lost);
        if (from > 0 || to < this.whole.to) {
            painter.band(painter.colors.card, {from: 0, to: from}, 0.65);
            painter.band(painter.colors.card, {from: to, to: this.whole.to}, 0.65);
            painter.band(painter.colors.accent, {from, to}, 0.12);
            for (const edge of [from, to])
                painter.band(painter.colors.accent, {from: edge, to: edge}, 1);
        }
    }

    /** The canvas is only as high as what is in view. */
    drawRows() {
        const {scrollTop, clientHeight} = byId("rows"), {tracks} = this;
        this.canvas.style.height = `${Math.min(clientHeight, this.rows.length * ROW_HEIGHT)}px`;
        const painter = new Painter(this.canvas, this.range);
        /** @type {Map<number, number>} */
        const topByTid = new Map();
        /** @type {Thread[]} */
        const shown = [];
        painter.grid();
        if (!tracks)
            return;
        this.rows.forEach(({process, thread}, index) => {
            const top = index * ROW_HEIGHT - scrollTop;
            for (const {tid} of thread ? [thread] : process.threads)
                topByTid.set(tid, top);
            if (top <= -ROW_HEIGHT || top >= painter.height)
                return;
            if (thread) {
                painter.thread(tracks, thread, top);
                shown.push(thread);
            } else {
                painter.load(tracks, process.threads, top + 3, ROW_HEIGHT - 5);
            }
            for (const {pid, time} of this.capture.findings.values()) {
                if (pid === process.pid && this.rows[index - 1]?.process !== process)
                    painter.flag(time, top);
            }
        });
        painter.losses(tracks.lost);
        this.drawWakes(painter, shown, topByTid);
        if (this.dragged)
            painter.band(painter.colors.accent, this.dragged);
    }

    /**
     * All the arrows where they are few enough to follow, and else that of the chosen wait.
     * @param {Painter} painter @param {Thread[]} threads @param {Map<number, number>} topByTid
     */
    drawWakes(painter, threads, topByTid) {
        /** @param {Thread} thread @param {TimeRange} range */
        const wakesOf = ({tid, wakes}, range) => [...spansIn(wakes, range)]
            .filter(wake => topByTid.has(wake.first)).map(wake => ({tid, wake}));
        const inView = new Set(threads.map(({tid}) => tid));
        let arrows = threads.flatMap(thread => wakesOf(thread, this.range))
            .filter(({wake}) => inView.has(wake.first));
        if (arrows.length > MOST_ARROWS)
            arrows = [];
        const {why, at} = this.choice;
        for (const thread of threads.filter(({tid}) => tid === why)) {
            const wait = at === null ? undefined : spanAt(thread.states, at);
            if (wait) {
                painter.outline(wait, topByTid.get(why) ?? 0);
                arrows.push(...wakesOf(thread, {from: wait.until, to: wait.until}));
            }
        }
        for (const {tid, wake} of arrows) {
            const [from, to] = [wake.first, tid].map(id => (topByTid.get(id) ?? 0) + 2);
            painter.arrow(wake.from, from + STATE_HEIGHT / 2, to + (to > from ? 0 : STATE_HEIGHT));
        }
        this.canvas.dataset.arrows = String(arrows.length);
    }
}

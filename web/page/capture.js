"use strict";

/* exported Capture, Question */

/** An open capture: its files, as the engine sees them, and its clock. */
class Capture {
    /** @param {Engine} engine @param {File[]} originals @param {File[]} samples */
    constructor(engine, originals, samples) {
        this.engine = engine;
        this.originals = originals;
        /** @type {Files} */
        this.files = new Map();
        for (const file of originals) {
            // A name must not pass for a flag, for another of these, or for a file of the page.
            let name = file.name.replace(/^-|\//g, "_").replace(/(\.dtr)?$/, ".dtr");
            while (this.files.has(name))
                name = "_" + name;
            this.files.set(name, file);
        }
        this.paths = [...this.files.keys()];
        for (const sample of samples)
            this.files.set(`usr/share/dtrec/samples/${sample.name}`, sample);
        /** @type {Map<string, Finding>} */
        this.findings = new Map();
        this.onfindings = () => {};
        /** @type {Question[]} */
        this.questions = [];
        /** @type {Runner[]} */
        this.runners = [];
        /** `start` is in seconds, by the recorded host's clock. */
        this.info = {ns: 0, start: 0, zone: "", host: ""};
    }

    /** Gives what is wrong with it, or "". */
    async open() {
        const runner = this.runner();
        const outcome = await runner.run(["describe", ...this.paths]);
        runner.close();
        if (outcome.status !== 0)
            return outcome.messages;
        this.info = JSON.parse(await outcome.output.text());
        return "";
    }

    close() {
        this.questions.forEach(question => question.forget());
        this.runners.forEach(runner => runner.close());
    }

    runner() {
        const runner = new Runner(this.engine, this.files);
        this.runners.push(runner);
        return runner;
    }

    /** @param {string} run the flags of its command */
    findingOf(run) {
        return [...this.findings.values()].find(finding => finding.run === run);
    }

    dayText() {
        const day = new Date(this.info.start * 1000).toJSON()?.slice(0, 10) ?? "";
        return `${day} ${this.info.zone}`;
    }

    /**
     * The recorded host's time of day.
     * @param {number} ns
     */
    clockText(ns) {
        const day = 86400, seconds = (this.info.start % day + day + ns / 1e9) % day;
        return [seconds / 3600, seconds / 60 % 60, seconds % 60]
            .map(part => String(Math.floor(part)).padStart(2, "0")).join(":") +
            "." + String(Math.floor(seconds % 1 * 1e6)).padStart(6, "0");
    }
}

/** One part's command line, which is run again only when it changes. */
class Question {
    /** @param {Capture} capture @param {HTMLElement} element is marked busy while it runs */
    constructor(capture, element) {
        this.capture = capture;
        this.element = element;
        this.runner = capture.runner();
        this.asked = "";
        this.serial = 0;
        capture.questions.push(this);
    }

    /**
     * Does nothing if this was the last question, and shows nothing if another comes first. A
     * `show` that takes its time is busy for as long, and must give up once `isWanted` says no.
     * @param {{flags: string[], program?: string, args?: string[], limit?: number}} request
     * @param {(outcome: Outcome, text: string, command: string[], isWanted: () => boolean) =>
     *         void | Promise<void>} show
     */
    async ask(request, show) {
        if (JSON.stringify(request) === this.asked)
            return;
        this.asked = JSON.stringify(request);
        const serial = ++this.serial, isWanted = () => serial === this.serial;
        this.element.setAttribute("aria-busy", "true");
        const command = this.command(request);
        const outcome = await this.run(request);
        const text = await outcome.output.text();
        try {
            if (isWanted())
                await show(outcome, text, command, isWanted);
        } finally {
            if (isWanted())
                this.element.setAttribute("aria-busy", "false");
        }
    }

    /** @param {{flags: string[], program?: string, args?: string[]}} request */
    command({flags, program, args = []}) {
        return ["dtanalyze", ...program ? ["-s", "query.d"] : [], ...flags, ...this.capture.paths,
                ...args.length > 0 ? ["--", ...args] : []];
    }

    /** @param {{flags: string[], program?: string, args?: string[], limit?: number}} request */
    run(request) {
        const files = new Map([["query.d", new Blob([request.program ?? ""])]]);
        return this.runner.run(this.command(request), {files, limit: request.limit});
    }

    /** Ends the run, and drops its answer. */
    forget() {
        this.asked = "";
        this.serial++;
        this.runner.stop();
        this.element.setAttribute("aria-busy", "false");
    }
}

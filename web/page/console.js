"use strict";

/* exported DConsole */

/**
 * How results are shown: dtanalyze's flags, and how many bytes a page can take. A table puts the
 * greatest rows first, so those must not be the ones that are cut off.
 */
const RESULT_VIEWS = new Map([
    ["text", {flags: [], limit: 2 << 20}],
    ["table", {flags: ["--format", "json", "-x", "aggsortrev"], limit: 8 << 20}],
    ["flame", {flags: ["--format", "flamegraph"], limit: 64 << 20}],
]);

const FILE_ENDINGS = new Map([["text", "txt"], ["csv", "csv"], ["json", "jsonl"],
    ["flamegraph", "svg"], ["folded", "folded"], ["pprof", "pb"], ["perfetto", "json"]]);

const MOST_COMPLETIONS = 40;

/** The D console: an editor, and the answer to the program in the address. */
class DConsole {
    /** @param {Capture} capture @param {File[]} samples */
    constructor(capture, samples) {
        this.capture = capture;
        this.question = new Question(capture, byId("console"));
        this.saver = new Question(capture, byId("console"));
        this.completer = capture.runner();
        this.editor = /** @type {HTMLTextAreaElement} */ (byId("program"));
        this.args = /** @type {HTMLInputElement} */ (byId("args"));
        /** @type {Choice | null} */
        this.choice = null;
        this.completion = Promise.resolve();
        this.offeredFor = "";
        byId("answer").replaceChildren();

        byId("run").onclick = () => this.run();
        byId("stop").onclick = () => [this.question, this.saver].forEach(q => q.runner.stop());
        this.editor.onkeydown = this.args.onkeydown = event => this.press(event);
        this.editor.oninput = () => {
            this.fitEditor();
            this.completion = this.completion.then(() => this.offerCompletions());
        };
        for (const name of RESULT_VIEWS.keys())
            byId(`as-${name}`).onclick = () => this.run({as: name});
        this.offerMenu("save", format => this.save(format));
        this.offerSamples(samples);
    }

    /**
     * A <select> that acts as a menu.
     * @param {string} id @param {(value: string) => void} act
     */
    offerMenu(id, act) {
        const menu = /** @type {HTMLSelectElement} */ (byId(id));
        menu.onchange = () => {
            act(menu.value);
            menu.selectedIndex = 0;
        };
    }

    /** @param {File[]} samples */
    offerSamples(samples) {
        byId("sample-list").replaceChildren(...samples.map(({name}) => make("option", {}, name)));
        this.offerMenu("samples", async name => {
            this.editor.value = await samples.find(sample => sample.name === name)?.text() ?? "";
            this.args.value = "";
            this.run({as: null});
        });
    }

    fitEditor() {
        this.editor.rows = Math.min(Math.max(this.editor.value.split("\n").length + 1, 4), 16);
    }

    /** @param {Record<string, string | null>} changes */
    run(changes = {}) {
        this.question.forget();
        byId("completions").replaceChildren();
        byId("save-messages").replaceChildren();
        this.fitEditor();
        choose({tab: null, q: this.editor.value, args: this.args.value || null, ...changes});
    }

    /**
     * Tab leaves the editor as usual, except at the end of a word.
     * @param {KeyboardEvent} event
     */
    press(event) {
        const isInEditor = event.target === this.editor;
        const isInWord = isInEditor && /[\w:>-]$/.test(this.typed);
        if (event.key === "Enter" && (event.ctrlKey || event.metaKey || !isInEditor))
            this.run();
        else if (event.key === "Tab" && !event.shiftKey && isInWord)
            this.completion = this.completion.then(() => this.offerCompletions(true));
        else
            return;
        event.preventDefault();
    }

    get typed() {
        return this.editor.value.slice(0, this.editor.selectionStart);
    }

    /** With `inserts`, what all the choices start with is typed. */
    async offerCompletions(inserts = false) {
        const {typed} = this;
        if (typed === this.offeredFor && !inserts)
            return;
        this.offeredFor = typed;
        const {output} = await this.completer.run(["complete", typed, ...this.capture.paths]);
        const [word, ...choices] = (await output.text()).split("\n");
        if (typed !== this.typed)
            return;
        choices.sort();
        let common = choices[0] ?? word;
        while (!choices.every(choice => choice.startsWith(common)))
            common = common.slice(0, -1);
        /** @param {string} choice */
        const insert = choice => {
            this.editor.focus();
            this.editor.setRangeText(choice, typed.length - word.length, typed.length, "end");
            this.editor.dispatchEvent(new Event("input"));
        };
        byId("completions").replaceChildren(...choices.slice(0, word ? MOST_COMPLETIONS : 0)
            .map(choice => button(choice, () => insert(choice))));
        if (inserts && common.length > word.length)
            insert(common);
    }

    /** @param {Choice} choice @param {string[]} flags */
    request(choice, flags) {
        return {program: choice.q?.trim() ? choice.q : "",
                args: (choice.args.match(/"[^"]*"|\S+/g) ?? [])
                    .map(word => word.replace(/^"(.*)"$/, "$1")),
                flags: [...flags, ...choiceFlags(choice, this.capture.info.ns)]};
    }

    /**
     * What is shown may be only a part, so the program runs again.
     * @param {string} format
     */
    async save(format) {
        this.run();
        const request = this.request(readChoice(this.capture.info.ns), ["--format", format]);
        byId("console").classList.add("saving");
        const outcome = await this.saver.run(request);
        byId("console").classList.remove("saving");
        if (outcome.output.size > 0 && typeof outcome.status === "number")
            saveFile(outcome.output, `results.${FILE_ENDINGS.get(format)}`);
        else
            byId("save-messages").replaceChildren(...messagesOf(outcome));
    }

    /** @param {Choice} choice */
    follow(choice) {
        const isNew = choice.q !== this.choice?.q || choice.args !== this.choice.args;
        if (choice.q !== null && isNew) {
            this.editor.value = choice.q;
            this.args.value = choice.args;
            this.fitEditor();
        }
        this.choice = choice;
        const name = RESULT_VIEWS.has(choice.as) ? choice.as : "text";
        for (const [each, {flags, limit}] of RESULT_VIEWS) {
            byId(`as-${each}`).setAttribute("aria-pressed", String(each === name));
            if (each === name && choice.showsConsole && choice.q !== null)
                this.answer({...this.request(choice, flags), limit}, name);
        }
    }

    /** @param {Parameters<Question["ask"]>[0]} request @param {string} view */
    answer(request, view) {
        const started = performance.now();
        this.question.ask(request, async (outcome, text, command, isWanted) => {
            const isWhole = typeof outcome.status === "number";
            /** @type {HTMLElement[]} */
            const results = text.trim() === "" ? []
                : view === "table" ? await tablesOf(text)
                : view === "flame" ? (isWhole ? [await flameOf(text)] : []) : [textOf(text)];
            if (!isWanted())
                return;
            if (results.length === 0 && outcome.status === 0)
                results.push(make("p", {className: "faint"}, "The program printed nothing."));
            const took = durationText((performance.now() - started) * 1e6);
            const matched = outcome.messages.match(MATCHED_LINE)?.[1];
            byId("answer").replaceChildren(...messagesOf(outcome), ...results,
                make("p", {className: "faint"}, commandOf(command),
                     matched ? ` · ${matched} · ${took}` : ` · ${took}`));
            await startFlameGraphs(byId("answer"));
        });
    }
}

"use strict";

/* exported Detail, showDetail */

const DETAIL_LIMIT = 256 << 10;

/**
 * One at a time.
 * @param {Record<string, string | number>} fields of the address
 */
function showDetail(fields) {
    choose({why: null, strace: null, at: null, cell: null, run: null, ...fields});
}

/** The pane at the bottom: why a thread waited, its calls, a finding's command, or a cell. */
class Detail {
    /** @param {Capture} capture @param {Map<string, string>} cellPrograms by panel */
    constructor(capture, cellPrograms) {
        this.capture = capture;
        this.cellPrograms = cellPrograms;
        this.question = new Question(capture, byId("detail"));
        byId("detail-close").onclick = () => showDetail({});
    }

    /** @param {Choice} choice */
    follow(choice) {
        const subject = choice.why ? this.why(choice) : choice.strace ? this.strace(choice)
            : choice.run ? this.run(choice) : this.cell(choice);
        byId("detail").hidden = !subject;
        if (!subject) {
            this.question.forget();
            byId("detail-body").replaceChildren();
            return;
        }
        byId("detail-title").textContent = subject.title;
        byId("detail-actions").replaceChildren(subject.action);
        this.question.ask({...subject.request, limit: DETAIL_LIMIT}, (outcome, text, command) => {
            const isEmpty = text.trim() === "" && outcome.status === 0;
            byId("detail-body").replaceChildren(...messagesOf(outcome),
                textOf(isEmpty ? "There are none in this range." : text),
                make("p", {className: "faint"}, commandOf(command)));
            byId("detail-body").scrollTop = 0;
        });
    }

    /** @param {Choice} choice */
    why({why: tid, at, from, to}) {
        const when = at === null ? ["--from", secondsText(from), "--to", secondsText(to)]
                                 : ["--at", secondsText(at)];
        return {title: at === null ? `Where thread ${tid} spent its time`
                                   : `Why thread ${tid} waited`,
                request: {flags: ["--why", String(tid), ...when]},
                action: button("Its system calls", () => showDetail({strace: tid}))};
    }

    /** @param {Choice} choice */
    strace({strace: tid, at, from, to}) {
        const range = {from: at !== null && at > from && at < to ? at : from, to};
        return {title: `System calls of thread ${tid}, from ${this.capture.clockText(range.from)}`,
                request: {flags: ["--strace", "--tid", String(tid),
                                  ...choiceFlags(range, this.capture.info.ns)]},
                action: button("Where its time went", () => showDetail({why: tid}))};
    }

    /** @param {Choice} choice */
    run({run}) {
        const found = this.capture.findingOf(run);
        return {title: found?.text ?? "The next step", request: {flags: run.split("\n")},
                action: found ? button("Pick the process", () => choose({pid: found.pid})) : ""};
    }

    /** @param {Choice} choice */
    cell(choice) {
        const [panel, ...bounds] = choice.cell.split(","), program = this.cellPrograms.get(panel);
        const [from, to, low, high] = bounds.map(Number);
        if (!program || !(from < to && low <= high))
            return null;
        const range = {from: Math.max(from, choice.from), to: Math.min(to, choice.to)};
        if (range.from >= range.to)
            return null;
        const args = bounds.slice(2), duration = this.capture.info.ns;
        return {title: `What took ${durationText(low)} to ${durationText(high + 1)}, ` +
                       `from ${secondsText(range.from)} to ${secondsText(range.to)}`,
                request: {program, args, flags: choiceFlags({...choice, ...range}, duration)},
                action: button("Open in the console", () => {
                    choose({tab: null, q: program, args: args.join(" "), as: null, cell: null,
                            ...rangeChange(range.from, range.to, duration)});
                    byId("tabs").scrollIntoView();
                })};
    }
}

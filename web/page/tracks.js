"use strict";

/* The JSON of --timeline, by process. docs/explore.md says what the numbers are. */

/* exported Tracks, spansIn, spanAt, loadOf */

/**
 * @typedef {number[]} Lane five numbers for each span
 * @typedef {{from: number, until: number, count: number, first: number, second: number}} Span
 *
 * @typedef {object} Thread
 * @property {number} pid
 * @property {number} tid
 * @property {number} name
 * @property {number} process
 * @property {Lane} states `first` is the time that it ran, and `second` that it was queued
 * @property {Lane} calls `first` is its name, and `second` that of its error
 * @property {Lane} wakes `first` is the waker, and `second` the cause
 *
 * @typedef {{pid: number, name: string, threads: Thread[], weight: number}} Process
 * @typedef {{from: number, to: number}} TimeRange
 */

const SPAN_SIZE = 5;

/**
 * The spans that touch the range.
 * @param {Lane} lane @param {TimeRange} range
 */
function* spansIn(lane, {from, to}) {
    let low = 0;
    for (let high = lane.length / SPAN_SIZE; low < high;) {
        const middle = (low + high) >> 1;
        if (lane[middle * SPAN_SIZE] + lane[middle * SPAN_SIZE + 1] < from)
            low = middle + 1;
        else
            high = middle;
    }
    for (let at = low * SPAN_SIZE; at < lane.length && lane[at] <= to; at += SPAN_SIZE) {
        yield {from: lane[at], until: lane[at] + lane[at + 1], count: lane[at + 2],
               first: lane[at + 3], second: lane[at + 4]};
    }
}

/**
 * @param {Lane} lane @param {number} time
 * @returns {Span | undefined}
 */
function spanAt(lane, time, slack = 0) {
    return spansIn(lane, {from: time, to: time}).next().value ??
           spansIn(lane, {from: time - slack, to: time + slack}).next().value ?? undefined;
}

/**
 * How much of each column some threads spent running, queued and alive; each is 1 for one thread
 * all the time. Without context switches, `running` counts calls or events.
 * @param {Thread[]} threads @param {boolean} hasStates @param {TimeRange} range
 * @param {number} width
 */
function loadOf(threads, hasStates, range, width) {
    const [running, queued, alive] = [0, 1, 2].map(() => new Float32Array(width));
    const scale = width / (range.to - range.from);
    for (const thread of threads) {
        for (const span of spansIn(hasStates ? thread.states : thread.calls, range)) {
            const left = (span.from - range.from) * scale, length = span.until - span.from;
            const right = Math.min(left + length * scale, width);
            if (!hasStates && (span.count === 1 || length === 0)) {
                running[Math.floor(left)] += span.count;
                continue;
            }
            for (let x = Math.max(Math.floor(left), 0); x < right; x++) {
                const part = Math.min(right, x + 1) - Math.max(left, x);
                running[x] += part * (hasStates ? span.first : span.count / scale) / length;
                queued[x] += hasStates ? part * span.second / length : 0;
                alive[x] += part;
            }
        }
    }
    return {running, queued, alive};
}

class Tracks {
    /** @param {string} json */
    constructor(json) {
        const parsed = JSON.parse(json);
        /** @type {TimeRange} */
        this.range = {from: parsed.from, to: parsed.until};
        /** @type {number} spans that together last no longer than this may have been merged */
        this.resolution = parsed.resolution;
        /** @type {boolean} */
        this.hasStates = parsed.switches;
        /** @type {boolean} */
        this.hasWakeups = parsed.wakeups;
        /** @type {string[]} */
        this.names = parsed.names.map((/** @type {string} */ name) =>
            plainText(name).replaceAll("\n", "\\n"));
        /** @type {Lane} */
        this.lost = parsed.lost;
        /** @type {Thread[]} */
        this.threads = parsed.threads;
        /** @type {Map<number, Process>} */
        this.processes = new Map();
        for (const thread of this.threads)
            this.addToProcess(thread);
    }

    /** @param {Thread} thread */
    addToProcess(thread) {
        const {pid} = thread;
        const process = this.processes.get(pid) ?? {pid, name: "", threads: [], weight: 0};
        this.processes.set(pid, process);
        process.threads.push(thread);
        if (thread.tid === pid || !process.name)
            process.name = this.names[thread.process];
        for (const span of spansIn(this.hasStates ? thread.states : thread.calls, this.range))
            process.weight += this.hasStates ? span.first : span.count;
    }

    /** @param {Thread} thread @param {TimeRange} range */
    isThere(thread, range) {
        return [thread.states, thread.calls].some(lane => !spansIn(lane, range).next().done);
    }

    /** Whether it shows the range as finely as there are pixels for. */
    suffices(/** @type {TimeRange} */ {from, to}, /** @type {number} */ width) {
        const isNearlyAll = to - from > (this.range.to - this.range.from) / 2;
        return this.covers({from, to}) && (isNearlyAll || this.resolution <= (to - from) / width);
    }

    /** @param {TimeRange} range */
    covers({from, to}) {
        return this.range.from <= from && this.range.to >= to;
    }
}

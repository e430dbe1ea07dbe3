"use strict";

/*
 * All that the reader has chosen is in the address, after the #. So a link shows the same answer,
 * and Back undoes a step. Each part of the page follows the address, and changes only the address.
 */

/* exported readChoice, choose, choiceFlags, rangeChange */

/**
 * @typedef {object} Choice
 * @property {number} from nanoseconds after the capture's start
 * @property {number} to
 * @property {number} pid or 0
 * @property {boolean} showsConsole
 * @property {string | null} q the console's program; "" is the capture's own
 * @property {string} args its macro arguments
 * @property {string} as how its results are shown
 * @property {number} why a tid, or 0
 * @property {number} strace a tid, or 0
 * @property {number | null} at the time that those two are about
 * @property {string} cell of a heat map: its panel, times and values, with commas between
 * @property {string} run flags of dtanalyze, a line each
 */

/**
 * @param {number} duration of the capture
 * @returns {Choice}
 */
function readChoice(duration) {
    const fields = new URLSearchParams(location.hash.slice(1));
    /** @param {string} name */
    const time = name => {
        const ns = Math.round(Number(fields.get(name)?.match(/^([\d.]+)s?$/)?.[1]) * 1e9);
        return ns >= 0 ? Math.min(ns, duration) : null;
    };
    /** @param {string} name */
    const id = name => Number(fields.get(name)?.match(/^\d{1,10}$/) ?? 0);
    const from = time("from") ?? 0, to = time("to") ?? duration;
    return {
        from: from < to ? from : 0,
        to: from < to ? to : duration,
        pid: id("pid"),
        showsConsole: (fields.get("tab") ?? (fields.has("q") ? "console" : "")) === "console",
        q: fields.get("q"),
        args: fields.get("args") ?? "",
        as: fields.get("as") ?? "text",
        why: id("why"),
        strace: id("strace"),
        at: time("at"),
        cell: fields.get("cell") ?? "",
        run: fields.get("run") ?? "",
    };
}

/** @param {Record<string, string | number | null>} changes null removes a field */
function choose(changes) {
    const fields = new Map(new URLSearchParams(location.hash.slice(1)));
    for (const [name, value] of Object.entries(changes)) {
        if (value === null)
            fields.delete(name);
        else
            fields.set(name, String(value));
    }
    // Parentheses and quotes would end a link early in Markdown or a chat.
    /** @param {string} text */
    const encode = text => encodeURIComponent(text)
        .replace(/[()'*]/g, character => "%" + character.charCodeAt(0).toString(16));
    const hash = "#" + [...fields].map(field => field.map(encode).join("=")).join("&");
    if (hash !== (location.hash || "#"))
        history.pushState(null, "", hash);
    dispatchEvent(new Event("choice"));
}

/** @param {number} from @param {number} to @param {number} duration */
function rangeChange(from, to, duration) {
    return {from: from > 0 ? secondsText(from) : null, to: to < duration ? secondsText(to) : null};
}

/**
 * The range and the process, as dtanalyze takes them.
 * @param {{from: number, to: number, pid?: number}} choice
 * @param {number} duration
 */
function choiceFlags({from, to, pid}, duration) {
    return Object.entries({...rangeChange(from, to, duration), pid})
        .flatMap(([name, value]) => value ? [`--${name}`, String(value)] : []);
}

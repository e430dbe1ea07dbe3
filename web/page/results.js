"use strict";

/* What a command printed, as text, tables or histograms. */

/* exported messagesOf, commandOf, textOf, tablesOf */

const MATCHED_LINE = /^dtanalyze: \w+ .* (matched \d+ probes?.*)\n/m;
const MOST_TABLE_ROWS = 200, MOST_HISTOGRAMS = 24, MOST_TABLES = 40;
const LINES_AT_ONCE = 5000;

/** @typedef {number | bigint} Integer */
/** @typedef {Integer | string | string[]} Cell */
/** @typedef {{count: Integer, low?: Integer, high?: Integer}} Bucket */

/**
 * A line of --format json: an aggregation's row, or an event.
 * @typedef {object} ResultLine
 * @property {string} type
 * @property {string} name
 * @property {string} function
 * @property {Cell[]} keys
 * @property {Integer} value
 * @property {Bucket[]} [buckets]
 * @property {Integer} [timestamp]
 * @property {string} [execname]
 * @property {number} [pid]
 * @property {string} probe
 * @property {string} [text]
 * @property {Cell[]} [values]
 */

/**
 * Errors and warnings, and why the output is not whole.
 * @param {Outcome} outcome
 */
function messagesOf({status, messages}) {
    const lines = messages.replace(MATCHED_LINE, "").replace(/^dtanalyze: /gm, "").trimEnd();
    const ending = {cut: "There is more than this: choose a shorter range.",
                    stopped: "Stopped, so the results are not whole."}[String(status)] ?? "";
    const text = [lines, ending].filter(Boolean).join("\n");
    const kind = status === 1 || status === 2 || status === "crashed" ? "error" : "caution";
    return text ? [make("pre", {className: `messages ${kind}`}, plainText(text))] : [];
}

/**
 * The same question for a terminal.
 * @param {string[]} words
 */
function commandOf(words) {
    const quoted = words.map(word =>
        /^[\w.,:=+/-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
    return make("code", {className: "command"}, plainText(quoted.join(" ")));
}

/**
 * In blocks, so that the browser lays out only those that are in view.
 * @param {string} text
 */
function textOf(text) {
    const blocks = plainText(text.replace(/^\n+/, "")).match(/(?:[^\n]*\n?){1,200}/g) ?? [];
    return make("pre", {className: "text", tabIndex: 0},
                ...blocks.filter(Boolean).map(block => make("div", {}, block)));
}

/**
 * JSON.parse() would round integers above 2^53.
 * @param {string} line @returns {ResultLine}
 */
function parseResultLine(line) {
    if (!/\d{16}/.test(line))
        return JSON.parse(line);
    const marked = line.replace(/"(?:[^"\\]|\\.)*"|-?\d{16,}/g,
                                token => token[0] === '"' ? token : `{"digits":"${token}"}`);
    return JSON.parse(marked, (_, value) => value?.digits ? BigInt(value.digits) : value);
}

/** @param {Cell} cell */
function cellText(cell) {
    return plainText(Array.isArray(cell) ? cell.join("\n") : String(cell));
}

/** @param {Integer} part @param {number} most */
function shareBar(part, most) {
    const bar = make("i");
    bar.style.width = `${Math.max(0, 100 * Number(part) / (most || 1))}%`;
    return make("td", {className: "share"}, make("div", {}, make("b", {}, bar)));
}

/**
 * Has the browser lay out a table only once it comes into view.
 * @param {HTMLElement} holder @param {number} rowCount
 */
function lazily(holder, rowCount) {
    holder.style.cssText =
        `content-visibility: auto; contain-intrinsic-height: auto ${1.6 * (rowCount + 1)}em`;
    return holder;
}

/**
 * A click on a heading sorts by it. With `hasValues`, the last column is a quantity.
 * @param {string[]} headings @param {Cell[][]} rows @param {boolean} hasValues
 */
function sortableTable(headings, rows, hasValues) {
    const last = headings.length - 1, body = make("tbody");
    const most = rows.reduce((greatest, row) => Math.max(greatest, Number(row[last])), 0);
    /** @param {number} column */
    const className = column => hasValues && column === last ? "" : "key";

    function fill() {
        body.replaceChildren(...rows.slice(0, MOST_TABLE_ROWS).map(row => make("tr", {},
            ...row.map((cell, column) => make("td", {className: className(column)},
                className(column) ? cellText(cell) : countText(/** @type {Integer} */ (cell)))),
            ...hasValues ? [shareBar(/** @type {Integer} */ (row[last]), most)] : [])));
    }

    /** @param {number} column */
    function sortBy(column) {
        const order = heads[column].getAttribute("aria-sort");
        const descends = order ? order === "ascending" : !className(column);
        heads.forEach(head => head.removeAttribute("aria-sort"));
        heads[column].setAttribute("aria-sort", descends ? "descending" : "ascending");
        rows.sort((a, b) => (descends ? -1 : 1) *
                            (Number(a[column] > b[column]) - Number(a[column] < b[column])));
        fill();
    }

    const heads = headings.map((heading, column) =>
        make("th", {className: className(column)}, button(heading, () => sortBy(column))));
    if (hasValues)
        sortBy(last);
    else
        fill();
    const table = make("table", {}, make("thead", {}, make("tr", {}, ...heads)), body);
    return [lazily(make("div", {className: "scroll"}, table), body.children.length),
            ...restOf(rows.length, MOST_TABLE_ROWS)];
}

/** @param {number} count @param {number} shown */
function restOf(count, shown) {
    const text = `${shown} of ${countText(count)} are shown. Saving gives them all.`;
    return count > shown ? [make("p", {className: "faint"}, text)] : [];
}

/**
 * JSON has only the buckets in use, so a row marks where empty ones lie.
 * @param {ResultLine} line
 */
function histogramOf({keys, value, buckets = []}) {
    const most = buckets.reduce((greatest, {count}) => Math.max(greatest, Number(count)), 0);
    const rows = buckets.slice(0, MOST_TABLE_ROWS).flatMap(({count, low, high}, i) => {
        const range = low === undefined ? `up to ${countText(high ?? 0)}`
            : high === undefined ? `from ${countText(low)}`
            : low === high ? countText(low) : `${countText(low)} to ${countText(high)}`;
        const follows = i === 0 || BigInt(buckets[i - 1].high ?? 0) + 1n === BigInt(low ?? 0);
        return [...follows ? [] : [make("tr", {className: "gap"}, make("td", {}, "⋮"))],
                make("tr", {}, make("td", {}, range), make("td", {}, countText(count)),
                     shareBar(count, most))];
    });
    const caption = make("figcaption", {}, make("b", {}, keys.map(cellText).join("  ")),
                         ` ${countText(value)} in all`);
    return lazily(make("figure", {}, caption, make("table", {}, ...rows),
                       ...restOf(buckets.length, MOST_TABLE_ROWS)), rows.length);
}

/** @param {ResultLine[]} lines of one aggregation */
function aggregationOf(lines) {
    const [first] = lines, heading = make("h3", {}, `@${first.name}`);
    const isTimed = lines.some(line => line.timestamp !== first.timestamp);
    if (isTimed)
        lines.forEach(line => line.keys.unshift(line.timestamp ?? ""));
    if (first.buckets) {
        lines.sort((a, b) => Number(b.value) - Number(a.value));
        return [heading, make("div", {className: "histograms"},
                              ...lines.slice(0, MOST_HISTOGRAMS).map(histogramOf)),
                ...restOf(lines.length, MOST_HISTOGRAMS)];
    }
    const keys = first.keys.map((_, i) => isTimed && i === 0 ? "timestamp"
                                                             : `key ${i + Number(!isTimed)}`);
    return [heading, ...sortableTable([...keys, first.function],
                                      lines.map(line => [...line.keys, line.value]), true)];
}

/**
 * An event that printed no values has its text in their place.
 * @param {ResultLine[]} lines
 */
function eventsOf(lines) {
    const width = lines.reduce((most, line) => Math.max(most, line.values?.length ?? 0), 0);
    const values = width > 0 ? Array.from({length: width}, (_, i) => `value ${i + 1}`) : ["text"];
    const rows = lines.map(({timestamp = "", execname = "", pid = "", probe, ...printed}) => {
        const cells = printed.values?.length ? printed.values : [printed.text?.trim() ?? ""];
        return [timestamp, execname, pid, probe, ...values.map((_, i) => cells[i] ?? "")];
    });
    return [make("h3", {}, "Events"),
            ...sortableTable(["timestamp", "execname", "pid", "probe", ...values], rows, false)];
}

/**
 * Under aggsortrev, the aggregations that are left at the end come last to first.
 * @param {ResultLine[][]} groups
 */
function inProgramOrder(groups) {
    const isLeft = (/** @type {ResultLine[]} */ [first]) => first.timestamp === undefined;
    return [...groups.filter(lines => !isLeft(lines)), ...groups.filter(isLeft).reverse()];
}

/**
 * What follows the last newline was cut off. Plain words from BEGIN or END head the columns of the
 * text, which tables do not have, so they are shown only if there is nothing else.
 * @param {string} json
 */
async function tablesOf(json) {
    /** @type {Map<string | undefined, ResultLine[]>} */
    const groups = new Map(), captions = [];
    for (const [index, text] of json.split("\n").slice(0, -1).entries()) {
        const line = parseResultLine(text);
        if (line.probe?.startsWith("dtrace:") && !line.values?.length)
            captions.push(...line.text ? [line] : []);
        else if (!groups.get(line.name)?.push(line))
            groups.set(line.name, [line]);
        if ((index + 1) % LINES_AT_ONCE === 0)
            await pause();
    }
    if (groups.size === 0 && captions.length > 0)
        return eventsOf(captions);
    const tables = [];
    for (const lines of inProgramOrder([...groups.values()]).slice(0, MOST_TABLES)) {
        tables.push(...(lines[0].type === "event" ? eventsOf : aggregationOf)(lines));
        await pause();
    }
    return [...tables, ...restOf(groups.size, MOST_TABLES)];
}

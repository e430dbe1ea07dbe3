"use strict";

/* The report's findings, made into places on the timeline and commands that the page can run. */

/* exported adoptFindings, showFinding */

/**
 * @typedef {object} Finding
 * @property {number} time
 * @property {number} pid
 * @property {string} text
 * @property {string} run the flags of its command, a line each; or "" if it cannot be run here
 */

/**
 * Undoes dtanalyze's quoting. What it writes as $'...' holds bytes that a string cannot.
 * @param {string} command
 */
function wordsOf(command) {
    return (command.includes("$'") ? [] : command.match(/(?:'[^']*'|\\.|[^\s'\\])+/g) ?? [])
        .map(word => word.replace(/'([^']*)'|\\(.)/g, "$1$2"));
}

/** @param {Finding} finding */
function showFinding({run, pid}) {
    showDetail(run ? {run} : {pid});
    byId("rows").scrollTop = 0;
}

/**
 * Gives each finding its buttons, and the capture the findings that are more than leads. They add
 * up, so that zooming in on one does not take the others off the timeline.
 * @param {HTMLElement} panels
 * @param {Capture} capture
 */
function adoptFindings(panels, capture) {
    for (const item of panels.querySelectorAll("li")) {
        const {rule, ns, pid, lead} = item.dataset, paragraph = item.querySelector("p");
        if (!rule || !paragraph)
            continue;
        const words = wordsOf(item.querySelector(":scope > .code pre")?.textContent ?? "");
        const nodes = [...paragraph.childNodes];
        const end = nodes.findIndex(node => node.nodeName === "BR");
        const parts = nodes.slice(1, end < 0 ? undefined : end).map(node => node.textContent);
        const finding = {time: Number(ns), pid: Number(pid), text: parts.join("").trim(),
                         run: words.slice(1, -capture.paths.length).join("\n")};
        if (lead === undefined)
            capture.findings.set(`${rule} ${pid} ${ns}`, finding);
        item.append(make("p", {className: "bar"},
            ...finding.run ? [button("Run it", () => showFinding(finding), "run-finding")] : [],
            button("Pick the process", () => {
                choose({pid: finding.pid});
                byId("timeline").scrollIntoView();
            })));
    }
    capture.onfindings();
}

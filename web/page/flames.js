"use strict";

/* Brings flame graphs into the page. One can have 20,000 frames, so that is done by turns. */

/* exported flameOf, startFlameGraphs */

const FRAMES_AT_ONCE = 1000;

/** @param {string} text */
function parseSvg(text) {
    return new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
}

/**
 * Each frame starts a line, and they are the picture's one group. The page has the graph's style
 * and script already.
 * @param {string} text of --format flamegraph
 */
async function flameOf(text) {
    const end = text.indexOf("</g>");
    const [head, ...frames] = text.slice(0, end).split(/^(?=<svg x=)/m);
    const svg = parseSvg(head + text.slice(end));
    svg.querySelectorAll("script, style").forEach(element => element.remove());
    while (frames.length > 0) {
        const some = frames.splice(0, FRAMES_AT_ONCE).join("");
        svg.querySelector(".frames")?.append(
            ...parseSvg(`<g xmlns="${svg.namespaceURI}">${some}</g>`).children);
        await pause();
    }
    return make("div", {className: "scroll tall"}, svg);
}

/**
 * Call this in the task that put the graphs into the page, before the browser lays them out.
 * @param {HTMLElement} parent
 */
async function startFlameGraphs(parent) {
    const late = [...parent.querySelectorAll(".flame .frames > svg")].slice(FRAMES_AT_ONCE);
    late.forEach(frame => frame.setAttribute("display", "none"));
    parent.querySelectorAll("svg.flame").forEach(flameGraph);
    while (late[0]?.isConnected) {
        await new Promise(requestAnimationFrame);
        late.splice(0, FRAMES_AT_ONCE).forEach(frame => frame.removeAttribute("display"));
    }
}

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
    parent.querySelectorAll("svg.flame").forEach(flameGraph);
    await Promise.all([...parent.querySelectorAll(".flame .frames")].map(async group => {
        const late = [...group.children];
        group.replaceChildren(...late.splice(0, FRAMES_AT_ONCE));
        while (late.length > 0 && group.isConnected) {
            await new Promise(requestAnimationFrame);
            group.append(...late.splice(0, FRAMES_AT_ONCE));
        }
    }));
}

"use strict";

/* Small things that every part of the page uses. Text only ever goes in as text. */

/* exported byId, make, button, pause, saveFile, secondsText, durationText, countText, plainText */

/** @param {string} id */
function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
function make(tag, properties = {}, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
}

/** @param {string} text @param {() => void} onclick */
function button(text, onclick, className = "") {
    return make("button", {type: "button", className, onclick}, text);
}

/** Lets the page draw and take input amid long work. A timer would crawl in a background tab. */
function pause() {
    const {port1, port2} = new MessageChannel();
    port2.postMessage(null);
    return new Promise(resolve => port1.onmessage = resolve);
}

/** @param {Blob} contents @param {string} name */
function saveFile(contents, name) {
    const href = URL.createObjectURL(new Blob([contents], {type: "application/octet-stream"}));
    make("a", {href, download: name}).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
}

/**
 * To the nanosecond, as --from takes it.
 * @param {number} ns
 */
function secondsText(ns) {
    return (ns / 1e9).toFixed(9).replace(/\.?0+$/, "") + "s";
}

/**
 * As the report words it.
 * @param {number} ns
 */
function durationText(ns) {
    const unit = Math.min(Math.floor(Math.log10(Math.max(ns, 1)) / 3), 3);
    const amount = ns / 1000 ** unit;
    const decimals = unit === 0 || amount >= 100 ? 0 : amount >= 10 ? 1 : 2;
    return `${amount.toFixed(decimals)} ${["ns", "us", "ms", "s"][unit]}`;
}

const countText = new Intl.NumberFormat("en-US").format;

/**
 * Shows the characters that would hide text or reorder it. Tabs and newlines stay.
 * @param {string} text
 */
function plainText(text) {
    return text.replace(/(?![\t\n])[\p{Cc}\p{Bidi_Control}]/gu, character => {
        const code = character.charCodeAt(0);
        return code < 128 ? "\\" + code.toString(8).padStart(3, "0")
                          : "\\u" + code.toString(16).padStart(4, "0");
    });
}

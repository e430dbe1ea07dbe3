"use strict";

/* exported flameGraph */

/**
 * @typedef {object} Frame
 * @property {SVGSVGElement} box
 * @property {number} x
 * @property {number} y
 * @property {number} width
 * @property {string} name
 * @property {string} amount
 * @property {number[]} rest its undrawn descendants: a depth, a name and an amount for each
 * @property {Frame | null} parent
 */

/**
 * Gives zoom, search and keys to a flame graph that is already drawn. Positions are in percent.
 * @param {Element} svg
 */
function flameGraph(svg) {
    const SVG = "http://www.w3.org/2000/svg";
    const HTML = "http://www.w3.org/1999/xhtml";
    const NARROWEST_WITH_TEXT = 1.5, NARROWEST_WITH_ROW = 0.2;
    const status = /** @type {Element} */ (svg.querySelector(".status"));
    const group = /** @type {SVGGElement} */ (svg.querySelector(".frames"));
    const metadata = /** @type {Element} */ (svg.querySelector("metadata"));
    const names = (metadata.textContent ?? "").split("\n");
    const whole = Number(metadata.getAttribute("data-whole"));
    const legend = status.textContent, top = group.transform.baseVal[0].matrix.f;
    const scroller = svg.parentElement ?? document.documentElement;
    /** @type {Map<Element | null, Frame>} */
    const frames = new Map();

    /**
     * @param {Element} parent
     * @param {string} namespace
     * @param {string} tag
     * @param {Record<string, string | number>} attributes
     */
    function add(parent, namespace, tag, attributes) {
        const element = parent.appendChild(document.createElementNS(namespace, tag));
        for (const [name, value] of Object.entries(attributes))
            element.setAttribute(name, String(value));
        return element;
    }

    /** @param {string} name */
    const shownName = name => name.replace(/^[^`]*`(?!\[)/, "");

    // Frames come parent first, so the parent is the latest one that lies higher.
    function readFrames() {
        let parent = /** @type {Frame | null} */ (null);
        for (const box of /** @type {HTMLCollectionOf<SVGSVGElement>} */ (group.children)) {
            const [x, y, width] =
                ["x", "y", "width"].map(name => parseFloat(box.getAttribute(name) ?? ""));
            const [title, amount] = (box.querySelector("title")?.textContent ?? "").split("\n");
            const name = box.dataset.name ? names[Number(box.dataset.name)] : title;
            const rest = box.dataset.rest?.split(" ").map(Number) ?? [];
            while (parent && parent.y >= y)
                parent = parent.parent;
            parent = {box, x, y, width, name, amount, rest, parent};
            frames.set(box, parent);
        }
    }

    /**
     * @param {Frame} frame
     * @param {number} x
     * @param {number} width
     */
    function place(frame, x, width) {
        frame.box.setAttribute("x", x + "%");
        frame.box.setAttribute("width", width + "%");
        /** @type {Element | null} */
        let text = frame.box.querySelector("text");
        if (!text && width >= NARROWEST_WITH_TEXT) {
            text = add(frame.box, SVG, "text", {x: 4, y: 13});
            text.textContent = shownName(frame.name);
        }
        text?.classList.toggle("hidden", width < NARROWEST_WITH_TEXT);
    }

    /**
     * Rows that hold only hairlines take no room until a zoom widens them.
     * @param {Frame} frame
     */
    const hasRow = frame => above.has(frame) ||
        (inside.has(frame) && frame.width >= zoomed.width * NARROWEST_WITH_ROW / 100);

    function fitHeight() {
        let lowest = zoomed;
        for (const frame of inside)
            if (frame.y > lowest.y && hasRow(frame))
                lowest = frame;
        if (svg !== document.documentElement)
            svg.setAttribute("height", String(top + lowest.y + lowest.box.height.baseVal.value));
    }

    /** @param {Frame} focus */
    function zoom(focus) {
        zoomed = focus;
        above = new Set();
        inside = new Set([focus]);
        for (let frame = focus.parent; frame; frame = frame.parent)
            above.add(frame);
        for (const frame of frames.values()) {
            if (frame.parent && inside.has(frame.parent))
                inside.add(frame);
            frame.box.classList.toggle("above", above.has(frame));
            frame.box.classList.toggle("hidden", !above.has(frame) && !inside.has(frame));
            if (above.has(frame))
                place(frame, 0, 100);
            else if (inside.has(frame))
                place(frame, 100 * (frame.x - focus.x) / focus.width,
                      100 * frame.width / focus.width);
        }
        reset.hidden = !focus.parent;
        setCursor(focus);
        fitHeight();
        search();
    }

    /**
     * Text is looked for as it is if some name holds it, if it is a name in brackets such as
     * "[unknown]", or if it is no regular expression. A module counts only beside its backquote,
     * as the boxes do not show it.
     * @param {string} text
     * @returns {(name: string) => boolean}
     */
    function matcher(text) {
        /** @param {string} name */
        const subject = name => text.includes("`") ? name : shownName(name);
        /** @param {string} name */
        const holds = name => subject(name).toLowerCase().includes(text.toLowerCase());
        if (/(^|`)\[[\w.]+\]$/.test(text) ||
            (!/^\^|\$$|\|/.test(text) && [...frames.values()].some(frame => holds(frame.name))))
            return holds;
        try {
            const pattern = new RegExp(text, "i");
            return name => pattern.test(subject(name)) || holds(name);
        } catch {
            return holds;
        }
    }

    /**
     * The share of a frame's undrawn descendants that match. One under another counts once.
     * @param {Frame} frame
     * @param {boolean[]} isMatch by the number of a name
     */
    function undrawnShare({rest}, isMatch) {
        let amount = 0, countedDepth = Infinity;
        for (let i = 0; i < rest.length; i += 3) {
            if (rest[i] > countedDepth)
                continue;
            countedDepth = isMatch[rest[i + 1]] ? rest[i] : Infinity;
            amount += isMatch[rest[i + 1]] ? rest[i + 2] : 0;
        }
        return 100 * amount / whole;
    }

    /** @param {number} share */
    function shareText(share) {
        return `${share > 0 && share < 0.05 ? share.toPrecision(1) : share.toFixed(1)}%`;
    }

    function search() {
        const matches = input.value === "" ? () => false : matcher(input.value);
        const isMatch = names.map(matches), counted = new Set();
        let ofAll = 0, ofZoomed = 0;
        for (const frame of frames.values()) {
            const isOwn = frame.parent !== null && matches(frame.name);
            const undrawn = undrawnShare(frame, isMatch);
            const share = counted.has(frame.parent) ? 0 : isOwn ? frame.width : undrawn;
            frame.box.classList.toggle("match", isOwn);
            frame.box.classList.toggle("hides-match", undrawn > 0);
            if (isOwn || counted.has(frame.parent))
                counted.add(frame);
            ofAll += share;
            ofZoomed += inside.has(frame) ? share : 0;
        }
        const part = counted.has(zoomed) ? 100 : 100 * ofZoomed / zoomed.width;
        const least = metadata.hasAttribute("data-partial") ? "at least " : "";
        matched.textContent = input.value === "" ? "" : `matched ${least}` + (zoomed.parent
            ? `${shareText(part)} of this zoom, ${shareText(ofAll)} of all` : shareText(ofAll));
    }

    /**
     * The one frame that the Tab key stops at.
     * @param {Frame} frame
     */
    function setCursor(frame) {
        const hasFocus = document.activeElement === cursor.box;
        frame.box.setAttribute("tabindex", "0");
        if (hasFocus)
            frame.box.focus({preventScroll: true});
        if (frame !== cursor)
            cursor.box.removeAttribute("tabindex");
        cursor = frame;
    }

    /** @param {Frame | null | undefined} frame */
    function moveTo(frame) {
        if (!frame)
            return;
        setCursor(frame);
        frame.box.querySelector("rect")?.scrollIntoView({block: "nearest"});
    }

    /** @param {number} step */
    function neighbour(step) {
        const row = [...frames.values()].filter(frame => frame.y === cursor.y && hasRow(frame));
        return row[row.indexOf(cursor) + step];
    }

    const widestChild = () => [...frames.values()]
        .filter(frame => frame.parent === cursor && hasRow(frame))
        .sort((a, b) => b.width - a.width)[0];

    /** @type {Record<string, (() => void) | undefined>} */
    const keys = {
        ArrowUp: () => moveTo(cursor.parent),
        ArrowDown: () => moveTo(widestChild()),
        ArrowLeft: () => moveTo(neighbour(-1)),
        ArrowRight: () => moveTo(neighbour(1)),
        Enter: () => zoom(cursor),
        Escape: () => { zoom(root); moveTo(root); },
        "/": () => input.focus(),
    };

    // The bar takes the place of the picture's own texts, and stays in view as the frames scroll.
    const bar = add(svg, SVG, "foreignObject", {width: "100%", height: top});
    const controls = add(bar, HTML, "div", {class: "controls"});
    const [first, second] = [add(controls, HTML, "div", {}), add(controls, HTML, "div", {})];
    const heading = /** @type {Element} */ (svg.querySelector(".heading"));
    add(first, HTML, "span", {class: "heading"}).textContent = heading.textContent;
    const reset = /** @type {HTMLButtonElement} */ (add(first, HTML, "button", {hidden: ""}));
    const input = /** @type {HTMLInputElement} */ (add(first, HTML, "input",
        {type: "search", placeholder: "Search frames", "aria-label": "Search frames"}));
    const line = add(second, HTML, "span", {class: "status"});
    const matched = add(second, HTML, "output", {});
    reset.textContent = "Reset zoom";
    line.textContent = legend;
    heading.remove();
    status.remove();
    scroller.style.scrollPaddingTop = `${top}px`;
    (svg.parentElement ?? window).addEventListener("scroll",
        () => bar.setAttribute("y", String(svg.parentElement?.scrollTop ?? window.scrollY)));

    readFrames();
    const [root] = frames.values();
    let zoomed = root, cursor = root, inside = new Set(frames.values());
    /** @type {Set<Frame>} */
    let above = new Set();
    setCursor(root);
    fitHeight();

    /** @param {Event} event */
    const frameOf = event => frames.get(/** @type {Element} */ (event.target).closest("svg"));
    input.addEventListener("input", search);
    reset.addEventListener("click", () => {
        zoom(root);
        root.box.focus({preventScroll: true});
        scroller.scrollTop = 0;
    });
    svg.addEventListener("click", event => {
        const frame = frameOf(event);
        if (frame)
            zoom(frame);
    });
    group.addEventListener("keydown", event => {
        if (event.ctrlKey || event.altKey || event.metaKey || !keys[event.key])
            return;
        event.preventDefault();
        keys[event.key]?.();
        line.textContent = `${cursor.name}: ${cursor.amount}`;
    });
    svg.addEventListener("keyup", event => {
        if (/** @type {KeyboardEvent} */ (event).key === "Tab" && frameOf(event))
            line.textContent = "Arrow keys move, Enter zooms, Escape resets and / searches.";
    });
    svg.addEventListener("mouseover", event => {
        const frame = frameOf(event);
        line.textContent = frame ? `${frame.name}: ${frame.amount}` : legend;
    });
}

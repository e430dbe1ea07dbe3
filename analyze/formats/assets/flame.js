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
 * @property {Frame | null} parent
 */

/**
 * Gives zoom and search to a flame graph that is already drawn. Positions are in percent.
 * @param {Element} svg
 */
function flameGraph(svg) {
    const SVG = "http://www.w3.org/2000/svg";
    const HTML = "http://www.w3.org/1999/xhtml";
    const NARROWEST_WITH_TEXT = 1.5, NARROWEST_WITH_ROW = 0.2;
    const status = /** @type {Element} */ (svg.querySelector(".status"));
    const group = /** @type {SVGGElement} */ (svg.querySelector(".frames"));
    const legend = status.textContent;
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

    // Frames come parent first, so the parent is the latest one that lies higher.
    function readFrames() {
        let parent = /** @type {Frame | null} */ (null);
        for (const box of /** @type {HTMLCollectionOf<SVGSVGElement>} */ (group.children)) {
            const [x, y, width] =
                ["x", "y", "width"].map(name => parseFloat(box.getAttribute(name) ?? ""));
            const [name, amount] = (box.querySelector("title")?.textContent ?? "").split("\n");
            while (parent && parent.y >= y)
                parent = parent.parent;
            parent = {box, x, y, width, name, amount, parent};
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
            text.textContent = frame.name.replace(/^[^`]*`(?!\[)/, "");
        }
        text?.classList.toggle("hidden", width < NARROWEST_WITH_TEXT);
    }

    /**
     * Rows that hold only hairlines take no room until a zoom widens them.
     * @param {Frame} focus
     * @param {Iterable<Frame>} shown
     */
    function fitHeight(focus, shown) {
        let lowest = focus;
        for (const frame of shown)
            if (frame.y > lowest.y && frame.width >= focus.width * NARROWEST_WITH_ROW / 100)
                lowest = frame;
        const top = group.transform.baseVal[0].matrix.f;
        if (svg !== document.documentElement)
            svg.setAttribute("height", String(top + lowest.y + lowest.box.height.baseVal.value));
    }

    /** @param {Frame} focus */
    function zoom(focus) {
        const above = new Set(), inside = new Set([focus]);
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
        fitHeight(focus, inside);
    }

    /**
     * Text that is not a regular expression, such as "operator(", is looked for as it is.
     * @param {string} text
     * @returns {(name: string) => boolean}
     */
    function matcher(text) {
        try {
            const pattern = new RegExp(text, "i");
            return name => pattern.test(name) || name.includes(text);
        } catch {
            return name => name.includes(text);
        }
    }

    /** @param {string} text */
    function search(text) {
        const matches = matcher(text), counted = new Set();
        let share = 0;
        for (const frame of frames.values()) {
            const isMatch = text !== "" && frame.parent !== null && matches(frame.name);
            frame.box.classList.toggle("match", isMatch);
            if (isMatch && !counted.has(frame.parent))
                share += frame.width;
            if (isMatch || counted.has(frame.parent))
                counted.add(frame);
        }
        matched.textContent = text === "" ? "" : `matched ${share.toFixed(1)}%`;
    }

    const bar = add(svg, SVG, "foreignObject", {width: "100%", height: 40});
    const controls = add(bar, HTML, "div", {class: "controls"});
    const matched = add(controls, HTML, "output", {});
    const reset = /** @type {HTMLButtonElement} */ (add(controls, HTML, "button", {hidden: ""}));
    const input = /** @type {HTMLInputElement} */ (add(controls, HTML, "input",
        {type: "search", placeholder: "Search frames", "aria-label": "Search frames"}));
    reset.textContent = "Reset zoom";
    readFrames();
    const [root] = frames.values();
    fitHeight(root, frames.values());

    /** @param {Event} event */
    const frameOf = event => frames.get(/** @type {Element} */ (event.target).closest("svg"));
    input.addEventListener("input", () => search(input.value));
    reset.addEventListener("click", () => zoom(root));
    svg.addEventListener("click", event => {
        const frame = frameOf(event);
        if (frame)
            zoom(frame);
    });
    svg.addEventListener("mouseover", event => {
        const frame = frameOf(event);
        status.textContent = frame ? `${frame.name}: ${frame.amount}` : legend;
    });
}

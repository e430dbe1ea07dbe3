"use strict";

// Gives zoom and search to a flame graph that is already drawn. Positions are in percent.
function flameGraph(svg) {
    const SVG = "http://www.w3.org/2000/svg";
    const HTML = "http://www.w3.org/1999/xhtml";
    const NARROWEST_WITH_TEXT = 1.5, NARROWEST_WITH_ROW = 0.2;
    const status = svg.querySelector(".status");
    const legend = status.textContent;
    const frames = new Map();

    function add(parent, namespace, tag, attributes) {
        const element = parent.appendChild(document.createElementNS(namespace, tag));
        for (const [name, value] of Object.entries(attributes))
            element.setAttribute(name, value);
        return element;
    }

    // Frames come parent first, so the parent is the latest one that lies higher.
    function readFrames() {
        let parent = null;
        for (const box of svg.querySelector(".frames").children) {
            const [x, y, width] = ["x", "y", "width"].map(name => parseFloat(box.getAttribute(name)));
            const [name, amount] = box.querySelector("title").textContent.split("\n");
            while (parent && parent.y >= y)
                parent = parent.parent;
            parent = {box, x, y, width, name, amount, parent};
            frames.set(box, parent);
        }
    }

    function place(frame, x, width) {
        frame.box.setAttribute("x", x + "%");
        frame.box.setAttribute("width", width + "%");
        let text = frame.box.querySelector("text");
        if (!text && width >= NARROWEST_WITH_TEXT) {
            text = add(frame.box, SVG, "text", {x: 4, y: 13});
            text.textContent = frame.name.replace(/^[^`]*`(?!\[)/, "");
        }
        text?.classList.toggle("hidden", width < NARROWEST_WITH_TEXT);
    }

    // Rows that hold only hairlines take no room until a zoom widens them.
    function fitHeight(focus, shown) {
        let lowest = focus;
        for (const frame of shown)
            if (frame.y > lowest.y && frame.width >= focus.width * NARROWEST_WITH_ROW / 100)
                lowest = frame;
        const top = svg.querySelector(".frames").transform.baseVal[0].matrix.f;
        if (svg !== document.documentElement)
            svg.setAttribute("height", top + lowest.y + lowest.box.height.baseVal.value);
    }

    function zoom(focus) {
        const above = new Set(), inside = new Set([focus]);
        for (let frame = focus.parent; frame; frame = frame.parent)
            above.add(frame);
        for (const frame of frames.values()) {
            if (inside.has(frame.parent))
                inside.add(frame);
            frame.box.classList.toggle("above", above.has(frame));
            frame.box.classList.toggle("hidden", !above.has(frame) && !inside.has(frame));
            if (above.has(frame))
                place(frame, 0, 100);
            else if (inside.has(frame))
                place(frame, 100 * (frame.x - focus.x) / focus.width, 100 * frame.width / focus.width);
        }
        reset.hidden = !focus.parent;
        fitHeight(focus, inside);
    }

    // Text that is not a regular expression, such as "operator(", is looked for as it is.
    function matcher(text) {
        try {
            const pattern = new RegExp(text, "i");
            return name => pattern.test(name) || name.includes(text);
        } catch {
            return name => name.includes(text);
        }
    }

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
    const reset = add(controls, HTML, "button", {hidden: ""});
    const input = add(controls, HTML, "input",
                      {type: "search", placeholder: "Search frames", "aria-label": "Search frames"});
    reset.textContent = "Reset zoom";
    readFrames();
    const [root] = frames.values();
    fitHeight(root, frames.values());

    const frameOf = event => frames.get(event.target.closest("svg"));
    input.addEventListener("input", () => search(input.value));
    reset.addEventListener("click", () => zoom(root));
    svg.addEventListener("click", event => frameOf(event) && zoom(frameOf(event)));
    svg.addEventListener("mouseover", event => {
        const frame = frameOf(event);
        status.textContent = frame ? `${frame.name}: ${frame.amount}` : legend;
    });
}

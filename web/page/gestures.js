"use strict";

/* What the mouse, a finger and the keyboard do on the timeline. */

/* exported Gestures */

const SHORTEST_RANGE = 1000, LEAST_DRAG = 5, SETTLING_MS = 250;
const WAKE_CAUSES = ["", "", "a timer", "a disk", "a packet", "an interrupt"];

class Gestures {
    /** @param {Timeline} timeline */
    constructor(timeline) {
        this.timeline = timeline;
        this.settling = 0;
        const {canvas} = timeline;
        this.listen(canvas, () => timeline.range);
        this.listen(byId("axis"), () => timeline.range);
        this.listen(byId("strip"), () => timeline.whole);
        canvas.onpointerleave = () => byId("tip").hidden = true;
        canvas.onwheel = event => this.wheel(event);
        byId("timeline").onkeydown = event => this.press(event);
        byId("zoom-in").onclick = () => this.move(0.5, 0);
        byId("zoom-out").onclick = () => this.move(2, 0);
        byId("clear-range").onclick = () => choose({from: null, to: null});
        byId("clear-process").onclick = () => choose({pid: null});
    }

    /**
     * How far across the element, from 0 to 1.
     * @param {MouseEvent} event
     */
    across(event) {
        const box = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
        return Math.min(Math.max((event.clientX - box.left) / box.width, 0), 1);
    }

    /** @param {HTMLElement} element @param {() => TimeRange} rangeOf */
    listen(element, rangeOf) {
        const {timeline} = this;
        /** @type {{x: number, time: number} | null} */
        let start = null;
        /** @param {MouseEvent} event */
        const timeOf = event =>
            Math.round(rangeOf().from + this.across(event) * (rangeOf().to - rangeOf().from));
        const endDrag = element.onpointercancel = () => {
            start = timeline.dragged = null;
            timeline.draw();
        };
        element.onpointerdown = event => {
            start = event.button === 0 ? {x: event.clientX, time: timeOf(event)} : null;
            element.setPointerCapture(event.pointerId);
        };
        element.onpointermove = event => {
            const time = timeOf(event);
            if (start && (timeline.dragged || Math.abs(event.clientX - start.x) >= LEAST_DRAG)) {
                const [from, to] = [start.time, time].sort((a, b) => a - b);
                timeline.dragged = {from, to};
                timeline.draw();
                this.tell(event, [durationText(to - from)]);
            } else if (element === timeline.canvas) {
                this.tell(event, this.describe(event, time));
            }
        };
        element.onpointerup = event => {
            byId("tip").hidden = true;
            if (timeline.dragged)
                this.settle(this.fit(timeline.dragged));
            else if (start && element === timeline.canvas)
                this.click(event, start.time);
            endDrag();
        };
    }

    /**
     * Inside the capture, and not too short.
     * @param {TimeRange} range
     */
    fit({from, to}) {
        const whole = this.timeline.whole.to;
        const length = Math.round(Math.min(Math.max(to - from, SHORTEST_RANGE), whole));
        const start = Math.round(Math.min(Math.max(from, 0), whole - length));
        return {from: start, to: start + length};
    }

    /** @param {TimeRange} range */
    settle({from, to}) {
        clearTimeout(this.settling);
        choose(rangeChange(from, to, this.timeline.whole.to));
    }

    /**
     * The picture moves at once, and the address and the panels when the moving stops.
     * @param {number} factor @param {number} shift in ranges @param {number} pivot from 0 to 1
     */
    move(factor, shift, pivot = 0.5) {
        const {timeline} = this, length = timeline.range.to - timeline.range.from;
        const from = timeline.range.from + length * (shift + pivot * (1 - factor));
        const range = timeline.range = this.fit({from, to: from + length * factor});
        timeline.listRows();
        clearTimeout(this.settling);
        this.settling = setTimeout(() => this.settle(range), SETTLING_MS);
    }

    /**
     * A pinch on a touchpad comes as Ctrl and the wheel.
     * @param {WheelEvent} event
     */
    wheel(event) {
        if (event.ctrlKey || event.metaKey)
            this.move(2 ** Math.min(Math.max(event.deltaY / 100, -1), 1), 0, this.across(event));
        else if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
            this.move(1, event.deltaX / this.timeline.canvas.clientWidth);
        else
            return;
        event.preventDefault();
    }

    /** @param {KeyboardEvent} event */
    press(event) {
        const moves = {"w": [0.5, 0], "+": [0.5, 0], "s": [2, 0], "-": [2, 0], "a": [1, -0.25],
                       "ArrowLeft": [1, -0.25], "d": [1, 0.25], "ArrowRight": [1, 0.25]};
        const move = Reflect.get(moves, event.key);
        if (!move || event.target === this.timeline.filter || event.ctrlKey || event.metaKey ||
            event.altKey)
            return;
        event.preventDefault();
        this.move(move[0], move[1]);
    }

    /** @param {MouseEvent} event @param {number} time */
    find(event, time) {
        const {rows, canvas, range} = this.timeline;
        const y = event.clientY - canvas.getBoundingClientRect().top + byId("rows").scrollTop;
        /** @type {Partial<Row>} */
        const {process, thread} = rows[Math.floor(y / ROW_HEIGHT)] ?? {};
        const slack = 2 * (range.to - range.from) / canvas.clientWidth;
        const state = thread && spanAt(thread.states, time);
        return {process, thread, state, call: thread && spanAt(thread.calls, time, slack),
                isWait: state !== undefined && state.first < (state.until - state.from) / 2};
    }

    /** @param {MouseEvent} event @param {number} time */
    click(event, time) {
        const {process, thread, call, isWait} = this.find(event, time);
        if (thread && isWait)
            showDetail({why: thread.tid, at: secondsText(time)});
        else if (thread)
            showDetail({strace: thread.tid, at: secondsText(call?.from ?? time)});
        else if (process)
            choose({pid: process.pid});
    }

    /** @param {Tracks} tracks @param {Thread} thread @param {Span} span */
    describeState(tracks, thread, {from, until, count, first: ran, second: queued}) {
        const took = durationText(until - from);
        if (count > 1)
            return `of ${took}: ${durationText(ran)} running, ${durationText(queued)} queued`;
        if (ran || queued)
            return `${ran ? "running" : "waiting for a CPU"} for ${took}`;
        const wake = spanAt(thread.wakes, until);
        const waker = wake?.first && tracks.threads.find(({tid}) => tid === wake.first);
        const by = waker ? `${tracks.names[waker.name]} ${waker.tid}`
                         : WAKE_CAUSES[wake?.second ?? 0];
        return `${tracks.hasWakeups ? "blocked" : "off the CPU"} for ${took}` +
               (by ? `, woken by ${by}` : "");
    }

    /**
     * The tooltip's lines.
     * @param {MouseEvent} event @param {number} time
     */
    describe(event, time) {
        const {tracks, capture} = this.timeline;
        const {process, thread, state, call, isWait} = this.find(event, time);
        if (!tracks || !process)
            return [];
        const {names} = tracks;
        const lines = [thread ? `${names[thread.name]} ${thread.tid}`
                              : `${process.name} ${process.pid}`];
        if (thread && state)
            lines.push(this.describeState(tracks, thread, state));
        if (call && call.count > 1)
            lines.push(`${names[call.first]} and ${countText(call.count - 1)} more`);
        else if (call) {
            const took = call.until > call.from && durationText(call.until - call.from);
            lines.push([names[call.first], took, names[call.second]].filter(Boolean).join(", "));
        }
        if (spanAt(tracks.lost, time))
            lines.push("Events were lost here, so this may be wrong.");
        const action = !thread ? "pick it" : isWait ? "ask why" : "list its calls";
        return [...lines, `${capture.clockText(time)} · click to ${action}`];
    }

    /** @param {MouseEvent} event @param {string[]} lines */
    tell({clientX, clientY}, lines) {
        const tip = byId("tip");
        tip.hidden = lines.length === 0;
        tip.replaceChildren(...lines.map(line => make("div", {}, line)));
        const rightmost = Math.max(innerWidth - tip.offsetWidth - 20, 0);
        tip.style.left = `${Math.min(clientX + 14, rightmost)}px`;
        tip.style.top = `${clientY + 18}px`;
    }
}

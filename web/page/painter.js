"use strict";

/* Draws the timeline's rows on a canvas. Sizes are in CSS pixels. */

/* exported Painter, ROW_HEIGHT, STATE_HEIGHT */

const ROW_HEIGHT = 30, STATE_HEIGHT = 10;
const COLOR_NAMES =
    ["ink", "faint", "line", "card", "accent", "running", "queued", "blocked", "bad", "call"];
const CALL_HUES = [215, 262, 190, 292, 238, 322];
const NARROWEST_CALL_WITH_NAME = 24;

class Painter {
    /**
     * Clears the canvas.
     * @param {HTMLCanvasElement} canvas @param {TimeRange} range
     */
    constructor(canvas, range) {
        this.width = Math.max(canvas.clientWidth, 1);
        this.height = canvas.clientHeight;
        this.range = range;
        canvas.width = this.width * devicePixelRatio;
        canvas.height = this.height * devicePixelRatio;
        this.pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
        this.pen.scale(devicePixelRatio, devicePixelRatio);
        this.pen.font = "11px system-ui, sans-serif";
        this.pen.textBaseline = "middle";
        const style = getComputedStyle(canvas);
        /**
         * The style sheet's, by name.
         * @type {Record<string, string>}
         */
        this.colors =
            Object.fromEntries(COLOR_NAMES.map(key => [key, style.getPropertyValue(`--${key}`)]));
    }

    /**
     * Far outside the canvas it is clamped, as a canvas is inexact there.
     * @param {number} time
     */
    x(time) {
        const {from, to} = this.range;
        return Math.min(Math.max((time - from) / (to - from), -1), 2) * this.width;
    }

    /**
     * @param {string} color @param {number} x @param {number} y @param {number} width
     * @param {number} height
     */
    box(color, x, y, width, height) {
        this.pen.fillStyle = color;
        this.pen.fillRect(x, y, width, height);
    }

    /** Round times, with room for a label between. */
    ticks() {
        const {from, to} = this.range, wanted = Math.max((to - from) / this.width * 90, 1);
        const power = 10 ** Math.floor(Math.log10(wanted));
        const step = power * ([1, 2, 5].find(lead => lead * power >= wanted) ?? 10);
        const first = Math.ceil(from / step);
        return Array.from({length: to / step - first + 1}, (_, i) => (first + i) * step);
    }

    grid() {
        for (const time of this.ticks())
            this.box(this.colors.line, Math.floor(this.x(time)), 0, 1, this.height);
    }

    axis() {
        this.grid();
        this.pen.fillStyle = this.colors.faint;
        for (const time of this.ticks()) {
            const text = secondsText(time), x = this.x(time) + 5;
            if (x + this.pen.measureText(text).width < this.width)
                this.pen.fillText(text, x, this.height / 2);
        }
    }

    /**
     * Stacks columns from the bottom. Whatever is there at all gets a pixel.
     * @param {ReturnType<loadOf>} load @param {number} full @param {number} top
     * @param {number} height
     */
    columns({running, queued}, full, top, height, color = this.colors.running) {
        /** @param {number} amount */
        const size = amount => amount > 0 ? Math.max(amount / full * height, 1) : 0;
        for (let x = 0; x < this.width; x++) {
            const lower = Math.min(size(running[x]), height - Number(queued[x] > 0));
            const upper = Math.min(size(queued[x]), height - lower);
            if (lower > 0)
                this.box(color, x, top + height - lower, 1, lower);
            if (upper > 0)
                this.box(this.colors.queued, x, top + height - lower - upper, 1, upper);
        }
    }

    /**
     * Scaled to its own peak, which it gives, but to one CPU at least.
     * @param {Tracks} tracks @param {Thread[]} threads @param {number} top @param {number} height
     */
    load(tracks, threads, top, height) {
        const load = loadOf(threads, tracks.hasStates, this.range, this.width);
        const full = load.running.reduce((most, ran, x) => Math.max(most, ran + load.queued[x]), 1);
        this.columns(load, full, top, height, this.colors[tracks.hasStates ? "running" : "accent"]);
        return full;
    }

    /** @param {Thread} thread @param {number} top */
    states(thread, top) {
        const load = loadOf([thread], true, this.range, this.width);
        for (let x = 0, start = 0; x <= this.width; x++) {
            if (load.alive[x] > 0)
                continue;
            this.box(this.colors.blocked, start, top, x - start, STATE_HEIGHT);
            start = x + 1;
        }
        this.columns(load, 1, top, STATE_HEIGHT);
    }

    /** @param {Tracks} tracks @param {Thread} thread @param {number} top @param {number} height */
    calls({names}, thread, top, height) {
        let covered = -Infinity;
        for (const span of spansIn(thread.calls, this.range)) {
            const left = Math.max(Math.floor(this.x(span.from)), 0), name = names[span.first];
            const right = Math.min(Math.max(Math.floor(this.x(span.until)), left + 1), this.width);
            if (right <= covered)
                continue;
            covered = right;
            const sum = [...name].reduce((total, letter) => total + letter.charCodeAt(0), 0);
            this.box(`hsl(${CALL_HUES[sum % CALL_HUES.length]} ${this.colors.call})`, left, top,
                     right - left - Number(right - left > 3), height);
            if (span.count === 1 && span.second && names[span.second] !== "unfinished")
                this.box(this.colors.bad, left, top + height - 2, right - left, 2);
            if (right - left >= NARROWEST_CALL_WITH_NAME && span.count === 1)
                this.label(name, left + 4, top + height / 2 + 0.5, right - left - 7);
        }
    }

    /** @param {string} text @param {number} x @param {number} y @param {number} room */
    label(text, x, y, room) {
        const fits = Math.floor(text.length * room / this.pen.measureText(text).width);
        this.pen.fillStyle = this.colors.ink;
        this.pen.fillText(fits >= text.length ? text : text.slice(0, fits - 1) + "…", x, y, room);
    }

    /** @param {Tracks} tracks @param {Thread} thread @param {number} top */
    thread(tracks, thread, top) {
        const below = tracks.hasStates ? STATE_HEIGHT + 1 : 4;
        if (tracks.hasStates)
            this.states(thread, top + 2);
        this.calls(tracks, thread, top + 2 + below, tracks.hasStates ? 14 : ROW_HEIGHT - 12);
    }

    /** From the waker's row to the woken thread's. */
    arrow(/** @type {number} */ time, /** @type {number} */ fromY, /** @type {number} */ toY) {
        const {pen} = this, x = Math.floor(this.x(time)) + 0.5, back = toY > fromY ? -6 : 6;
        pen.fillStyle = this.colors.faint;
        pen.fillRect(x - 0.5, fromY, 1, toY - fromY);
        pen.beginPath();
        pen.arc(x, fromY, 2, 0, 2 * Math.PI);
        pen.moveTo(x, toY);
        pen.lineTo(x - 3.5, toY + back);
        pen.lineTo(x + 3.5, toY + back);
        pen.fill();
    }

    /**
     * A tint over all rows.
     * @param {string} color @param {TimeRange} range
     */
    band(color, {from, to}, opacity = 0.18) {
        this.pen.globalAlpha = opacity;
        this.box(color, this.x(from), 0, Math.max(this.x(to) - this.x(from), 2), this.height);
        this.pen.globalAlpha = 1;
    }

    /** @param {Lane} lost */
    losses(lost) {
        for (const {from, until} of spansIn(lost, this.range)) {
            this.band(this.colors.bad, {from, to: until});
            const left = this.x(from);
            this.box(this.colors.bad, left, 0, Math.max(this.x(until) - left, 2), 3);
        }
    }

    /** @param {number} time @param {number} top */
    flag(time, top) {
        const {pen} = this, x = this.x(time);
        this.box(this.colors.bad, x - 1, top, 2, ROW_HEIGHT);
        pen.beginPath();
        pen.moveTo(x - 7, top);
        pen.lineTo(x + 7, top);
        pen.lineTo(x, top + 9);
        pen.fill();
    }

    /** @param {Span} span @param {number} top */
    outline({from, until}, top) {
        this.pen.strokeStyle = this.colors.accent;
        this.pen.lineWidth = 2;
        this.pen.strokeRect(this.x(from), top + 1, this.x(until) - this.x(from), ROW_HEIGHT - 2);
    }
}

"use strict";

/* exported embedded, loadEngine, Runner */

/**
 * @typedef {object} Engine
 * @property {WebAssembly.Module} module
 * @property {string} workerUrl
 */

/**
 * @typedef {object} Outcome
 * @property {EngineEnding["status"]} status
 * @property {Blob} output
 * @property {string} messages its stderr
 */

/**
 * A page that was cut short may end within a group of four.
 * @param {string} base64
 */
function decode(base64) {
    const text = atob(base64.slice(0, base64.length & ~3)), bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++)
        bytes[i] = text.charCodeAt(i);
    return new Blob([bytes]);
}

/**
 * Takes the files of one role out of the page, whose text they would otherwise stay in.
 * @param {string} role
 * @returns {Promise<File[]>}
 */
async function embedded(role) {
    /** @type {Map<string, {name: string, pieces: Blob[]}>} */
    const files = new Map();
    for (const holder of document.querySelectorAll(`span[data-role="${role}"]`)) {
        const {name = "", number = name} = /** @type {HTMLElement} */ (holder).dataset;
        const file = files.get(number) ?? {name, pieces: []};
        file.pieces.push(decode(holder.firstChild?.nodeValue ?? ""));
        files.set(number, file);
        holder.remove();
        if (role === "capture")
            await pause();
    }
    return [...files.values()].map(({name, pieces}) => new File(pieces, name));
}

/** @returns {Promise<Engine>} */
async function loadEngine() {
    const [packed] = await embedded("engine");
    const unpacker = new (Reflect.get(window, "DecompressionStream"))("gzip");
    const code = await new Response(packed.stream().pipeThrough(unpacker)).arrayBuffer();
    const script = new Blob(await embedded("worker"), {type: "text/javascript"});
    return {module: await WebAssembly.compile(code), workerUrl: URL.createObjectURL(script)};
}

/** Runs command lines in a worker, one at a time: a new one stops the one before. */
class Runner {
    /** @param {Engine} engine @param {Files} files */
    constructor(engine, files) {
        this.engine = engine;
        this.files = files;
        /** @type {Worker | null} */
        this.worker = null;
        /** @type {((status: EngineEnding["status"]) => void) | null} */
        this.finish = null;
    }

    /**
     * @param {string[]} words
     * @param {{files?: Files, limit?: number}} options
     * @returns {Promise<Outcome>}
     */
    run(words, {files = new Map(), limit = 512 << 20} = {}) {
        this.stop();
        const worker = this.worker ??= this.startWorker();
        /** @type {Uint8Array[]} */
        const pieces = [];
        const decoder = new TextDecoder();
        let messages = "";
        /** @param {MessageEvent<EngineOutput | EngineEnding>} event */
        worker.onmessage = ({data}) => {
            if ("status" in data)
                this.finish?.(data.status);
            else if (data.fd === 1)
                pieces.push(data.bytes);
            else
                messages += decoder.decode(data.bytes, {stream: true});
        };
        worker.postMessage({words, files, limit});
        return new Promise(resolve => {
            this.finish = status => {
                this.finish = worker.onmessage = null;
                resolve({status, output: new Blob(pieces), messages});
            };
        });
    }

    startWorker() {
        const worker = new Worker(this.engine.workerUrl);
        worker.postMessage({module: this.engine.module, files: this.files});
        return worker;
    }

    stop() {
        if (this.finish)
            this.close();
    }

    close() {
        this.worker?.terminate();
        this.worker = null;
        this.finish?.("stopped");
    }
}

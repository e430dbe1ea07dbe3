"use strict";

/*
 * Runs one command line after another, each in a new instance of the engine, so that none leaves
 * anything behind. The page stops a run by ending the worker.
 */

/** Each read of a Blob is a round trip to the browser, and the engine makes many small ones. */
const BLOCK_SIZE = 1 << 20, MOST_BLOCKS = 96;

/** @type {Map<Blob, Map<number, Uint8Array>>} */
const blocksByBlob = new Map();
let blockCount = 0;

/** @param {Blob} blob @param {number} start */
function blockAt(blob, start) {
    let block = blocksByBlob.get(blob)?.get(start);
    if (block)
        return block;
    if (++blockCount % MOST_BLOCKS === 0)
        blocksByBlob.clear();
    block = new Uint8Array(
        new FileReaderSync().readAsArrayBuffer(blob.slice(start, start + BLOCK_SIZE)));
    blocksByBlob.set(blob, (blocksByBlob.get(blob) ?? new Map()).set(start, block));
    return block;
}

/** @param {Blob} blob @param {number} offset @param {Uint8Array} into */
function readBlob(blob, offset, into) {
    let done = 0;
    while (done < into.length && offset + done < blob.size) {
        const inside = (offset + done) % BLOCK_SIZE;
        const part = blockAt(blob, offset + done - inside)
            .subarray(inside, inside + into.length - done);
        into.set(part, done);
        done += part.length;
    }
    return done;
}

/**
 * @param {EngineSetup} setup
 * @param {EngineJob} job
 * @returns {EngineEnding}
 */
function runJob(setup, job) {
    let room = job.limit;

    /** @param {number} fd @param {Uint8Array} written */
    function write(fd, written) {
        const bytes = written.slice(0, fd === 1 ? room : undefined);
        postMessage({fd, bytes}, [bytes.buffer]);
        if (fd === 1 && (room -= written.length) < 0)
            throw new Exit("cut");
    }

    try {
        new Wasi(job.words, new Map([...setup.files, ...job.files]), readBlob, write)
            .start(setup.module);
        return {status: 0};
    } catch (thrown) {
        if (thrown instanceof Exit)
            return {status: thrown.status};
        write(2, new TextEncoder().encode(`the analyzer failed in this browser: ${thrown}\n`));
        return {status: "crashed"};
    }
}

onmessage = ({data: setup}) => {
    onmessage = ({data: job}) => postMessage(runJob(setup, job));
};

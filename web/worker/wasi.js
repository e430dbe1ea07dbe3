"use strict";

/*
 * The operating system that the engine sees: WASI's calls over files that can only be read, and an
 * output. There is no network in it, and nothing of the reader's own disk.
 */

/* exported Wasi, Exit */

const ERRNO = {BADF: 8, INVAL: 28, NOENT: 44, NOTSUP: 58, ROFS: 69, SPIPE: 70};
const FILE_TYPE = {STREAM: 0, DIRECTORY: 3, REGULAR: 4};
const ROOT_FD = 3;

/** What is written to this name goes to stdout, for --report, which insists on a file. */
const STDOUT_PATH = "report.html";

/** Thrown through the engine to end it. */
class Exit {
    /** @param {EngineEnding["status"]} status */
    constructor(status) {
        this.status = status;
    }
}

/**
 * @typedef {object} OpenFile
 * @property {number} type
 * @property {string} path
 * @property {number} position
 * @property {number} [stream] 1 or 2, if it can be written
 */

class Wasi {
    /**
     * @param {string[]} words
     * @param {Files} files
     * @param {(blob: Blob, offset: number, into: Uint8Array) => number} read
     * @param {(fd: number, bytes: Uint8Array) => void} write
     */
    constructor(words, files, read, write) {
        this.words = words.map(word => new TextEncoder().encode(word + "\0"));
        this.files = files;
        this.read = read;
        this.write = write;
        this.memory = new WebAssembly.Memory({initial: 0});
        /** @type {(OpenFile | undefined)[]} */
        this.open = [undefined,
            {type: FILE_TYPE.STREAM, path: STDOUT_PATH, position: 0, stream: 1},
            {type: FILE_TYPE.STREAM, path: "/stderr", position: 0, stream: 2},
            {type: FILE_TYPE.DIRECTORY, path: "", position: 0}];
    }

    /**
     * The methods below have WASI's names. A call without one is not supported.
     * @param {WebAssembly.Module} module
     */
    start(module) {
        /** @type {WebAssembly.Imports} */
        const imports = {};
        for (const {module: group, name} of WebAssembly.Module.imports(module)) {
            const missing = group === "env" ? () => { throw new Error(`a page has no ${name}()`); }
                                            : () => ERRNO.NOTSUP;
            (imports[group] ??= {})[name] = Reflect.get(this, name)?.bind(this) ?? missing;
        }
        const {exports} = new WebAssembly.Instance(module, imports);
        this.memory = /** @type {WebAssembly.Memory} */ (exports.memory);
        /** @type {Function} */ (exports._start)();
    }

    /** Growing the memory replaces its buffer, so no view is kept. */
    get view() {
        return new DataView(this.memory.buffer);
    }

    /** @param {number} address @param {number} size */
    bytes(address, size) {
        return new Uint8Array(this.memory.buffer, address, size);
    }

    /**
     * Stores a call's result, and succeeds.
     * @param {number} address @param {number} value
     */
    give(address, value) {
        this.view.setUint32(address, value, true);
        return 0;
    }

    /** @param {number} address @param {number} count */
    vectors(address, count) {
        const words = new Uint32Array(this.memory.buffer, address, 2 * count);
        return Array.from({length: count}, (_, i) => this.bytes(words[2 * i], words[2 * i + 1]));
    }

    /** @param {string} directory */
    namesIn(directory) {
        const prefix = directory && directory + "/";
        return [...new Set([...this.files.keys()].filter(path => path.startsWith(prefix))
            .map(path => path.slice(prefix.length).split("/")[0]))];
    }

    /**
     * @param {number} fd @param {number} address @param {number} size
     * @returns {OpenFile | undefined}
     */
    find(fd, address, size) {
        const path = `${this.open[fd]?.path}/${new TextDecoder().decode(this.bytes(address, size))}`
            .split("/").filter(part => part !== "" && part !== ".").join("/");
        if (this.files.has(path))
            return {type: FILE_TYPE.REGULAR, path, position: 0};
        if (path === STDOUT_PATH)
            return this.open[1];
        return this.namesIn(path).length > 0 ? {type: FILE_TYPE.DIRECTORY, path, position: 0}
                                             : undefined;
    }

    /** @param {OpenFile} file @param {number} address */
    describe(file, address) {
        const inode = [...this.files.keys()].indexOf(file.path);
        this.bytes(address, 64).fill(0);
        this.view.setUint8(address, file.type); // a device for each type keeps their inodes apart
        this.view.setUint8(address + 16, file.type);
        this.give(address + 8, inode + 2);
        this.view.setBigUint64(address + 32, BigInt(this.files.get(file.path)?.size ?? 0), true);
        return 0;
    }

    /** @param {number} count @param {number} size */
    args_sizes_get(count, size) {
        this.give(count, this.words.length);
        return this.give(size, this.words.reduce((sum, word) => sum + word.length, 0));
    }

    /** @param {number} pointers @param {number} text */
    args_get(pointers, text) {
        this.words.forEach((word, i) => {
            this.give(pointers + 4 * i, text);
            this.bytes(text, word.length).set(word);
            text += word.length;
        });
        return 0;
    }

    /** @param {number} count @param {number} size */
    environ_sizes_get(count, size) {
        return this.give(count, 0) + this.give(size, 0);
    }

    /** @param {number} _clock @param {bigint} _precision @param {number} result */
    clock_time_get(_clock, _precision, result) {
        const milliseconds = performance.timeOrigin + performance.now();
        this.view.setBigUint64(result, BigInt(Math.round(milliseconds * 1e6)), true);
        return 0;
    }

    /** @param {number} address @param {number} size */
    random_get(address, size) {
        crypto.getRandomValues(this.bytes(address, size));
        return 0;
    }

    /** @param {number} status */
    proc_exit(status) {
        throw new Exit(status);
    }

    /** @param {number} fd @param {number} result */
    fd_prestat_get(fd, result) {
        return fd === ROOT_FD ? this.give(result, 0) + this.give(result + 4, 1) : ERRNO.BADF;
    }

    /** @param {number} _fd @param {number} name */
    fd_prestat_dir_name(_fd, name) {
        this.view.setUint8(name, "/".charCodeAt(0));
        return 0;
    }

    /** @param {number} fd @param {number} result */
    fd_fdstat_get(fd, result) {
        const file = this.open[fd];
        if (!file)
            return ERRNO.BADF;
        this.bytes(result, 24).fill(0xff).fill(0, 0, 8)[0] = file.type; // with every right
        return 0;
    }

    /** @param {number} fd @param {number} result */
    fd_filestat_get(fd, result) {
        const file = this.open[fd];
        return file ? this.describe(file, result) : ERRNO.BADF;
    }

    /**
     * @param {number} fd @param {number} _flags @param {number} path @param {number} size
     * @param {number} result
     */
    path_filestat_get(fd, _flags, path, size, result) {
        const file = this.find(fd, path, size);
        return file ? this.describe(file, result) : ERRNO.NOENT;
    }

    /**
     * @param {number} fd @param {number} _lookup @param {number} path @param {number} size
     * @param {number} flags @param {bigint} _rights @param {bigint} _inherited
     * @param {number} _mode @param {number} result
     */
    path_open(fd, _lookup, path, size, flags, _rights, _inherited, _mode, result) {
        const CREATE = 1;
        const file = this.find(fd, path, size);
        if (flags & CREATE && !file?.stream)
            return ERRNO.ROFS;
        return file ? this.give(result, this.open.push(file) - 1) : ERRNO.NOENT;
    }

    /** @param {number} fd */
    fd_close(fd) {
        this.open[fd] = undefined;
        return 0;
    }

    /**
     * @param {number} fd @param {number} vectors @param {number} count @param {bigint} offset
     * @param {number} result
     */
    fd_pread(fd, vectors, count, offset, result) {
        const blob = this.files.get(this.open[fd]?.path ?? "");
        let total = 0;
        if (!blob)
            return ERRNO.BADF;
        for (const into of this.vectors(vectors, count))
            total += this.read(blob, Number(offset) + total, into);
        return this.give(result, total);
    }

    /** @param {number} fd @param {number} vectors @param {number} count @param {number} result */
    fd_read(fd, vectors, count, result) {
        const file = this.open[fd];
        if (!file || this.fd_pread(fd, vectors, count, BigInt(file.position), result) !== 0)
            return ERRNO.BADF;
        file.position += this.view.getUint32(result, true);
        return 0;
    }

    /** @param {number} fd @param {bigint} offset @param {number} whence @param {number} result */
    fd_seek(fd, offset, whence, result) {
        const file = this.open[fd], blob = this.files.get(file?.path ?? "");
        if (!file || !blob)
            return ERRNO.SPIPE;
        file.position = [0, file.position, blob.size][whence] + Number(offset);
        this.view.setBigUint64(result, BigInt(file.position), true);
        return 0;
    }

    /** @param {number} fd @param {number} result */
    fd_tell(fd, result) {
        return this.fd_seek(fd, 0n, 1, result);
    }

    /**
     * The last entry may be cut off, and is then asked for again.
     * @param {number} fd @param {number} address @param {number} size @param {bigint} first
     * @param {number} result
     */
    fd_readdir(fd, address, size, first, result) {
        const HEADER = 24, names = this.namesIn(this.open[fd]?.path ?? "/");
        let used = 0;
        for (let i = Number(first); i < names.length && used < size; i++) {
            const name = new TextEncoder().encode(names[i]);
            const entry = new Uint8Array(HEADER + name.length);
            new Uint32Array(entry.buffer, 0, HEADER / 4).set([i + 1, 0, i + 1, 0, name.length]);
            entry.set(name, HEADER);
            this.bytes(address, size).set(entry.subarray(0, size - used), used);
            used = Math.min(used + entry.length, size);
        }
        return this.give(result, used);
    }

    /** @param {number} fd @param {number} vectors @param {number} count @param {number} result */
    fd_write(fd, vectors, count, result) {
        const stream = this.open[fd]?.stream;
        let total = 0;
        if (!stream)
            return ERRNO.BADF;
        for (const bytes of this.vectors(vectors, count)) {
            this.write(stream, bytes);
            total += bytes.length;
        }
        return this.give(result, total);
    }

    /* The output is like a pipe, which says this to both. */

    fd_sync() {
        return ERRNO.INVAL;
    }

    fd_filestat_set_size() {
        return ERRNO.INVAL;
    }
}

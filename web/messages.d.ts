/* What the page and its workers say to each other. */

/** Contents by path. Directories are implied, and "/" is the working directory. */
type Files = Map<string, Blob>;

/** The first message to a worker. */
interface EngineSetup {
    module: WebAssembly.Module;
    files: Files;
}

/** Each later one: a command line, and the files that only it sees. */
interface EngineJob {
    words: string[];
    files: Files;
    /** The run ends once stdout has had this many bytes. */
    limit: number;
}

/** A worker answers with any number of pieces of output, and then an ending. */
interface EngineOutput {
    fd: number;
    bytes: Uint8Array;
}

/** An exit status; or "cut" at the limit, "crashed", or "stopped" by the page. */
interface EngineEnding {
    status: number | "cut" | "crashed" | "stopped";
}

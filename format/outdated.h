/*
 * The kernel tells nobody when a process rewrites its command line, or when a directory far above
 * its own is renamed. Unless a recording looked at each event, a later thread record shows only
 * that the text changed at some time, so the earlier text may be wrong wherever it is read.
 */
#ifndef FORMAT_OUTDATED_H
#define FORMAT_OUTDATED_H

#include "format/reader.h"

/* Bits of a thread's `inexact` that only the reader sets. */
enum capture_outdated {
    OUTDATED_PSARGS = 1 << 29,
    OUTDATED_CWD = 1 << 30,
};

/*
 * Reads a file through and rewinds it. From then on, its threads have those of the `wanted` bits
 * that apply. False when memory runs out; any other failure is met again by the next reading.
 */
bool capture_find_outdated(struct capture_reader *reader, uint32_t wanted);

#endif

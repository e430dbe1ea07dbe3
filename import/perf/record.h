/* One record of a perf.data. */
#ifndef IMPORT_PERF_RECORD_H
#define IMPORT_PERF_RECORD_H

#include "import/perf/header.h"

enum perf_record_kind {
    PERF_MAPPING = 1,
    PERF_LOST = 2,
    PERF_COMMAND = 3,
    PERF_THROTTLE = 5,
    PERF_FORK = 7,
    PERF_SAMPLE = 9,
    PERF_FULL_MAPPING = 10,
    PERF_LOST_SAMPLES = 13,
    PERF_DEFERRED_CHAIN = 22,
    /* From here on they are perf's own, not the kernel's. */
    PERF_EVENT = 64,
    PERF_FORMATS = 66,
    PERF_ROUND = 68,
    PERF_HARDWARE_TRACE = 71,
    PERF_FEATURE = 80,
    PERF_COMPRESSED = 81,
    PERF_PADDED_COMPRESSED = 83,
};

enum perf_mode {
    PERF_MODE_MASK = 7,
    PERF_IN_KERNEL = 1,
    PERF_IN_USER = 2,
};

enum {
    PERF_RECORD_HEADER_SIZE = 8
};

struct perf_record {
    uint32_t kind, flags;
    struct perf_cursor body;

    /* The rest is 0 where the record does not say. */
    size_t event; /* an index into the header's */
    uint64_t time;
    uint32_t pid, tid, cpu;
    uint64_t ip, address, period;
    struct perf_cursor chain, raw;

    /* What --call-graph dwarf takes in place of a user chain. A kernel thread has no registers. */
    struct perf_cursor registers, stack_copy;
    bool is_32_bit;

    /*
     * The kernel may put off a sample's user chain until the thread leaves the kernel, and then
     * writes it as a record of its own with the same cookie. perf_each_record() brings it here.
     */
    bool is_deferred, has_deferred_chain;
    uint64_t cookie;
    struct perf_cursor deferred_chain;
};

/* Fills the kind, the flags and the body from a whole record. */
struct perf_record perf_record_of(struct perf_cursor bytes);

/* Fills the rest, for one of the kernel's. False if it is damaged. */
bool perf_record_decode(const struct perf_header *header, struct perf_record *record);

#endif

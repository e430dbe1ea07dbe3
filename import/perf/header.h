/*
 * What a perf.data says of itself: its events and its machine. A file has this before and after
 * its records, and the output of `perf record -o -` has it in records of its own.
 *
 * The numbers are spelled out here because the importer also builds where Linux's headers are not.
 */
#ifndef IMPORT_PERF_HEADER_H
#define IMPORT_PERF_HEADER_H

#include "base/error.h"
#include "base/interner.h"
#include "base/map.h"
#include "import/perf/cursor.h"

enum perf_event_type {
    PERF_HARDWARE = 0,
    PERF_SOFTWARE = 1,
    PERF_TRACEPOINT = 2,
};

/* What samples carry. */
enum perf_content {
    PERF_HAS_IP = 1 << 0,
    PERF_HAS_TID = 1 << 1,
    PERF_HAS_TIME = 1 << 2,
    PERF_HAS_ADDRESS = 1 << 3,
    PERF_HAS_COUNTERS = 1 << 4,
    PERF_HAS_CHAIN = 1 << 5,
    PERF_HAS_ID = 1 << 6,
    PERF_HAS_CPU = 1 << 7,
    PERF_HAS_PERIOD = 1 << 8,
    PERF_HAS_STREAM = 1 << 9,
    PERF_HAS_RAW = 1 << 10,
    PERF_HAS_BRANCHES = 1 << 11,
    PERF_HAS_REGISTERS = 1 << 12,
    PERF_HAS_STACK_COPY = 1 << 13,
    PERF_HAS_IDENTIFIER = 1 << 16,
};

enum perf_flag {
    PERF_NOT_IN_USER = 1 << 4,
    PERF_NOT_IN_KERNEL = 1 << 5,
    PERF_RATE_IS_FREQUENCY = 1 << 10,
    PERF_RECORDS_HAVE_IDS = 1 << 18,
    PERF_NO_KERNEL_CHAIN = 1 << 21,
    PERF_NO_USER_CHAIN = 1 << 22,
};

enum {
    PERF_MAX_EVENTS = 1 << 14,
    PERF_BUILD_ID_SIZE = 20,
};

struct perf_event {
    uint32_t type;
    uint64_t config, rate, contents, counter_format, flags;
    uint64_t branch_format, register_set;
    const char *name; /* NULL if the file has none */
};

/* A tracepoint's description, as tracefs gave it. */
struct perf_format {
    const char *system, *text;
};

struct perf_build_id {
    uint8_t bytes[PERF_BUILD_ID_SIZE];
    uint32_t size;
};

/* Zeroed, it is empty. */
struct perf_header {
    VECTOR(struct perf_event) events;
    struct map event_by_id;  /* an index into `events` */
    struct map format_by_id; /* a struct perf_format */
    struct interner paths;
    VECTOR(struct perf_build_id) build_ids; /* by the number of a path */

    const char *host, *kernel, *architecture, *version; /* or NULL */
    uint32_t cpu_count;
    uint64_t last_time;
    int64_t wall_offset; /* 0 if unknown */
    bool is_directory;

    struct arena arena;
    bool out_of_memory;
};

bool perf_header_add_event(struct perf_header *header, struct perf_cursor attributes,
                           struct perf_cursor ids, struct error *error);

/* Takes what it can use of a feature, and ignores the rest. */
void perf_header_add_feature(struct perf_header *header, uint64_t feature,
                             struct perf_cursor bytes);
bool perf_header_wants_feature(uint64_t feature);

void perf_header_add_formats(struct perf_header *header, struct perf_cursor bytes);

/* NULL if the file gives none for the path. */
const struct perf_build_id *perf_header_build_id(const struct perf_header *header,
                                                 const char *path);

void perf_header_free(struct perf_header *header);

#endif

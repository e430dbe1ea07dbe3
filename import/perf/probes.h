/* perf's events as D's probes. docs/import.md has the names and the arguments. */
#ifndef IMPORT_PERF_PROBES_H
#define IMPORT_PERF_PROBES_H

#include "base/notes.h"
#include "format/writer.h"
#include "import/perf/record.h"

enum slot_kind {
    SLOT_KERNEL_IP,
    SLOT_USER_IP,
    SLOT_PERIOD,
    SLOT_ADDRESS,
    SLOT_STACK,
    SLOT_USER_STACK,
    /* These are in a tracepoint's raw bytes. */
    SLOT_UNSIGNED,
    SLOT_SIGNED,
    SLOT_TEXT,
    SLOT_BYTES,
};

enum slot_reach {
    SLOT_IN_PLACE,
    SLOT_FROM_START, /* the bytes there give the offset and the size of the value */
    SLOT_FROM_HERE,
};

/* Where in a sample a field's value is. */
struct slot {
    enum slot_kind kind;
    enum slot_reach reach;
    uint32_t offset, size;
};

enum {
    IMPORT_MAX_FIELDS = CAPTURE_MAX_ARGUMENTS + 2
};

struct import_probe {
    struct capture_probe probe; /* it has no provider if the event only carries bookkeeping */
    struct capture_argument arguments[CAPTURE_MAX_ARGUMENTS];
    struct capture_field fields[IMPORT_MAX_FIELDS];
    struct slot slots[IMPORT_MAX_FIELDS];
};

/* One for each of the header's events. NULL when memory runs out. */
struct import_probe *import_probes(const struct perf_header *header, struct arena *arena,
                                   const struct notes *notes);

/* The value of a slot in the raw bytes. */
uint64_t import_raw_value(const struct slot *slot, struct perf_cursor raw,
                          struct capture_writer *writer);

/* Whether the event's user stacks are copies of stack memory that this program can unwind. */
bool import_unwinds(const struct perf_header *header, const struct perf_event *event);

#endif

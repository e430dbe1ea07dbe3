/* The memory and the files that one event holds, for showing a call's arguments. */
#ifndef ANALYZE_LINUX_EVIDENCE_H
#define ANALYZE_LINUX_EVIDENCE_H

#include "analyze/linux/calls.h"
#include "base/vector.h"
#include "format/reader.h"

enum {
    EVIDENCE_MOST_FILES = 4 /* that one event describes */
};

/* Where one probe's events have the files of their descriptors, and their error. */
struct evidence_fields {
    bool is_known;
    uint32_t descriptors[EVIDENCE_MOST_FILES], paths[EVIDENCE_MOST_FILES];
    uint32_t error;
};

/* Zero it at first, and use it for the events of one capture. */
struct event_evidence {
    VECTOR(struct evidence_fields) fields; /* by probe index; the owner frees it */
    bool has_no_memory;
    const struct capture_probe *probe;
    const uint64_t *values;
    const struct capture_segment *segment;
    struct capture_blob memory; /* what was last found */
};

/* Turns to an event. The result holds until the next turn. */
struct linux_evidence evidence_of_event(struct event_evidence *evidence,
                                        const struct capture_probe *probe, const uint64_t *values,
                                        const struct capture_segment *segment, const char *cwd);

/* The errno of the event turned to, or 0. */
uint64_t evidence_error(struct event_evidence *evidence);

/* arg0 to arg5 of an event. */
void evidence_arguments(const struct capture_probe *probe, const uint64_t *values,
                        uint64_t arguments[LINUX_MAX_ARGUMENTS]);

#endif

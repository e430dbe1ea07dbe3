/*
 * The definitions that a round's events name: those of its segment, up to that round.
 * Everything here lasts until the round is released, and any thread may read it.
 *
 * Ids that come out of the reader have been checked, so they index these tables directly.
 */
#ifndef FORMAT_SEGMENT_H
#define FORMAT_SEGMENT_H

#include "format/model.h"

struct capture_segment {
    /* Counts from 1. Caches keyed by id hold while this stays the same; the address means nothing.
     */
    uint64_t serial;

    /* Indexed by id. Each count is one past the last id; entries below the first id are empty. */
    const struct capture_thread *threads;     /* from 1 */
    const struct capture_blob *blobs;         /* from FACT_FIRST_ID */
    const struct capture_stack *stacks;       /* from FACT_FIRST_ID */
    const struct capture_file *files;         /* from 1 */
    const struct capture_function *functions; /* from 1 */
    uint32_t thread_count, blob_count, stack_count, file_count, function_count;

    /* In the order of their definition. */
    const struct capture_symbol *symbols;
    const struct capture_mapping *mappings;
    uint32_t symbol_count, mapping_count;

    struct segment_store *store;
};

/* The last symbol defined that covers the offset, or NULL. */
const struct capture_symbol *capture_find_symbol(const struct capture_segment *segment,
                                                 uint32_t file, uint64_t offset);

/* The latest mapping not after `time` that covers the address, or NULL. */
const struct capture_mapping *capture_find_mapping(const struct capture_segment *segment,
                                                   uint64_t space, uint64_t address, uint64_t time);

#endif

/* One CPU's events of the current round, and how they become a chunk. */
#ifndef FORMAT_WRITE_LANE_H
#define FORMAT_WRITE_LANE_H

#include "format/write/packer.h"
#include "format/write/stock.h"
#include "format/writer.h"

/* What lanes need to know of a probe. */
struct probe_shape {
    uint32_t field_count;
    const uint8_t *kinds; /* an enum capture_field_kind for each field */
};

/* What a writer's lanes share. There are as many packers as lanes were ever sealed at once. */
struct lane_commons {
    VECTOR(struct probe_shape) probes;
    struct stock stock;
    pthread_mutex_t lock;
    VECTOR(struct packer) idle_packers;
};

/* What one batch added to a column. */
struct lane_piece {
    struct lane_piece *earlier;
    size_t count;
    uint64_t values[];
};

/* The values before its pieces all equal `first`. */
struct lane_column {
    struct lane_piece *last;
    uint64_t first;
};

/* One probe's events. */
struct lane_group {
    uint32_t probe, field_count;
    uint32_t number; /* counts the lane's groups by first appearance */
    uint32_t count;
    uint32_t arriving, last_arrival; /* how many of the batch in hand are its own, and the last */
    struct lane_column gaps, threads, fields[];
};

struct capture_lane {
    /* Threads write to neighbouring lanes, which must not share a cache line. */
    _Alignas(128) VECTOR(uint8_t) order; /* the low byte of the number of each event's group */
    VECTOR(uint64_t) wide_order;         /* all of it, once a byte is too little */
    VECTOR(struct lane_group *) by_probe;
    VECTOR(struct lane_group *) groups;
    struct slice slice;
    uint64_t first_time, last_time;
    struct lane_commons *commons;
    uint32_t cpu;
    bool out_of_memory;
    const char *breach; /* a rule that the caller broke, or NULL */

    /* Events that came one at a time, until they make a batch. */
    VECTOR(struct capture_entry) held;
    VECTOR(uint64_t) held_values;

    /* The rest is set by sealing. */
    size_t sealed_count;
    struct buffer summary, body;
    uint64_t weight;
    uint64_t last_thread, last_blob, last_stack; /* the greatest ids in use */
};

/* Puts the held events into the columns. */
void lane_settle(struct capture_lane *lane);

/* Empties the lane for the next round. */
void lane_reset(struct capture_lane *lane);

void lane_free(struct capture_lane *lane);
void lane_commons_free(struct lane_commons *commons);

#endif

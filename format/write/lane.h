/* One CPU's events of the current round, and how they become a chunk. */
#ifndef FORMAT_WRITE_LANE_H
#define FORMAT_WRITE_LANE_H

#include <pthread.h>

#include "base/vector.h"
#include "format/write/packer.h"
#include "format/writer.h"

/* What lanes need to know of a probe. */
struct probe_shape {
    uint32_t field_count;
    const uint8_t *kinds; /* an enum capture_field_kind for each field */
};

/* What a writer's lanes share. There are as many workbenches as lanes were ever sealed at once. */
struct lane_commons {
    VECTOR(struct probe_shape) probes;
    pthread_mutex_t lock;
    struct workbench *idle_workbenches;
};

struct capture_lane {
    /* Threads write to neighbouring lanes, which must not share a cache line. */
    _Alignas(128) VECTOR(uint64_t) log; /* per event: time, probe << 32 | thread, the values */
    struct lane_commons *commons;
    uint32_t cpu;
    bool out_of_memory;
    const char *breach; /* the first rule that the caller broke, or NULL */

    /* The rest describes the first `sealed_count` words of the log. */
    size_t sealed_count;
    struct buffer summary, body;
    uint64_t first_time, last_time, weight;
    uint64_t last_thread, last_blob, last_stack; /* the greatest ids in use */
};

/* Empties the lane for the next round. */
void lane_reset(struct capture_lane *lane);

void lane_free(struct capture_lane *lane);
void lane_commons_free(struct lane_commons *commons);

#endif

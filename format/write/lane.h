/* One CPU's events of the current round, and how they become a chunk. */
#ifndef FORMAT_WRITE_LANE_H
#define FORMAT_WRITE_LANE_H

#include <pthread.h>

#include "base/vector.h"
#include "format/write/series.h"
#include "format/writer.h"

/* What lanes need to know of a probe. */
struct probe_shape {
    uint32_t field_count;
    const uint8_t *kinds; /* an enum capture_field_kind for each field */
};

/* What a writer's lanes share. There are as many packers as lanes were ever sealed at once. */
struct lane_commons {
    VECTOR(struct probe_shape) probes;
    pthread_mutex_t lock;
    VECTOR(struct packer) idle_packers;
};

/* One probe's events. It stays for as long as the probe fires in every round. */
struct lane_group {
    uint32_t probe, field_count;
    uint32_t number; /* its place among the lane's groups */
    uint32_t count, capacity;
    uint64_t *gaps;
    struct series threads, fields[];
};

struct capture_lane {
    /* Threads write to neighbouring lanes, which must not share a cache line. */
    _Alignas(128) VECTOR(uint32_t) order; /* each event's group */
    VECTOR(struct lane_group *) by_probe;
    VECTOR(struct lane_group *) groups;
    VECTOR(struct capture_tray *) trays; /* by probe, during an intake */
    uint64_t first_time, last_time;
    struct lane_commons *commons;
    uint32_t cpu;
    bool out_of_memory;
    const char *breach; /* a rule that the caller broke, or NULL */

    /* The rest is set by sealing. */
    size_t sealed_count;
    struct buffer summary, body;
    uint64_t weight;
    uint64_t last_thread, last_blob, last_stack; /* the greatest ids in use */
};

static inline bool lane_has_failed(const struct capture_lane *lane)
{
    return lane->out_of_memory || lane->breach;
}

/* Makes room in the order for this many more events. */
void lane_expect(struct capture_lane *lane, size_t count);

/* The group of an event that is about to be added to the order. NULL if the lane has failed. */
struct lane_group *lane_admit(struct capture_lane *lane, uint32_t probe, uint64_t time);

/* Events of one probe. */
struct lane_rows {
    uint32_t count;
    const uint64_t *const *values;
    const uint64_t *gaps;
    const uint32_t *threads;
};

void lane_add_rows(struct capture_lane *lane, struct lane_group *group,
                   const struct lane_rows *rows);

/* Empties the lane for the next round. */
void lane_reset(struct capture_lane *lane);

void lane_free(struct capture_lane *lane);
void lane_commons_free(struct lane_commons *commons);

#endif

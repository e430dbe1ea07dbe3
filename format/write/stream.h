/* A CPU's stream: its events of the current round, and how they become a chunk. */
#ifndef FORMAT_WRITE_STREAM_H
#define FORMAT_WRITE_STREAM_H

#include <pthread.h>

#include "base/vector.h"
#include "format/write/series.h"
#include "format/writer.h"

/* What streams need to know of a probe. */
struct probe_shape {
    uint32_t field_count;
    const uint8_t *kinds; /* an enum capture_field_kind for each field */
};

/* What a writer's streams share. A stream borrows a packer while it is being sealed. */
struct stream_commons {
    VECTOR(struct probe_shape) probes;
    pthread_mutex_t lock;
    VECTOR(struct packer) idle_packers;
};

/* One probe's events. It stays for as long as the probe fires in every round. */
struct stream_group {
    uint32_t probe, field_count;
    uint32_t number; /* its place among the stream's groups */
    uint32_t count, capacity;
    uint64_t *gaps;
    struct series threads, fields[];
};

struct capture_stream {
    /* Threads write to neighbouring streams, which must not share a cache line. */
    _Alignas(128) VECTOR(uint32_t) order; /* each event's group */
    VECTOR(struct stream_group *) by_probe;
    VECTOR(struct stream_group *) groups;
    VECTOR(struct capture_intake_batch *) batches; /* by probe, during an intake */
    uint64_t first_time, last_time;
    struct stream_commons *commons;
    uint32_t cpu;
    bool out_of_memory;
    const char *breach; /* a rule that the caller broke, or NULL */

    /* The rest is set by sealing. */
    size_t sealed_count;
    struct buffer summary, body;
    uint64_t weight;
    uint64_t last_thread, last_blob, last_stack; /* the greatest ids in use */
};

static inline bool stream_has_failed(const struct capture_stream *stream)
{
    return stream->out_of_memory || stream->breach;
}

/* Makes room in the order for this many more events. */
void stream_expect(struct capture_stream *stream, size_t count);

/* The group of an event that is about to be added to the order. NULL if the stream has failed. */
struct stream_group *stream_admit(struct capture_stream *stream, uint32_t probe, uint64_t time);

/* Events of one probe. */
struct stream_rows {
    uint32_t count;
    const uint64_t *const *values;
    const uint64_t *gaps;
    const uint32_t *threads;
};

void stream_add_rows(struct capture_stream *stream, struct stream_group *group,
                     const struct stream_rows *rows);

/* Empties the stream for the next round. */
void stream_reset(struct capture_stream *stream);

void stream_free(struct capture_stream *stream);
void stream_commons_free(struct stream_commons *commons);

#endif

/* Seeded captures with every kind of field and definition, and what reading one gives back. */
#ifndef TESTS_SUPPORT_SYNTHETIC_H
#define TESTS_SUPPORT_SYNTHETIC_H

#include "base/buffer.h"
#include "base/vector.h"
#include "format/reader.h"
#include "format/writer.h"

enum {
    SYNTHETIC_START = 1000000000,
    SYNTHETIC_ROUND = 250000000,
    SYNTHETIC_PROBES = 5, /* the last is added late, before round 3 */
};

struct synthetic {
    uint64_t seed;
    uint32_t cpu_count;
    uint32_t busy_cpus; /* in any one round; which they are changes */
    uint32_t round_count, events_per_round;
    uint32_t rounds_per_segment; /* 0 leaves it to the writer */
};

/* `content` is a hash of the thread and the values, with every id looked up. */
struct plain_event {
    uint64_t time, content;
    uint32_t cpu, probe;
};

struct transcript {
    VECTOR(struct plain_event) events;
    VECTOR(struct capture_damage) damage; /* without the texts */
    size_t round_count;
    uint64_t lost;
};

uint64_t synthetic_random(uint64_t *state);

struct capture_sink synthetic_sink(struct buffer *bytes);

/* With the first probes added. */
struct capture_writer *synthetic_open(const struct synthetic *plan, struct capture_sink sink,
                                      struct error *error);

/* Writes one round, and adds its events to `expected` in their order, unless that is NULL. */
bool synthetic_round(const struct synthetic *plan, struct capture_writer *writer, uint32_t round,
                     struct transcript *expected, struct error *error);

/* A whole capture. Aborts on failure. */
void synthetic_write(const struct synthetic *plan, struct buffer *bytes,
                     struct transcript *expected);

/* Options that collect damage in `transcript`. */
struct capture_reader_options transcript_options(struct transcript *transcript);

/* Adds the rest of the reader's events, through the merge. */
bool transcript_read(struct transcript *transcript, struct capture_reader *reader,
                     const struct capture_selection *selection, struct error *error);

bool transcript_of_bytes(struct transcript *transcript, const void *bytes, size_t size,
                         struct error *error);

void transcript_free(struct transcript *transcript);

#endif

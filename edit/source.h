/* A capture that is being copied, as a stream of events. What damage took becomes a loss. */
#ifndef EDIT_SOURCE_H
#define EDIT_SOURCE_H

#include "base/notes.h"
#include "base/vector.h"
#include "format/merge.h"

struct source {
    const char *name;
    struct notes notes; /* are told of damage */
    struct capture_reader *reader;
    const struct capture_info *info;
    const struct capture_status *status;

    const struct capture_round *round; /* NULL before the first and after the last */
    const struct capture_event *event; /* the next one of the round, or NULL */
    uint64_t watermark;                /* the round's; the start or the end if there is none */
    int64_t wall_offset;
    uint64_t wall_step; /* the furthest that the wall clock has been from that of the start */
    bool has_ended;
    VECTOR(struct capture_loss) losses; /* for the caller to take */

    uint64_t salt; /* unless 0, threads are renamed to their identity mixed with this */
    struct capture_merge *merge;
    bool out_of_memory;
};

/* The source must not move. Close it either way. */
bool source_open(struct source *source, struct capture_strings paths, struct notes notes,
                 struct error *error);

/* The same for the events that a flight recorder's window carries. */
bool source_open_carried(struct source *source, const struct source *window, const void *bytes,
                         size_t size, struct error *error);

/* Moves to the next round. */
bool source_advance(struct source *source, struct error *error);

static inline void source_next_event(struct source *source)
{
    source->event = capture_merge_next(source->merge);
}

/* Unlike an incarnation, it is the same in every recording of one boot. */
uint64_t source_thread_identity(const struct capture_thread *thread);

void source_close(struct source *source);

#endif

/*
 * The fast way to append many events to a CPU's stream. An event is at first only noted in its
 * probe's batch. A full batch goes into the columns by loops in which no branch depends on the
 * probe.
 *
 *     cursor = capture_intake_begin(&intake, stream, count);
 *     for each event:
 *         if (!capture_cursor_add(&cursor, ...))
 *             cursor = capture_intake_add(&intake, cursor, ...);
 *     capture_intake_end(&intake, cursor);
 *
 * The rules are those of capture_stream_append(). An event's values are not copied, so they must
 * stay in place until capture_intake_end(). The caller may still change them until its next call of
 * capture_intake_add() or capture_intake_end(), since only those two read them.
 */
#ifndef FORMAT_INTAKE_H
#define FORMAT_INTAKE_H

#include "format/writer.h"

enum {
    CAPTURE_INTAKE_BATCH_SIZE = 128,
    CAPTURE_INTAKE_BATCHES = 96,
};

struct capture_intake_batch {
    struct stream_group *group;
    uint32_t group_number, count;
    const uint64_t *rows[CAPTURE_INTAKE_BATCH_SIZE];
    uint64_t gaps[CAPTURE_INTAKE_BATCH_SIZE];
    uint32_t threads[CAPTURE_INTAKE_BATCH_SIZE];
};

struct capture_intake {
    struct capture_stream *stream;
    size_t batch_count;
    struct capture_intake_batch batches[CAPTURE_INTAKE_BATCHES];
};

/* What changes with each event. It is passed by value so that it can stay in registers. */
struct capture_cursor {
    struct capture_intake_batch *const *batches; /* by probe */
    size_t probe_limit;
    uint32_t *order;
    uint64_t time;
};

/* No more than `count` events may follow. */
struct capture_cursor capture_intake_begin(struct capture_intake *intake,
                                           struct capture_stream *stream, size_t count);

/* False, with nothing done, if the event needs capture_intake_add(). */
static inline bool capture_cursor_add(struct capture_cursor *cursor, uint32_t probe, uint64_t time,
                                      uint32_t thread, const uint64_t *values)
{
    struct capture_intake_batch *batch =
        LIKELY(probe < cursor->probe_limit) ? cursor->batches[probe] : NULL;
    if (UNLIKELY(!batch || batch->count == CAPTURE_INTAKE_BATCH_SIZE || time < cursor->time))
        return false;
    size_t at = batch->count++;
    batch->rows[at] = values;
    batch->gaps[at] = time - cursor->time;
    batch->threads[at] = thread;
    *cursor->order++ = batch->group_number;
    cursor->time = time;
    return true;
}

struct capture_cursor capture_intake_add(struct capture_intake *intake,
                                         struct capture_cursor cursor, uint32_t probe,
                                         uint64_t time, uint32_t thread, const uint64_t *values);

void capture_intake_end(struct capture_intake *intake, struct capture_cursor cursor);

#endif

/*
 * The fast way to append many events to a lane. An event is only noted in its probe's tray, and a
 * tray goes into the columns when it is full, by loops in which no branch depends on the probe.
 *
 *     pen = capture_intake_begin(&intake, lane, count);
 *     for each event: if (!capture_pen_add(&pen, ...)) pen = capture_intake_add(&intake, pen, ...);
 *     capture_intake_end(&intake, pen);
 *
 * The rules are those of capture_lane_append(). An event's values must stay in place until the end.
 * They are read only by capture_intake_add() and capture_intake_end(), so must be final by the next
 * of those.
 */
#ifndef FORMAT_INTAKE_H
#define FORMAT_INTAKE_H

#include "format/writer.h"

enum {
    CAPTURE_TRAY_SIZE = 128,
    CAPTURE_TRAYS = 96,
};

struct capture_tray {
    struct lane_group *group;
    uint32_t group_number, count;
    const uint64_t *rows[CAPTURE_TRAY_SIZE];
    uint64_t gaps[CAPTURE_TRAY_SIZE];
    uint32_t threads[CAPTURE_TRAY_SIZE];
};

struct capture_intake {
    struct capture_lane *lane;
    size_t tray_count;
    struct capture_tray trays[CAPTURE_TRAYS];
};

/* What changes with each event. It is passed by value so that it can stay in registers. */
struct capture_pen {
    struct capture_tray *const *trays; /* by probe */
    size_t probe_limit;
    uint32_t *order;
    uint64_t time;
};

/* No more than `count` events may follow. */
struct capture_pen capture_intake_begin(struct capture_intake *intake, struct capture_lane *lane,
                                        size_t count);

/* False, with nothing done, if the event needs capture_intake_add(). */
static inline bool capture_pen_add(struct capture_pen *pen, uint32_t probe, uint64_t time,
                                   uint32_t thread, const uint64_t *values)
{
    struct capture_tray *tray = LIKELY(probe < pen->probe_limit) ? pen->trays[probe] : NULL;
    if (UNLIKELY(!tray || tray->count == CAPTURE_TRAY_SIZE || time < pen->time))
        return false;
    size_t at = tray->count++;
    tray->rows[at] = values;
    tray->gaps[at] = time - pen->time;
    tray->threads[at] = thread;
    *pen->order++ = tray->group_number;
    pen->time = time;
    return true;
}

struct capture_pen capture_intake_add(struct capture_intake *intake, struct capture_pen pen,
                                      uint32_t probe, uint64_t time, uint32_t thread,
                                      const uint64_t *values);

void capture_intake_end(struct capture_intake *intake, struct capture_pen pen);

#endif

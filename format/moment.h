/* A point in a capture's time as people name it: the T of --from and --to. */
#ifndef FORMAT_MOMENT_H
#define FORMAT_MOMENT_H

#include "base/error.h"
#include "base/units.h"
#include "format/reader.h"

enum moment_kind {
    MOMENT_UNSET,
    MOMENT_AFTER_START, /* 90s */
    MOMENT_BEFORE_END,  /* -1s */
    MOMENT_TIME_OF_DAY, /* 03:12:45.5 */
    MOMENT_DATE,        /* 2026-03-01 03:12, 2026-03-01T03:12:45+01:00, @1772334765 */
};

struct moment {
    enum moment_kind kind;
    int64_t nanoseconds; /* of the offset, since midnight, or since 1970 in the moment's zone */
    bool has_zone;       /* otherwise it is the recorded host's */
    int32_t utc_offset;
};

bool moment_parse(const char *text, struct moment *moment, struct error *error);

static inline bool moment_is_wall_clock(const struct moment *moment)
{
    return moment->kind == MOMENT_TIME_OF_DAY || moment->kind == MOMENT_DATE;
}

/*
 * The moment on the capture's clock, while the wall clock is `wall_offset` ahead of that. A time of
 * day is taken on the first day on which it lies in the capture, or else comes nearest. Fails for
 * an offset from the end of a pipe.
 */
bool moment_resolve(const struct moment *moment, const struct capture_info *info,
                    const struct capture_status *status, int64_t wall_offset, uint64_t *time,
                    struct error *error);

/* A time of the capture as an offset that --from takes: "12.345s". */
struct unit_text moment_offset_text(uint64_t time, uint64_t start_time);

/* The same as the recorded host's time of day, to the microsecond: "03:12:07.311204". */
struct unit_text moment_clock_text(uint64_t time, int64_t wall_offset,
                                   const struct capture_info *info);

#endif

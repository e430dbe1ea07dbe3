/* The options that say where a recording goes. */
#ifndef TOOLS_DTREC_OUTPUT_SETTINGS_H
#define TOOLS_DTREC_OUTPUT_SETTINGS_H

#include "tools/cli/options.h"

/* A stretch of a capture, given as a time or as a size. Both are 0 if it was not given. */
struct size_or_time {
    uint64_t nanoseconds, bytes;
};

static inline bool extent_is_set(struct size_or_time extent)
{
    return extent.nanoseconds > 0 || extent.bytes > 0;
}

struct output_settings {
    const char *path; /* of the capture; may be NULL under `live` */
    bool force;
    bool continues; /* comes before `force` if both are given */
    bool live;
    const char *text_path; /* for what `live` prints; NULL for stdout */
    struct size_or_time last, rotate;
    uint64_t keep; /* bytes in all files, or 0 */
    uint64_t snapshot_after, snapshot_every;
};

/* Also gives the settings their defaults. */
struct cli_group output_settings_group(struct output_settings *settings);

/* What is wrong here is a usage error. */
bool output_settings_check(const struct output_settings *settings, struct error *error);

#endif

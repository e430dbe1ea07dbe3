/* Sorts files into the recordings that they are parts of. */
#ifndef ANALYZE_FLEET_SURVEY_H
#define ANALYZE_FLEET_SURVEY_H

#include "base/arena.h"
#include "base/vector.h"
#include "format/reader.h"

struct survey_file {
    const char *path;
    const char *problem; /* why it cannot be read, naming it; then the rest is zero */
    const char *host;
    uint8_t recording[16];
    uint64_t start_time;
    int64_t wall_offset;
};

struct survey_recording {
    const struct survey_file *first;
    const char *name; /* for messages */
    const char **paths;
    size_t path_count;
};

struct survey {
    VECTOR(struct survey_file) files;           /* as given; a directory's by name */
    VECTOR(struct survey_recording) recordings; /* by their start on the wall clock */
    struct arena arena;
};

/* Each path is a file or a directory of *.dtr files. Only one is open at a time. Free either way.
 */
bool survey_take(struct survey *survey, const char *const *paths, size_t path_count,
                 struct error *error);
void survey_free(struct survey *survey);

#endif

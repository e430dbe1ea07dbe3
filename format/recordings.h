/* Sorts files into the recordings that they are parts of. */
#ifndef FORMAT_RECORDINGS_H
#define FORMAT_RECORDINGS_H

#include "base/arena.h"
#include "base/vector.h"
#include "format/reader.h"

struct capture_set_file {
    const char *path;
    const char *problem; /* why it cannot be read, naming it; then the rest is zero */
    const char *host;
    uint8_t recording[16];
    uint64_t start_time;
    int64_t wall_offset;
};

struct capture_recording {
    const struct capture_set_file *first;
    const char *name; /* for messages */
    const char **paths;
    size_t path_count;
};

struct capture_set {
    VECTOR(struct capture_set_file) files;       /* as given; a directory's by name */
    VECTOR(struct capture_recording) recordings; /* by their start on the wall clock */
    struct arena arena;
};

/* Each path is a file or a directory of *.dtr files. Close the set either way. */
bool capture_set_open(struct capture_set *set, const char *const *paths, size_t path_count,
                      struct error *error);
void capture_set_close(struct capture_set *set);

/* A partial result embeds a capture without events, which a reader would take for the whole file.
 */
extern const char partial_magic[8];
/* Whether the file begins as a partial does. */
bool partial_is_at(const char *path);

#endif

/*
 * The rows of count() and sum() as paths from a root: plain keys first, then user stacks, then
 * kernel stacks, each from its outermost frame.
 */
#ifndef ANALYZE_FORMATS_PATHS_H
#define ANALYZE_FORMATS_PATHS_H

#include "analyze/formats/results.h"

struct label_path {
    VECTOR(uint32_t) labels;
};

/* Appends a row's path, which is never empty. False when memory runs out. */
bool path_add_row(struct label_path *path, struct interner *labels,
                  const struct result_table *table, uint32_t row);

enum path_side {
    PATH_AFTER, /* the only side, unless two captures are compared */
    PATH_BEFORE,
};

struct path {
    const uint32_t *labels;
    const uint32_t *ranks; /* the place of each label in the order of names; all paths share it */
    uint32_t length;
    int64_t values[2]; /* by side */
};

/* Each distinct path once, sorted by name at each step. A path comes before those that extend it.
 */
struct paths {
    VECTOR(struct path) all;
    struct arena arena;
};

/* `before` may be NULL. False when memory runs out. Free the paths either way. */
bool paths_collect(struct paths *paths, const struct results *results,
                   const struct results *before);
void paths_free(struct paths *paths);

#endif

/*
 * The rows of count() and sum() as paths from a root: plain keys first, then user stacks, then
 * kernel stacks, each from its outermost frame.
 */
#ifndef ANALYZE_FORMATS_TREE_H
#define ANALYZE_FORMATS_TREE_H

#include "analyze/formats/results.h"
#include "base/map.h"

struct label_path {
    VECTOR(uint32_t) labels;
};

/* Appends a row's path, which is never empty. False when memory runs out. */
bool path_add_row(struct label_path *path, struct interner *labels,
                  const struct result_table *table, uint32_t row);

enum tree_side {
    TREE_AFTER, /* the only side, unless two captures are compared */
    TREE_BEFORE,
};

struct tree_node {
    uint32_t label, parent, depth;
    uint32_t first_child, child_count; /* in `order` */
    int64_t self[2], total[2];         /* by side */
    bool ends_row;
};

struct tree {
    const struct interner *labels;
    VECTOR(struct tree_node) nodes; /* the root is 0, and a parent comes before its children */
    uint32_t *order;                /* nodes by parent and then by name */
    struct map children;
    bool compares;
    size_t negative_count; /* of rows that are in `self`, and not in `total` */
};

/* `before` may be NULL. False when memory runs out. Free the tree either way. */
bool tree_build(struct tree *tree, const struct results *results, const struct results *before);
void tree_free(struct tree *tree);

#endif

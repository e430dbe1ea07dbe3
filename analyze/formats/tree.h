/* The paths of count() and sum() as a tree, of which only the widest part is built. */
#ifndef ANALYZE_FORMATS_TREE_H
#define ANALYZE_FORMATS_TREE_H

#include "analyze/formats/paths.h"

struct tree_node {
    uint32_t label, depth;
    uint32_t first_child, child_count; /* they follow each other, by name */
    uint32_t first_path, path_count;   /* those that lead through it or end in it */
    int64_t total[2];                  /* by side */
};

struct tree {
    const struct interner *labels;
    VECTOR(struct tree_node) nodes; /* the root is 0, and a parent comes before its children */
    double too_narrow; /* a node this wide or less is not to be drawn, and may lack its children */
    bool compares;
    size_t negative_count; /* of rows that are not in `total` */
};

/* In a comparison both sides count, so that what has vanished can still be seen. */
static inline double tree_width(const struct tree_node *node)
{
    return (double)node->total[PATH_AFTER] + (double)node->total[PATH_BEFORE];
}

/*
 * At most `most_nodes` come out wider than `too_narrow`. `before` may be NULL. False when memory
 * runs out. Free the tree either way.
 */
bool tree_build(struct tree *tree, const struct results *results, const struct results *before,
                size_t most_nodes);
void tree_free(struct tree *tree);

#endif

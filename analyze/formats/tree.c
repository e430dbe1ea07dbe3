/*
 * A node is a run of the sorted paths, and its children split the run by the next label. A heap
 * holds the greatest widths so far. Once it is full, a node that is no wider than the least of them
 * cannot be drawn, and nor can its children, which are therefore never made.
 */
#include "analyze/formats/tree.h"

#include "base/heap.h"

struct builder {
    struct tree *tree;
    struct paths paths;
    VECTOR(double) widths;
    size_t most_nodes;
};

static bool is_narrower(const double *a, const double *b)
{
    return *a < *b;
}

HEAP_DEFINE(widths, double, is_narrower)

static bool note_width(struct builder *builder, double width)
{
    size_t full = builder->most_nodes + 1;

    if (builder->widths.count < full) {
        if (!VECTOR_PUSH(&builder->widths, width))
            return false;
        if (builder->widths.count < full)
            return true;
        widths_build(builder->widths.items, full);
    } else if (width > builder->tree->too_narrow) {
        builder->widths.items[0] = width;
        widths_sift_down(builder->widths.items, full, 0);
    }
    builder->tree->too_narrow = builder->widths.items[0];
    return true;
}

static bool add_node(struct builder *builder, struct tree_node node)
{
    for (uint32_t i = 0; i < node.path_count; i++) {
        const struct path *path = &builder->paths.all.items[node.first_path + i];
        for (int side = PATH_AFTER; side <= PATH_BEFORE; side++)
            node.total[side] = result_add(node.total[side], MAX_OF(path->values[side], 0));
    }
    return builder->tree->nodes.count < UINT32_MAX && VECTOR_PUSH(&builder->tree->nodes, node) &&
           note_width(builder, tree_width(&node));
}

static bool add_children(struct builder *builder, size_t number)
{
    struct tree *tree = builder->tree;
    const struct tree_node parent = tree->nodes.items[number];
    const struct path *paths = builder->paths.all.items;
    uint32_t at = parent.first_path, end = at + parent.path_count;
    uint32_t first_child = (uint32_t)tree->nodes.count;

    if (at < end && paths[at].length == parent.depth)
        at++;
    while (at < end) {
        struct tree_node child = {paths[at].labels[parent.depth], parent.depth + 1,
                                  .first_path = at};
        while (at < end && paths[at].labels[parent.depth] == child.label)
            at++;
        child.path_count = at - child.first_path;
        if (!add_node(builder, child))
            return false;
    }
    tree->nodes.items[number].first_child = first_child;
    tree->nodes.items[number].child_count = (uint32_t)tree->nodes.count - first_child;
    return true;
}

bool tree_build(struct tree *tree, const struct results *results, const struct results *before,
                size_t most_nodes)
{
    struct builder builder = {.tree = tree, .most_nodes = most_nodes};
    uint32_t label = label_add(results->labels, LABEL_TEXT, "all", strlen("all"));

    *tree = (struct tree){.labels = results->labels, .compares = before != NULL};
    bool ok = label != INTERNER_NONE && paths_collect(&builder.paths, results, before) &&
              add_node(&builder,
                       (struct tree_node){label, .path_count = (uint32_t)builder.paths.all.count});
    for (size_t i = 0; ok && i < tree->nodes.count; i++)
        ok = tree_width(&tree->nodes.items[i]) <= tree->too_narrow || add_children(&builder, i);
    VECTOR_EACH(path, &builder.paths.all)
        tree->negative_count +=
            (size_t)(path->values[PATH_AFTER] < 0) + (path->values[PATH_BEFORE] < 0);
    paths_free(&builder.paths);
    VECTOR_FREE(&builder.widths);
    return ok;
}

void tree_free(struct tree *tree)
{
    VECTOR_FREE(&tree->nodes);
}

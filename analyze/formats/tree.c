#include "analyze/formats/tree.h"

static bool path_add_text(struct label_path *path, struct interner *labels, const char *text)
{
    uint32_t label = label_add(labels, LABEL_TEXT, text, strlen(text));

    return label != INTERNER_NONE && VECTOR_PUSH(&path->labels, label);
}

static int rank(const struct d_type *type)
{
    return type->kind == D_TYPE_STACK ? 2 : type->kind == D_TYPE_USER_STACK;
}

static bool path_add_key(struct label_path *path, struct interner *labels, struct result_key key)
{
    for (uint32_t i = 0; i < key.count; i++)
        if (label_text(labels, key.labels[i])[0] ? !VECTOR_PUSH(&path->labels, key.labels[i])
                                                 : !path_add_text(path, labels, "[empty]"))
            return false;
    return true;
}

bool path_add_row(struct label_path *path, struct interner *labels,
                  const struct result_table *table, uint32_t row)
{
    const struct d_aggregation *definition = table->definition;
    size_t start = path->labels.count;

    for (int wanted = 0; wanted <= 2; wanted++)
        for (uint32_t i = 0; i < definition->key_count; i++)
            if (rank(definition->key_types[i]) == wanted &&
                !path_add_key(path, labels, result_key(table, row, i)))
                return false;
    return path->labels.count > start || path_add_text(path, labels, "[empty]");
}

/* 0 when memory runs out. */
static uint32_t child_of(struct tree *tree, uint32_t parent, uint32_t label)
{
    struct map_entry *entry = map_insert(&tree->children, (uint64_t)parent << 32 | label);
    struct tree_node node = {label, parent, .depth = tree->nodes.items[parent].depth + 1};

    if (entry && entry->number == 0 && tree->nodes.count < UINT32_MAX &&
        VECTOR_PUSH(&tree->nodes, node))
        entry->number = tree->nodes.count - 1;
    return entry ? (uint32_t)entry->number : 0;
}

static bool add_path(struct tree *tree, const struct label_path *path, enum tree_side side,
                     int64_t value)
{
    uint32_t number = 0;

    VECTOR_EACH(label, &path->labels)
        if ((number = child_of(tree, number, *label)) == 0)
            return false;

    struct tree_node *node = &tree->nodes.items[number];
    node->self[side] = result_add(node->self[side], value);
    node->ends_row = true;
    return true;
}

static bool add_table(struct tree *tree, struct interner *labels, const struct result_table *table,
                      enum tree_side side, bool is_named)
{
    struct label_path path = {0};
    struct buffer name = {0};

    buffer_printf(&name, "@%s", table->definition->name);
    bool ok = !is_named || (path_add_text(&path, labels, buffer_text(&name)) && !name.failed);
    for (uint32_t row = 0; ok && row < result_row_count(table); row++) {
        path.labels.count = is_named;
        ok = !table->is_present.items[row] ||
             (path_add_row(&path, labels, table, row) &&
              add_path(tree, &path, side, result_scaled(table, result_values(table, row)[0])));
    }
    VECTOR_FREE(&path.labels);
    buffer_free(&name);
    return ok;
}

static bool is_drawn(const struct result_table *table, const struct results *before)
{
    return result_is_total(table->definition->function) &&
           (!before || results_counterpart(before, table));
}

static bool add_tables(struct tree *tree, const struct results *results,
                       const struct results *before)
{
    const struct result_table *end = results->tables + results->table_count;
    size_t count = 0;

    for (const struct result_table *table = results->tables; table < end; table++)
        count += is_drawn(table, before);
    for (const struct result_table *table = results->tables; table < end; table++) {
        if (!is_drawn(table, before))
            continue;
        if (!add_table(tree, results->labels, table, TREE_AFTER, count > 1) ||
            (before && !add_table(tree, results->labels, results_counterpart(before, table),
                                  TREE_BEFORE, count > 1)))
            return false;
    }
    return true;
}

static void add_totals(struct tree *tree)
{
    for (size_t i = tree->nodes.count; i-- > 1;) {
        struct tree_node *node = &tree->nodes.items[i], *parent = &tree->nodes.items[node->parent];
        for (int side = TREE_AFTER; side <= TREE_BEFORE; side++) {
            tree->negative_count += node->self[side] < 0;
            node->total[side] = result_add(node->total[side], MAX_OF(node->self[side], 0));
            parent->total[side] = result_add(parent->total[side], node->total[side]);
        }
    }
}

struct place {
    const char *name;
    uint32_t parent, node;
};

static int by_parent_and_name(const void *left, const void *right)
{
    const struct place *a = left, *b = right;

    if (a->parent != b->parent)
        return COMPARE(a->parent, b->parent);
    int order = strcmp(a->name, b->name);
    return order ? order : COMPARE(a->node, b->node);
}

static bool order_children(struct tree *tree)
{
    uint32_t count = (uint32_t)tree->nodes.count - 1;
    struct place *places = calloc((size_t)count + 1, sizeof *places);

    if (!places || !(tree->order = calloc((size_t)count + 1, sizeof *tree->order))) {
        free(places);
        return false;
    }
    for (uint32_t i = 0; i < count; i++) {
        const struct tree_node *node = &tree->nodes.items[i + 1];
        places[i] = (struct place){label_text(tree->labels, node->label), node->parent, i + 1};
    }
    qsort(places, count, sizeof *places, by_parent_and_name);
    for (uint32_t i = 0; i < count; i++) {
        struct tree_node *parent = &tree->nodes.items[places[i].parent];
        tree->order[i] = places[i].node;
        if (parent->child_count++ == 0)
            parent->first_child = i;
    }
    free(places);
    return true;
}

bool tree_build(struct tree *tree, const struct results *results, const struct results *before)
{
    struct tree_node root = {.label = label_add(results->labels, LABEL_TEXT, "all", strlen("all"))};

    *tree = (struct tree){.labels = results->labels, .compares = before != NULL};
    if (root.label == INTERNER_NONE || !VECTOR_PUSH(&tree->nodes, root) ||
        !add_tables(tree, results, before))
        return false;
    add_totals(tree);
    return order_children(tree);
}

void tree_free(struct tree *tree)
{
    VECTOR_FREE(&tree->nodes);
    free(tree->order);
    map_free(&tree->children);
}

#include "analyze/formats/paths.h"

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

static bool add_path(struct paths *paths, const struct label_path *labels, enum path_side side,
                     int64_t value)
{
    struct path path = {.length = (uint32_t)labels->labels.count};
    uint32_t *copy = arena_array(&paths->arena, path.length, sizeof *copy);

    if (!copy)
        return false;
    for (uint32_t i = 0; i < path.length; i++)
        copy[i] = labels->labels.items[i];
    path.labels = copy;
    path.values[side] = value;
    return VECTOR_PUSH(&paths->all, path);
}

static bool add_table(struct paths *paths, struct interner *labels,
                      const struct result_table *table, enum path_side side, bool is_named)
{
    struct label_path path = {0};
    struct buffer name = {0};

    buffer_printf(&name, "@%s", table->definition->name);
    bool ok = !is_named || (path_add_text(&path, labels, buffer_text(&name)) && !name.failed);
    for (uint32_t row = 0; ok && row < result_row_count(table); row++) {
        path.labels.count = is_named;
        ok = !table->is_present.items[row] ||
             (path_add_row(&path, labels, table, row) &&
              add_path(paths, &path, side, result_scaled(table, result_value(table, row)->number)));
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

static bool add_tables(struct paths *paths, const struct results *results,
                       const struct results *before)
{
    const struct result_table *end = results->tables + results->table_count;
    size_t count = 0;

    for (const struct result_table *table = results->tables; table < end; table++)
        count += is_drawn(table, before);
    for (const struct result_table *table = results->tables; table < end; table++) {
        if (!is_drawn(table, before))
            continue;
        if (!add_table(paths, results->labels, table, PATH_AFTER, count > 1) ||
            (before && !add_table(paths, results->labels, results_counterpart(before, table),
                                  PATH_BEFORE, count > 1)))
            return false;
    }
    return true;
}

struct named_label {
    const char *name;
    uint32_t label;
};

static int by_name(const void *left, const void *right)
{
    const struct named_label *a = left, *b = right;
    int order = strcmp(a->name, b->name);

    return order ? order : COMPARE(a->label, b->label);
}

static const uint32_t *rank_labels(const struct interner *labels, struct arena *arena)
{
    uint32_t count = (uint32_t)labels->entries.count;
    uint32_t *ranks = arena_array(arena, (size_t)count + 1, sizeof *ranks);
    struct named_label *sorted = ranks ? calloc((size_t)count + 1, sizeof *sorted) : NULL;

    if (!sorted)
        return NULL;
    for (uint32_t i = 0; i < count; i++)
        sorted[i] = (struct named_label){label_text(labels, i), i};
    qsort(sorted, count, sizeof *sorted, by_name);
    for (uint32_t i = 0; i < count; i++)
        ranks[sorted[i].label] = i;
    free(sorted);
    return ranks;
}

static int compare_paths(const void *left, const void *right)
{
    const struct path *a = left, *b = right;

    for (uint32_t i = 0; i < MIN_OF(a->length, b->length); i++)
        if (a->labels[i] != b->labels[i])
            return COMPARE(a->ranks[a->labels[i]], a->ranks[b->labels[i]]);
    return COMPARE(a->length, b->length);
}

static void join_equal_paths(struct paths *paths)
{
    struct path *all = paths->all.items;
    size_t count = 0;

    for (size_t i = 0; i < paths->all.count; i++) {
        if (count == 0 || compare_paths(&all[count - 1], &all[i]) != 0) {
            all[count++] = all[i];
            continue;
        }
        for (int side = PATH_AFTER; side <= PATH_BEFORE; side++)
            all[count - 1].values[side] =
                result_add(all[count - 1].values[side], all[i].values[side]);
    }
    paths->all.count = count;
}

bool paths_collect(struct paths *paths, const struct results *results, const struct results *before)
{
    *paths = (struct paths){0};
    if (!add_tables(paths, results, before))
        return false;

    const uint32_t *ranks = rank_labels(results->labels, &paths->arena);
    if (!ranks)
        return false;
    VECTOR_EACH(path, &paths->all)
        path->ranks = ranks;
    VECTOR_SORT(&paths->all, compare_paths);
    join_equal_paths(paths);
    return true;
}

void paths_free(struct paths *paths)
{
    VECTOR_FREE(&paths->all);
    arena_free(&paths->arena);
}

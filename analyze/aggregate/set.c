/* All aggregations of one program. */
#include "analyze/aggregate/table.h"

#include <stdlib.h>

static bool add_aggregations(struct aggregates *set, const struct d_program *program)
{
    set->items = calloc(MAX_OF(program->aggregation_count, 1), sizeof(*set->items));
    if (!set->items)
        return false;
    for (uint32_t i = 0; i < program->aggregation_count; i++) {
        if (!aggregation_init(&set->items[set->count++], program->aggregations[i], set->names))
            return false;
    }
    return true;
}

struct aggregates *aggregates_open(const struct d_program *program, struct names *names,
                                   struct error *error)
{
    struct aggregates *set = calloc(1, sizeof(*set));

    if (set) {
        set->names = names;
        if (add_aggregations(set, program))
            return set;
    }
    aggregates_close(set);
    error_begin_no_memory(error);
    return NULL;
}

void aggregates_close(struct aggregates *set)
{
    if (!set)
        return;
    for (uint32_t i = 0; i < set->count; i++)
        aggregation_free(&set->items[i]);
    free(set->items);
    free(set);
}

struct aggregation *aggregates_get(const struct aggregates *set, uint32_t index)
{
    return &set->items[index];
}

/* The source is about to be emptied, so its keys are translated where they stand. */
static bool translate_keys(struct aggregation *from, struct names_copier *copier, uint32_t row)
{
    uint64_t *keys = from->keys + (size_t)row * from->key_count;

    for (uint32_t i = 0; i < from->key_count; i++) {
        if (keys[i] == 0 || !aggregate_key_is_name(from->definition->key_types[i]))
            continue;
        keys[i] = names_copy_next(copier, keys[i]);
        if (keys[i] == NAMES_FAILED)
            return false;
    }
    return true;
}

static bool merge_rows(struct aggregation *into, struct aggregation *from)
{
    struct names_copier copier = {into->names, from->names, NULL};
    bool ok = true;

    for (uint32_t row = 0; ok && row < from->row_count && into->names != from->names; row++)
        ok = translate_keys(from, &copier, row);
    free(copier.frames);
    return ok && aggregation_merge_rows(into, from);
}

bool aggregates_merge(struct aggregates *into, struct aggregates *from, struct error *error)
{
    for (uint32_t i = 0; i < into->count; i++) {
        bool ok = merge_rows(&into->items[i], &from->items[i]);
        aggregation_keep_rows(&from->items[i], NULL);
        if (!ok)
            return error_no_memory(error);
    }
    return true;
}

static void mark_keys(const struct aggregation *aggregation)
{
    for (uint32_t i = 0; i < aggregation->key_count; i++) {
        if (!aggregate_key_is_name(aggregation->definition->key_types[i]))
            continue;
        for (uint32_t row = 0; row < aggregation->row_count; row++)
            names_mark(aggregation->names, aggregation_keys(aggregation, row)[i]);
    }
}

void aggregates_mark(const struct aggregates *set)
{
    for (uint32_t i = 0; i < set->count; i++)
        mark_keys(&set->items[i]);
}

size_t aggregates_size(const struct aggregates *set)
{
    enum {
        DISTRIBUTION_WORDS = 32, /* guesses at what a state points to */
        SKETCH_WORDS = 256,
        NAME_WORDS = 16, /* and at what a key does */
    };
    size_t words = 0;

    for (const struct aggregation *item = set->items; item < set->items + set->count; item++) {
        size_t row_words = item->state_words + 2;
        if (item->function->release)
            row_words += item->scale.count ? DISTRIBUTION_WORDS : SKETCH_WORDS;
        for (uint32_t i = 0; i < item->key_count; i++)
            row_words += aggregate_key_is_name(item->definition->key_types[i]) ? NAME_WORDS : 1;
        words += item->row_count * row_words;
    }
    return words * sizeof(uint64_t);
}

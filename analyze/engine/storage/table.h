/*
 * The elements of an associative array. A row is its value, a time, then the key's words. D deletes
 * an element by assigning it 0, so that value marks a free row.
 */
#ifndef ANALYZE_ENGINE_STORAGE_TABLE_H
#define ANALYZE_ENGINE_STORAGE_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cell {
    uint64_t value;
    uint64_t time; /* of the store */
};

struct table_row {
    struct cell cell;
    uint64_t key[];
};

/* Zeroed but for `key_words`, it is empty. */
struct table {
    size_t key_words;
    uint64_t *words;
    size_t count, capacity;
    uint64_t seed;
};

/* These rows stay in place until the next insertion or removal. */
struct table_row *table_find(const struct table *table, const uint64_t *key);

/* The key must be absent, and the value not 0. False when memory runs out. */
bool table_insert(struct table *table, const uint64_t *key, struct cell cell);
void table_remove(struct table *table, struct table_row *row);

static inline size_t table_row_words(const struct table *table)
{
    return sizeof(struct table_row) / sizeof(uint64_t) + table->key_words;
}

/* `index` is below the capacity; the row may be free. */
static inline struct table_row *table_row_at(const struct table *table, size_t index)
{
    return (struct table_row *)(table->words + index * table_row_words(table));
}

void table_free(struct table *table);

#endif

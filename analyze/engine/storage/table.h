/*
 * The elements of an associative array, by open addressing. D deletes an element by assigning it
 * 0, so that value marks a free row.
 */
#ifndef ANALYZE_ENGINE_STORAGE_TABLE_H
#define ANALYZE_ENGINE_STORAGE_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/budget.h"

struct cell {
    uint64_t value;
    uint64_t time; /* of the store */
};

struct table_row {
    struct cell cell;
    uint64_t key[];
};

/* Zeroed, it is only good for table_free(). */
struct table {
    size_t key_words;
    uint64_t *words;
    size_t count, capacity;
    uint64_t seed;
    struct account *account;

    /* Where the last search ended. A clause tends to read and assign one element several times. */
    struct table_row *recent;
    size_t recent_index;
};

/* False when memory runs out. */
bool table_init(struct table *table, size_t key_words, struct account *account);
void table_free(struct table *table);

static inline size_t table_row_words(const struct table *table)
{
    return sizeof(struct table_row) / sizeof(uint64_t) + table->key_words;
}

/* `index` is below the capacity; the row may be free. */
static inline struct table_row *table_row_at(const struct table *table, size_t index)
{
    return (struct table_row *)(table->words + index * table_row_words(table));
}

static inline bool table_row_has_key(const struct table *table, const struct table_row *row,
                                     const uint64_t *key)
{
    uint64_t difference = row->key[0] ^ key[0];
    for (size_t i = 1; i < table->key_words; i++)
        difference |= row->key[i] ^ key[i];
    return difference == 0;
}

struct cell *table_search(struct table *table, const uint64_t *key);

/* The key's cell, whose value is 0 if it is absent. Change one that is not 0 in place. */
static inline struct cell *table_find(struct table *table, const uint64_t *key)
{
    if (table->recent->cell.value != 0 && table_row_has_key(table, table->recent, key))
        return &table->recent->cell;
    return table_search(table, key);
}

/* These act on the cell that was last found. Filling it gives false when memory runs out. */
bool table_fill_found(struct table *table, const uint64_t *key, uint64_t value, uint64_t time);
void table_remove_found(struct table *table);

#endif

#include "analyze/engine/storage/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

enum {
    FIRST_CAPACITY = 16
};

static size_t home_of(const struct table *table, const uint64_t *key)
{
    uint64_t hash = table->seed;
    for (size_t i = 0; i < table->key_words; i++)
        hash = hash_integer(hash ^ key[i]);
    return hash & (table->capacity - 1);
}

static bool has_key(const struct table *table, const struct table_row *row, const uint64_t *key)
{
    for (size_t i = 0; i < table->key_words; i++)
        if (row->key[i] != key[i])
            return false;
    return true;
}

/* The key's row, or the free one where it belongs. */
static struct table_row *probe(const struct table *table, const uint64_t *key)
{
    for (size_t at = home_of(table, key);; at = (at + 1) & (table->capacity - 1)) {
        struct table_row *row = table_row_at(table, at);
        if (row->cell.value == 0 || has_key(table, row, key))
            return row;
    }
}

struct table_row *table_find(const struct table *table, const uint64_t *key)
{
    if (table->count == 0)
        return NULL;
    struct table_row *row = probe(table, key);
    return row->cell.value != 0 ? row : NULL;
}

static bool grow(struct table *table)
{
    size_t row_size = table_row_words(table) * sizeof(uint64_t);
    struct table larger = *table;
    larger.capacity = table->capacity > 0 ? 2 * table->capacity : FIRST_CAPACITY;
    larger.words = calloc(larger.capacity, row_size);
    if (!larger.words)
        return false;
    /* Keys come from the capture, whose author must not be able to make them collide. */
    larger.seed = hash_integer(table->seed ^ (uintptr_t)larger.words);
    for (size_t i = 0; i < table->capacity; i++) {
        const struct table_row *row = table_row_at(table, i);
        if (row->cell.value != 0)
            memcpy(probe(&larger, row->key), row, row_size);
    }
    free(table->words);
    *table = larger;
    return true;
}

bool table_insert(struct table *table, const uint64_t *key, struct cell cell)
{
    if (4 * (table->count + 1) > 3 * table->capacity && !grow(table))
        return false;
    struct table_row *row = probe(table, key);
    row->cell = cell;
    memcpy(row->key, key, table->key_words * sizeof(*key));
    table->count++;
    return true;
}

/* Later rows of the run move back into the hole, so that no search stops short at it. */
void table_remove(struct table *table, struct table_row *row)
{
    size_t mask = table->capacity - 1;
    size_t row_words = table_row_words(table);
    size_t hole = (size_t)((uint64_t *)row - table->words) / row_words;
    for (size_t at = (hole + 1) & mask;; at = (at + 1) & mask) {
        const struct table_row *next = table_row_at(table, at);
        if (next->cell.value == 0)
            break;
        if (((at - home_of(table, next->key)) & mask) >= ((at - hole) & mask)) {
            memcpy(table_row_at(table, hole), next, row_words * sizeof(uint64_t));
            hole = at;
        }
    }
    table_row_at(table, hole)->cell.value = 0;
    table->count--;
}

void table_free(struct table *table)
{
    free(table->words);
    *table = (struct table){.key_words = table->key_words};
}

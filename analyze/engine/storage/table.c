#include "analyze/engine/storage/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

enum {
    FIRST_CAPACITY = 8,
    LEAST_SHRUNK_CAPACITY = 1 << 14, /* smaller tables fill and empty too often to be worth it */
};

static size_t home_of(const struct table *table, const uint64_t *key)
{
    uint64_t hash = table->seed;
    for (size_t i = 0; i < table->key_words; i++) {
        __uint128_t product = (__uint128_t)(hash ^ key[i]) * (table->seed | 1);
        hash = (uint64_t)(product >> 64) ^ (uint64_t)product;
    }
    return (hash * UINT64_C(0x9e3779b97f4a7c15) >> 32) & (table->capacity - 1);
}

struct cell *table_search(struct table *table, const uint64_t *key)
{
    for (size_t at = home_of(table, key);; at = (at + 1) & (table->capacity - 1)) {
        struct table_row *row = table_row_at(table, at);
        if (row->cell.value == 0 || table_row_has_key(table, row, key)) {
            table->recent = row;
            table->recent_index = at;
            return &row->cell;
        }
    }
}

static bool resize(struct table *table, size_t capacity)
{
    size_t row_size = table_row_words(table) * sizeof(uint64_t);
    struct table larger = {.key_words = table->key_words,
                           .count = table->count,
                           .capacity = capacity,
                           .account = table->account};
    if (!account_change(table->account, table->capacity * row_size, capacity * row_size))
        return false;
    larger.words = calloc(capacity, row_size);
    if (!larger.words) {
        account_change(table->account, capacity * row_size, table->capacity * row_size);
        return false;
    }
    /* Keys come from the capture, whose author must not be able to make them collide. */
    larger.seed = hash_integer(table->seed ^ (uintptr_t)larger.words);
    larger.recent = table_row_at(&larger, 0);
    for (size_t i = 0; i < table->capacity; i++) {
        const struct table_row *row = table_row_at(table, i);
        if (row->cell.value != 0)
            memcpy(table_search(&larger, row->key), row, row_size);
    }
    free(table->words);
    *table = larger;
    return true;
}

bool table_init(struct table *table, size_t key_words, struct account *account)
{
    *table = (struct table){.key_words = key_words, .account = account};
    return resize(table, FIRST_CAPACITY);
}

void table_free(struct table *table)
{
    free(table->words);
    *table = (struct table){0};
}

bool table_fill_found(struct table *table, const uint64_t *key, uint64_t value, uint64_t time)
{
    if (4 * (table->count + 1) > 3 * table->capacity) {
        if (!resize(table, 2 * table->capacity))
            return false;
        table_search(table, key);
    }
    struct table_row *row = table->recent;
    row->cell = (struct cell){value, time};
    row->key[0] = key[0];
    for (size_t i = 1; i < table->key_words; i++)
        row->key[i] = key[i];
    table->count++;
    return true;
}

/* Later rows of the run move back into the hole, so that no search stops short at it. */
void table_remove_found(struct table *table)
{
    size_t mask = table->capacity - 1;
    size_t hole = table->recent_index;
    for (size_t at = (hole + 1) & mask;; at = (at + 1) & mask) {
        const struct table_row *next = table_row_at(table, at);
        if (next->cell.value == 0)
            break;
        if (((at - home_of(table, next->key)) & mask) >= ((at - hole) & mask)) {
            memcpy(table_row_at(table, hole), next, table_row_words(table) * sizeof(uint64_t));
            hole = at;
        }
    }
    table_row_at(table, hole)->cell.value = 0;
    table->count--;
    /* If there is no memory for a smaller table, the larger one still serves. */
    if (table->capacity > LEAST_SHRUNK_CAPACITY && table->count < table->capacity / 16)
        resize(table, table->capacity / 4);
}

#include "analyze/aggregate/table.h"

#include <stdlib.h>

#include "base/hash.h"

enum {
    MAX_ROWS = 1 << 30,
    LOOKAHEAD = 64, /* keys that are hashed, and their slots prefetched, before any is probed */
};

static const struct aggregate_function *const functions[D_AGG_FUNCTION_COUNT] = {
    [D_AGG_COUNT] = &aggregate_count,
    [D_AGG_SUM] = &aggregate_sum,
    [D_AGG_AVG] = &aggregate_avg,
    [D_AGG_MIN] = &aggregate_min,
    [D_AGG_MAX] = &aggregate_max,
    [D_AGG_STDDEV] = &aggregate_stddev,
    [D_AGG_QUANTIZE] = &aggregate_quantize,
    [D_AGG_LQUANTIZE] = &aggregate_lquantize,
    [D_AGG_LLQUANTIZE] = &aggregate_llquantize,
    [D_AGG_PERCENTILE] = &aggregate_percentile,
};

static inline uint64_t mix(uint64_t hash, uint64_t key)
{
    unsigned __int128 product = (unsigned __int128)(hash ^ key) * 0x9e3779b97f4a7c15U;

    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint32_t finish_hash(uint64_t hash)
{
    return (uint32_t)(hash * 0xd1b54a32d192ed03U >> 32);
}

static inline uint32_t hash_keys(const struct aggregation *aggregation, const uint64_t *keys)
{
    uint64_t hash = aggregation->seed;

    for (uint32_t i = 0; i < aggregation->key_count; i++)
        hash = mix(hash, keys[i]);
    return finish_hash(hash);
}

static inline uint32_t slot_mask(const struct aggregation *aggregation)
{
    return 2 * aggregation->row_capacity - 1;
}

static void index_row(struct aggregation *aggregation, uint32_t row, uint32_t hash)
{
    uint32_t mask = slot_mask(aggregation), slot = hash & mask;

    while (aggregation->slots[slot].row)
        slot = (slot + 1) & mask;
    aggregation->slots[slot] = (struct aggregate_slot){hash, row + 1};
}

static void index_all_rows(struct aggregation *aggregation)
{
    memset(aggregation->slots, 0, sizeof(*aggregation->slots) * 2 * aggregation->row_capacity);
    for (uint32_t row = 0; row < aggregation->row_count; row++)
        index_row(aggregation, row, hash_keys(aggregation, aggregation_keys(aggregation, row)));
}

static bool resize_words(uint64_t **words, size_t count)
{
    uint64_t *resized = realloc(*words, MAX_OF(count, 1) * sizeof(*resized));

    if (resized)
        *words = resized;
    return resized != NULL;
}

static size_t row_size(const struct aggregation *aggregation)
{
    return (aggregation->key_count + aggregation->state_words) * sizeof(uint64_t) +
           2 * sizeof(struct aggregate_slot);
}

static bool grow(struct aggregation *aggregation)
{
    size_t capacity = MAX_OF((size_t)aggregation->row_capacity * 2, 1);
    size_t old_slot_count = (size_t)aggregation->row_capacity * 2;
    struct aggregate_slot *old_slots = aggregation->slots;

    if (capacity > MAX_ROWS ||
        !account_add(&aggregation->scale.account,
                     (capacity - aggregation->row_capacity) * row_size(aggregation)) ||
        !resize_words(&aggregation->keys, capacity * aggregation->key_count) ||
        !resize_words(&aggregation->states, capacity * aggregation->state_words))
        return false;

    struct aggregate_slot *slots = calloc(2 * capacity, sizeof(*slots));
    if (!slots)
        return false;
    aggregation->slots = slots;
    aggregation->row_capacity = (uint32_t)capacity;
    /* Going by the old slots fills the new ones nearly in order, and touches no key. */
    for (size_t i = 0; i < old_slot_count; i++) {
        if (old_slots[i].row)
            index_row(aggregation, old_slots[i].row - 1, old_slots[i].hash);
    }
    free(old_slots);
    return true;
}

bool aggregation_init(struct aggregation *aggregation, const struct d_aggregation *definition,
                      struct names *names)
{
    const struct aggregate_function *function = functions[definition->function];

    *aggregation = (struct aggregation){
        .definition = definition,
        .function = function,
        .names = names,
        .scale.account.budget = names_budget(names),
        .key_count = definition->key_count,
        .seed = hash_integer((uintptr_t)aggregation), /* varies, so no capture can aim to collide */
        .divisor = 1,
    };
    if (function->make_scale && !function->make_scale(&aggregation->scale, definition))
        return false;
    aggregation->state_words = function->words;
    return grow(aggregation);
}

void aggregation_free(struct aggregation *aggregation)
{
    for (uint32_t row = 0; row < aggregation->row_count && aggregation->function->release; row++)
        aggregation->function->release(&aggregation->scale, aggregation_state(aggregation, row));
    free(aggregation->scale.buckets);
    free(aggregation->keys);
    free(aggregation->states);
    free(aggregation->slots);
    account_close(&aggregation->scale.account);
}

static inline uint32_t probe(const struct aggregation *aggregation, const uint64_t *keys,
                             uint32_t hash)
{
    uint32_t mask = slot_mask(aggregation);

    for (uint32_t slot = hash & mask; aggregation->slots[slot].row; slot = (slot + 1) & mask) {
        if (aggregation->slots[slot].hash != hash)
            continue;
        uint32_t row = aggregation->slots[slot].row - 1;
        const uint64_t *stored = aggregation_keys(aggregation, row);
        uint64_t difference = 0;
        for (uint32_t i = 0; i < aggregation->key_count; i++)
            difference |= stored[i] ^ keys[i];
        if (LIKELY(!difference))
            return row;
    }
    return AGGREGATE_NO_ROW;
}

/* The caller fills in the new row's keys. */
static uint32_t append_row(struct aggregation *aggregation, uint32_t hash)
{
    if (aggregation->row_count == aggregation->row_capacity && !grow(aggregation))
        return AGGREGATE_NO_ROW;

    uint32_t row = aggregation->row_count++;
    memset(aggregation_state(aggregation, row), 0, aggregation->state_words * sizeof(uint64_t));
    index_row(aggregation, row, hash);
    return row;
}

uint32_t aggregation_lookup(const struct aggregation *aggregation, const uint64_t *keys)
{
    return probe(aggregation, keys, hash_keys(aggregation, keys));
}

uint32_t aggregation_find_row(struct aggregation *aggregation, const uint64_t *keys)
{
    uint32_t hash = hash_keys(aggregation, keys);
    uint32_t row = probe(aggregation, keys, hash);

    if (LIKELY(row != AGGREGATE_NO_ROW))
        return row;
    row = append_row(aggregation, hash);
    for (uint32_t i = 0; row != AGGREGATE_NO_ROW && i < aggregation->key_count; i++)
        aggregation->keys[(size_t)row * aggregation->key_count + i] = keys[i];
    return row;
}

/* As aggregation_find_row(), for the key that stands at `index` in the columns. */
static inline uint32_t find_row_in_columns(struct aggregation *aggregation,
                                           const uint64_t *const *columns, size_t index,
                                           uint32_t hash, uint32_t key_count)
{
    uint32_t mask = slot_mask(aggregation);

    for (uint32_t slot = hash & mask; aggregation->slots[slot].row; slot = (slot + 1) & mask) {
        if (aggregation->slots[slot].hash != hash)
            continue;
        uint32_t row = aggregation->slots[slot].row - 1;
        uint64_t difference = 0;
        for (uint32_t i = 0; i < key_count; i++)
            difference |= aggregation->keys[(size_t)row * key_count + i] ^ columns[i][index];
        if (LIKELY(!difference))
            return row;
    }

    uint32_t row = append_row(aggregation, hash);
    for (uint32_t i = 0; row != AGGREGATE_NO_ROW && i < key_count; i++)
        aggregation->keys[(size_t)row * key_count + i] = columns[i][index];
    return row;
}

/* Always inlined, so that a constant `key_count` unrolls the inner loops. */
static ALWAYS_INLINE bool find_rows(struct aggregation *aggregation, const uint64_t *const *columns,
                                    size_t count, uint32_t *rows, uint32_t key_count)
{
    for (size_t first = 0; first < count; first += LOOKAHEAD) {
        size_t end = MIN_OF(first + LOOKAHEAD, count);
        for (size_t i = first; i < end; i++) {
            uint64_t hash = aggregation->seed;
            for (uint32_t key = 0; key < key_count; key++)
                hash = mix(hash, columns[key][i]);
            rows[i] = finish_hash(hash);
            __builtin_prefetch(&aggregation->slots[rows[i] & slot_mask(aggregation)]);
        }
        for (size_t i = first; i < end; i++) {
            rows[i] = find_row_in_columns(aggregation, columns, i, rows[i], key_count);
            if (UNLIKELY(rows[i] == AGGREGATE_NO_ROW))
                return false;
        }
    }
    return true;
}

bool aggregation_find_rows(struct aggregation *aggregation, const uint64_t *const *columns,
                           size_t count, uint32_t *rows)
{
    if (aggregation->key_count == 1)
        return find_rows(aggregation, columns, count, rows, 1);
    if (aggregation->key_count == 2)
        return find_rows(aggregation, columns, count, rows, 2);
    return find_rows(aggregation, columns, count, rows, aggregation->key_count);
}

bool aggregation_add(struct aggregation *aggregation, const uint64_t *keys, int64_t value,
                     int64_t increment)
{
    uint32_t row = aggregation_find_row(aggregation, keys);

    return row != AGGREGATE_NO_ROW &&
           aggregation->function->add(&aggregation->scale, aggregation_state(aggregation, row),
                                      value, increment);
}

bool aggregation_add_many(struct aggregation *aggregation, const struct aggregate_updates *updates)
{
    return aggregation->function->add_many(&aggregation->scale, aggregation->states,
                                           aggregation->state_words, updates);
}

bool aggregation_merge_state(struct aggregation *aggregation, uint32_t row, const uint64_t *state)
{
    uint64_t *into = aggregation_state(aggregation, row);

    if (aggregation->function->merge)
        return aggregation->function->merge(&aggregation->scale, into, state);
    for (uint32_t i = 0; i < aggregation->state_words; i++)
        into[i] += state[i];
    return true;
}

/* A large table is in no cache, so the slots of many rows are asked for at once, then their rows.
 */
static ALWAYS_INLINE void prefetch_rows(const struct aggregation *into,
                                        const struct aggregation *from, uint32_t first,
                                        uint32_t count)
{
    const struct aggregate_slot *slots[LOOKAHEAD];

    for (uint32_t i = 0; i < count; i++) {
        slots[i] =
            &into->slots[hash_keys(into, aggregation_keys(from, first + i)) & slot_mask(into)];
        __builtin_prefetch(slots[i]);
    }
    for (uint32_t i = 0; i < count; i++) {
        uint32_t row = slots[i]->row - (slots[i]->row > 0);
        __builtin_prefetch(aggregation_keys(into, row));
        __builtin_prefetch(aggregation_state(into, row));
    }
}

bool aggregation_merge_rows(struct aggregation *into, const struct aggregation *from)
{
    for (uint32_t row = 0; row < from->row_count; row++) {
        if (row % LOOKAHEAD == 0)
            prefetch_rows(into, from, row, MIN_OF(from->row_count - row, LOOKAHEAD));

        uint32_t target = aggregation_find_row(into, aggregation_keys(from, row));
        if (target == AGGREGATE_NO_ROW ||
            !aggregation_merge_state(into, target, aggregation_state(from, row)))
            return false;
    }
    return true;
}

void aggregation_clear(struct aggregation *aggregation)
{
    aggregation->resets++;
    for (uint32_t row = 0; row < aggregation->row_count; row++) {
        if (aggregation->function->release)
            aggregation->function->release(&aggregation->scale,
                                           aggregation_state(aggregation, row));
        memset(aggregation_state(aggregation, row), 0, aggregation->state_words * sizeof(uint64_t));
    }
}

/* A table that was large once must neither keep its memory nor make every later trunc() dear. */
static void shrink(struct aggregation *aggregation, uint32_t likely_count)
{
    size_t capacity = aggregation->row_capacity;

    while (capacity / 4 > likely_count)
        capacity /= 2;
    if (capacity == aggregation->row_capacity)
        return;
    account_remove(&aggregation->scale.account,
                   (aggregation->row_capacity - capacity) * row_size(aggregation));
    aggregation->row_capacity = (uint32_t)capacity;
    /* Where a smaller block is refused, the larger one still serves. */
    resize_words(&aggregation->keys, capacity * aggregation->key_count);
    resize_words(&aggregation->states, capacity * aggregation->state_words);
    struct aggregate_slot *slots = realloc(aggregation->slots, 2 * capacity * sizeof(*slots));
    if (slots)
        aggregation->slots = slots;
}

void aggregation_keep_rows(struct aggregation *aggregation, const bool *kept)
{
    uint32_t old_count = aggregation->row_count, count = 0;

    for (uint32_t row = 0; row < old_count; row++) {
        if (kept && kept[row]) {
            memmove(aggregation->keys + (size_t)count * aggregation->key_count,
                    aggregation_keys(aggregation, row), aggregation->key_count * sizeof(uint64_t));
            memmove(aggregation_state(aggregation, count), aggregation_state(aggregation, row),
                    aggregation->state_words * sizeof(uint64_t));
            count++;
        } else if (aggregation->function->release) {
            aggregation->function->release(&aggregation->scale,
                                           aggregation_state(aggregation, row));
        }
    }
    aggregation->row_count = count;
    shrink(aggregation, old_count);
    index_all_rows(aggregation);
}

void aggregation_normalize(struct aggregation *aggregation, int64_t divisor)
{
    aggregation->divisor = divisor != 0 ? divisor : 1;
}

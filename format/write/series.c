#include "format/write/series.h"

#include <stdlib.h>

#include "format/write/column.h"

enum {
    WORTH_AN_ALPHABET = 128 /* the least capacity at which an alphabet pays */
};

static bool resize_values(struct series *series, uint32_t capacity)
{
    uint64_t *moved = realloc(series->values, capacity * sizeof *moved);
    series->values = moved ? moved : series->values;
    return moved != NULL;
}

static bool resize_spelling(struct series *series, uint32_t capacity)
{
    struct spelling *moved = realloc(series->spelling, sizeof *moved + capacity);
    series->spelling = moved ? moved : series->spelling;
    return moved != NULL;
}

bool series_grow(struct series *series, uint32_t capacity)
{
    return (!series->values || resize_values(series, capacity)) &&
           (!series->spelling || resize_spelling(series, capacity));
}

static bool widen(struct series *series, struct series_extent extent)
{
    if (!series->values && !resize_values(series, extent.capacity))
        return false;
    if (series->form == SERIES_SPELLED)
        alphabet_read(&series->spelling->alphabet, series->spelling->symbols, extent.count,
                      series->values);
    for (size_t i = 0; series->form == SERIES_CONSTANT && i < extent.count; i++)
        series->values[i] = series->first;
    series->form = SERIES_WIDE;
    return true;
}

static bool begin_to_vary(struct series *series, struct series_extent extent)
{
    if (extent.capacity < WORTH_AN_ALPHABET)
        return widen(series, extent);
    if (!series->spelling && !resize_spelling(series, extent.capacity))
        return false;
    alphabet_begin(&series->spelling->alphabet, series->first);
    memset(series->spelling->symbols, 0, extent.count);
    series->form = SERIES_SPELLED;
    return true;
}

/* Values come from a field of rows, or from ids. Inlining leaves each caller its own loops. */
struct value_source {
    bool has_rows;
    const uint64_t *const *rows;
    size_t field;
    const uint32_t *ids;
    size_t count;
};

static ALWAYS_INLINE uint64_t value_at(struct value_source source, size_t at)
{
    return source.has_rows ? source.rows[at][source.field] : source.ids[at];
}

static ALWAYS_INLINE bool all_equal(struct value_source source, uint64_t value)
{
    if (!source.has_rows)
        return source.ids[0] == value &&
               memcmp(source.ids, source.ids + 1, (source.count - 1) * sizeof *source.ids) == 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < source.count; i++)
        if (value_at(source, i) != value)
            return false;
    return true;
}

static ALWAYS_INLINE bool spell(struct value_source source, struct alphabet *alphabet,
                                uint8_t *symbols)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < source.count; i++)
        if (!alphabet_spell(alphabet, value_at(source, i), &symbols[i]))
            return false;
    return true;
}

static ALWAYS_INLINE bool add(struct series *series, struct series_extent extent,
                              struct value_source source)
{
    if (extent.count == 0)
        series->first = value_at(source, 0);
    if (series->form == SERIES_CONSTANT && all_equal(source, series->first))
        return true;
    if (series->form == SERIES_CONSTANT && !begin_to_vary(series, extent))
        return false;
    if (series->form == SERIES_SPELLED &&
        spell(source, &series->spelling->alphabet, series->spelling->symbols + extent.count))
        return true;
    if (series->form == SERIES_SPELLED && !widen(series, extent))
        return false;
    uint64_t *values = series->values + extent.count;
#pragma GCC unroll 4
    for (size_t i = 0; i < source.count; i++)
        values[i] = value_at(source, i);
    return true;
}

bool series_add_field(struct series *series, struct series_extent extent,
                      const uint64_t *const *rows, size_t field, size_t count)
{
    return add(
        series, extent,
        (struct value_source){.has_rows = true, .rows = rows, .field = field, .count = count});
}

bool series_add_ids(struct series *series, struct series_extent extent, const uint32_t *ids,
                    size_t count)
{
    return add(series, extent, (struct value_source){.ids = ids, .count = count});
}

bool series_has_zero(const struct series *series, size_t count)
{
    if (series->form == SERIES_CONSTANT)
        return series->first == 0;
    bool is_wide = series->form == SERIES_WIDE;
    const uint64_t *values = is_wide ? series->values : series->spelling->alphabet.values;
    for (size_t i = is_wide ? count : series->spelling->alphabet.count; i-- > 0;)
        if (values[i] == 0)
            return true;
    return false;
}

uint64_t series_put(struct series *series, size_t count, struct packer *packer)
{
    if (series->form == SERIES_WIDE)
        return column_put(packer, series->values, count);
    if (series->form == SERIES_CONSTANT) {
        column_put_constant(packer, series->first);
        return series->first;
    }
    const struct spelling *spelling = series->spelling;
    column_put_spelled(packer, &spelling->alphabet, spelling->symbols, count, &series->habit);
    return alphabet_greatest(&spelling->alphabet);
}

void series_empty(struct series *series)
{
    if (series->form != SERIES_WIDE) {
        free(series->values);
        series->values = NULL;
    }
    if (series->form == SERIES_CONSTANT) {
        free(series->spelling);
        series->spelling = NULL;
    }
    series->form = SERIES_CONSTANT;
}

void series_free(struct series *series)
{
    free(series->values);
    free(series->spelling);
}

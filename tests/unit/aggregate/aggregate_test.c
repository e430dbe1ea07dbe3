#include "analyze/aggregate/table.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "tests/support/unit.h"

static const struct d_type string_type = {.kind = D_TYPE_STRING, .size = 256};
static const struct d_type *const one_string[] = {&string_type};

struct rig {
    struct d_aggregation definition;
    const struct d_aggregation *definitions[1];
    struct d_program program;
    struct names *names;
    struct aggregates *set;
    struct aggregation *aggregation;
    struct aggregate_snapshot snapshot;
};

static void rig_open(struct rig *rig, struct d_aggregation definition)
{
    struct error error;

    *rig = (struct rig){.definition = definition, .definitions = {&rig->definition}};
    rig->definition.key_types = one_string;
    rig->definition.key_count = 1;
    rig->program = (struct d_program){.aggregations = rig->definitions, .aggregation_count = 1};
    rig->names = names_open(&error);
    rig->set = aggregates_open(&rig->program, rig->names, &error);
    assert_non_null(rig->set);
    rig->aggregation = aggregates_get(rig->set, 0);
}

static void rig_close(struct rig *rig)
{
    aggregate_snapshot_free(&rig->snapshot);
    aggregates_close(rig->set);
    names_close(rig->names);
}

static void add(struct rig *rig, uint64_t key, int64_t value)
{
    char text[32];
    int size = snprintf(text, sizeof(text), "key %d", (int)key);
    uint64_t word = names_add_text(rig->names, text, (size_t)size);

    assert_true(aggregation_add(rig->aggregation, &word, value, 1));
}

static const struct aggregate_row *look(struct rig *rig)
{
    struct error error;

    aggregate_snapshot_free(&rig->snapshot);
    assert_true(aggregate_snapshot_take(&rig->snapshot, &rig->aggregation, 1, &rig->program.options,
                                        &error));
    return rig->snapshot.rows;
}

/* Of every size and both signs. */
static int64_t wild_value(uint64_t seed)
{
    return (int64_t)hash_integer(seed) >> (hash_integer(~seed) % 64);
}

static const struct d_aggregation every_function[] = {
    {.function = D_AGG_COUNT},
    {.function = D_AGG_SUM},
    {.function = D_AGG_AVG},
    {.function = D_AGG_MIN},
    {.function = D_AGG_MAX},
    {.function = D_AGG_STDDEV},
    {.function = D_AGG_QUANTIZE},
    {.function = D_AGG_LQUANTIZE, .linear = {-100, 103, 7}},
    {.function = D_AGG_LLQUANTIZE, .log_linear = {10, 0, 6, 20}},
    {.function = D_AGG_LLQUANTIZE, .log_linear = {10, 2, 30, 5}},
    {.function = D_AGG_PERCENTILE, .percentile = 90},
};

static void assert_same_rows(struct rig *left, struct rig *right)
{
    const struct aggregate_row *a = look(left), *b = look(right);

    assert_int_equal(left->snapshot.row_count, right->snapshot.row_count);
    for (size_t i = 0; i < left->snapshot.row_count; i++) {
        assert_string_equal(names_text(left->names, a[i].keys[0]).bytes,
                            names_text(right->names, b[i].keys[0]).bytes);
        assert_int_equal(aggregate_cell_value(a[i].cells), aggregate_cell_value(b[i].cells));
        for (uint32_t j = 0; j < aggregation_bucket_count(left->aggregation); j++)
            assert_int_equal(aggregate_cell_count(a[i].cells, j),
                             aggregate_cell_count(b[i].cells, j));
    }
}

UNIT(merging_parts_equals_the_whole)
{
    for (size_t i = 0; i < COUNT_OF(every_function); i++) {
        struct rig whole, parts[3];
        struct error error;
        rig_open(&whole, every_function[i]);
        for (size_t part = 0; part < COUNT_OF(parts); part++)
            rig_open(&parts[part], every_function[i]);
        for (uint64_t n = 0; n < 3000; n++) {
            add(&whole, hash_integer(n + 1) % 400, wild_value(n));
            add(&parts[n % 3], hash_integer(n + 1) % 400, wild_value(n));
        }
        assert_true(aggregates_merge(parts[1].set, parts[2].set, &error));
        assert_true(aggregates_merge(parts[0].set, parts[1].set, &error));
        assert_same_rows(&whole, &parts[0]);
        look(&parts[1]);
        assert_int_equal(parts[1].snapshot.row_count, 0);
        rig_close(&whole);
        for (size_t part = 0; part < COUNT_OF(parts); part++)
            rig_close(&parts[part]);
    }
}

static void assert_lands_in(struct rig *rig, int64_t value, uint32_t number)
{
    aggregation_clear(rig->aggregation);
    add(rig, 0, value);
    assert_int_equal(aggregate_cell_count(look(rig)->cells, number), 1);
}

UNIT(buckets_tile_all_numbers_and_take_their_own_bounds)
{
    for (size_t i = 0; i < COUNT_OF(every_function); i++) {
        struct rig rig;
        uint64_t next = (uint64_t)INT64_MIN;
        rig_open(&rig, every_function[i]);
        for (uint32_t number = 0; number < aggregation_bucket_count(rig.aggregation); number++) {
            struct aggregate_bucket bucket = aggregation_bucket(rig.aggregation, number);
            assert_int_equal(bucket.low, next);
            assert_lands_in(&rig, bucket.low, number);
            assert_lands_in(&rig, bucket.high, number);
            next = (uint64_t)bucket.high + 1;
        }
        assert_int_equal(next, INT64_MIN);
        rig_close(&rig);
    }
}

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

UNIT(percentiles_are_within_one_percent)
{
    enum {
        COUNT = 2000
    };
    int64_t values[COUNT];

    for (int tenths = 0; tenths <= 1000; tenths += tenths < 990 ? 30 : 1) {
        struct rig rig;
        rig_open(&rig,
                 (struct d_aggregation){.function = D_AGG_PERCENTILE, .percentile = tenths / 10.0});
        for (uint64_t i = 0; i < COUNT; i++)
            add(&rig, 0, values[i] = i == 0 ? INT64_MIN : wild_value(i * 1009 + (uint64_t)tenths));
        qsort(values, COUNT, sizeof(*values), compare_numbers);

        double exact = (double)values[MAX_OF(tenths * COUNT / 1000, 1) - 1];
        assert_true(fabs((double)aggregate_cell_value(look(&rig)->cells) - exact) <=
                    fabs(exact) / 100);
        rig_close(&rig);
    }
}

/* A row's first sample takes no shortcut, so the rows that are merged here are plainly right. */
static void add_by_merging(struct rig *rig, struct rig *single, uint64_t key, int64_t value)
{
    struct error error;

    add(single, key, value);
    assert_true(aggregates_merge(rig->set, single->set, &error));
}

/* Those around a power of two, of which a double holds only the lower ones exactly. */
static int64_t edge_value(uint64_t seed, uint64_t power)
{
    return (int64_t)((UINT64_C(1) << power) + hash_integer(seed) % 5 - 2);
}

UNIT(many_updates_at_once_equal_single_ones)
{
    enum {
        KEYS = 64,
        COUNT = 100
    };

    for (size_t i = 0; i < COUNT_OF(every_function); i++) {
        struct rig quick, plain, single;
        rig_open(&quick, every_function[i]);
        rig_open(&plain, every_function[i]);
        rig_open(&single, every_function[i]);
        for (uint32_t key = 0; key < KEYS; key++) {
            uint32_t rows[COUNT];
            int64_t values[COUNT];
            add(&quick, key, 0);
            add_by_merging(&plain, &single, key, 0);
            for (uint64_t n = 0, seed = (uint64_t)key * COUNT; n < COUNT; n++, seed++) {
                rows[n] = n % 9 ? key : key / 2;
                values[n] = n % 13 ? edge_value(seed, key) : wild_value(seed);
                add_by_merging(&plain, &single, rows[n], values[n]);
            }
            assert_true(aggregation_add_many(
                quick.aggregation, &(struct aggregate_updates){rows, values, .count = COUNT}));
        }
        assert_same_rows(&quick, &plain);
        rig_close(&quick);
        rig_close(&plain);
        rig_close(&single);
    }
}

UNIT(a_new_least_value_in_a_known_bucket_is_exact)
{
    struct rig rig;

    rig_open(&rig, (struct d_aggregation){.function = D_AGG_PERCENTILE, .percentile = 1});
    add(&rig, 0, 1001);
    add(&rig, 0, 1000);
    assert_int_equal(aggregate_cell_value(look(&rig)->cells), 1000);
    rig_close(&rig);
}

UNIT(many_updates_at_once_keep_their_increments)
{
    enum {
        COUNT = 1000, /* enough for the counts to become a plain array */
        BUCKET_OF_ZERO = 63
    };
    uint32_t rows[COUNT] = {0};
    int64_t values[COUNT] = {0}, increments[COUNT];
    struct rig rig;

    for (size_t i = 0; i < COUNT; i++)
        increments[i] = 3;
    rig_open(&rig, (struct d_aggregation){.function = D_AGG_QUANTIZE});
    add(&rig, 0, 0);
    assert_true(aggregation_add_many(rig.aggregation,
                                     &(struct aggregate_updates){rows, values, increments, COUNT}));
    assert_int_equal(aggregate_cell_count(look(&rig)->cells, BUCKET_OF_ZERO), 1 + 3 * COUNT);
    rig_close(&rig);
}

UNIT(means_and_deviations_survive_sums_past_64_bits)
{
    struct rig mean, deviation;

    rig_open(&mean, (struct d_aggregation){.function = D_AGG_AVG});
    rig_open(&deviation, (struct d_aggregation){.function = D_AGG_STDDEV});
    for (int64_t offset = -1000; offset <= 1000; offset += 2000) {
        add(&mean, 0, INT64_MAX - 5000 + offset);
        add(&deviation, 0, INT64_MAX - 5000 + offset);
    }
    assert_int_equal(aggregate_cell_value(look(&mean)->cells), INT64_MAX - 5000);
    assert_int_equal(aggregate_cell_value(look(&deviation)->cells), 1000);
    rig_close(&mean);
    rig_close(&deviation);
}

UNIT(rows_that_outlive_trunc_and_a_collection_are_found_again)
{
    struct rig rig;
    struct error error;

    rig_open(&rig, (struct d_aggregation){.function = D_AGG_SUM});
    for (int pass = 0; pass < 3; pass++) {
        for (uint64_t key = 0; key < (pass ? 10 : 5000); key++)
            add(&rig, 4999 - key, (int64_t)(4999 - key));
        assert_true(aggregation_truncate(rig.aggregation, 2, &error));
        aggregates_mark(rig.set);
        names_sweep(rig.names);
    }

    const struct aggregate_row *rows = look(&rig);
    assert_int_equal(rig.snapshot.row_count, 2);
    assert_string_equal(names_text(rig.names, rows[1].keys[0]).bytes, "key 4999");
    assert_int_equal(aggregate_cell_value(rows[1].cells), 3 * 4999);
    rig_close(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(merging_parts_equals_the_whole),
        cmocka_unit_test(buckets_tile_all_numbers_and_take_their_own_bounds),
        cmocka_unit_test(percentiles_are_within_one_percent),
        cmocka_unit_test(many_updates_at_once_equal_single_ones),
        cmocka_unit_test(a_new_least_value_in_a_known_bucket_is_exact),
        cmocka_unit_test(many_updates_at_once_keep_their_increments),
        cmocka_unit_test(means_and_deviations_survive_sums_past_64_bits),
        cmocka_unit_test(rows_that_outlive_trunc_and_a_collection_are_found_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

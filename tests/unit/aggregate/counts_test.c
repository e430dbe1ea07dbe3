#include "analyze/aggregate/counts.h"

#include <stdlib.h>

#include "base/hash.h"
#include "tests/support/unit.h"

static void assert_counts(const struct bucket_counts *counts, const uint64_t *expected,
                          uint32_t bucket_count)
{
    uint32_t next = COUNTS_END;
    for (uint32_t bucket = bucket_count; bucket-- > 0;) {
        next = expected[bucket] ? bucket : next;
        assert_int_equal(counts_get(counts, bucket), expected[bucket]);
        assert_int_equal(counts_next(counts, bucket), next);
    }
}

UNIT(counts_are_those_of_an_array_in_either_form)
{
    static const uint32_t scales[] = {3, 127, 1500};
    for (size_t i = 0; i < COUNT_OF(scales); i++) {
        struct bucket_counts counts = {0};
        struct account account = {0};
        uint64_t *expected = calloc(scales[i], sizeof *expected);
        for (uint64_t step = 1; step <= 400; step++) {
            uint32_t bucket = (uint32_t)(hash_integer(step) % scales[i]);
            uint64_t increment = hash_integer(~step) % 4 - 1;
            assert_true(counts_add(&counts, scales[i], bucket, increment, &account));
            expected[bucket] += increment;
            assert_counts(&counts, expected, scales[i]);
        }
        assert_int_equal(counts.used, COUNTS_DENSE);
        counts_free(&counts, &account);
        assert_int_equal(account.size, 0);
        free(expected);
    }
}

UNIT(both_ends_of_a_wide_scale_cost_little_however_busy)
{
    struct budget budget = {.limit = 64};
    struct account account = {&budget, 0};
    struct bucket_counts counts = {0};
    for (uint32_t i = 0; i < 100000; i++)
        assert_true(counts_add(&counts, 60000, i % 2 * 59999, 1, &account));
    assert_false(counts_add(&counts, 60000, 7, 1, &account));
    assert_true(budget.is_exceeded);
    assert_int_equal(counts_get(&counts, 59999), 50000);
    counts_free(&counts, &account);
    assert_int_equal(budget.used, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_are_those_of_an_array_in_either_form),
        cmocka_unit_test(both_ends_of_a_wide_scale_cost_little_however_busy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "analyze/engine/storage/table.h"
#include "base/hash.h"
#include "tests/support/unit.h"

enum {
    KEYS = 700
};

UNIT(a_table_agrees_with_an_array_through_insertions_and_removals)
{
    struct table table = {.key_words = 2};
    uint64_t model[KEYS] = {0};
    size_t count = 0;
    for (uint64_t step = 1; step < 200000; step++) {
        uint64_t index = hash_integer(step) % KEYS;
        const uint64_t key[] = {index % 7, index / 7};
        struct table_row *row = table_find(&table, key);
        assert_int_equal(row ? row->cell.value : 0, model[index]);
        if (row) {
            table_remove(&table, row);
            count--;
        } else {
            assert_true(table_insert(&table, key, (struct cell){step, 0}));
            count++;
        }
        model[index] = row ? 0 : step;
        assert_int_equal(table.count, count);
    }
    table_free(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_agrees_with_an_array_through_insertions_and_removals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "analyze/engine/storage/table.h"
#include "base/hash.h"
#include "tests/support/unit.h"

enum {
    KEYS = 700,
    KEY_WORDS = 2,
};

UNIT(a_table_agrees_with_an_array_through_insertions_and_removals)
{
    struct table table;
    struct account account = {0};
    assert_true(table_init(&table, KEY_WORDS, &account));
    uint64_t model[KEYS] = {0};
    size_t count = 0;
    uint64_t *key = test_calloc(KEY_WORDS, sizeof(*key));
    for (uint64_t step = 1; step < 200000; step++) {
        uint64_t index = hash_integer(step) % KEYS;
        key[0] = index % 7;
        key[1] = index / 7;
        assert_int_equal(table_find(&table, key)->value, model[index]);
        assert_int_equal(table_find(&table, key)->value, model[index]);
        if (model[index] != 0) {
            table_remove_found(&table);
            count--;
        } else {
            assert_true(table_fill_found(&table, key, step, 0));
            count++;
        }
        model[index] = model[index] != 0 ? 0 : step;
        assert_int_equal(table.count, count);
    }
    test_free(key);
    table_free(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_agrees_with_an_array_through_insertions_and_removals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

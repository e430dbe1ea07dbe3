#include "base/map.h"

#include "base/hash.h"
#include "tests/support/unit.h"

enum {
    KEYS = 500
};

static void check_against(const struct map *map, const uint64_t *values)
{
    size_t present = 0, visited = 0;
    for (uint64_t key = 0; key < KEYS; key++) {
        const struct map_entry *entry = map_find(map, key);
        assert_int_equal(entry ? entry->number : 0, values[key]);
        present += values[key] != 0;
    }
    for (struct map_entry *entry = map_next(map, NULL); entry; entry = map_next(map, entry))
        visited++;
    assert_int_equal(map->count, present);
    assert_int_equal(visited, present);
}

UNIT(behaves_like_an_array_under_inserts_and_removals)
{
    struct map map = {0};
    uint64_t values[KEYS] = {0};
    map_remove(&map, 1);
    check_against(&map, values);
    for (uint64_t step = 1; step <= 20000; step++) {
        uint64_t key = hash_integer(step) % KEYS;
        if (hash_integer(~step) % 3 == 0) {
            map_remove(&map, key);
            values[key] = 0;
        } else {
            struct map_entry *entry = map_insert(&map, key);
            assert_int_equal(entry->number, values[key]);
            entry->number = values[key] = step;
        }
        if (step % 100 == 0)
            check_against(&map, values);
    }
    map_free(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(behaves_like_an_array_under_inserts_and_removals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

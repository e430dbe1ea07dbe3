#include "format/read/ranges.h"

#include "base/hash.h"
#include "tests/support/unit.h"

enum {
    COUNT = 600
};

static uint32_t search_all(const struct range *all, uint32_t limit, uint64_t group, uint64_t point,
                           uint64_t time)
{
    uint32_t best = RANGE_NONE;
    for (uint32_t i = 0; i < limit; i++)
        if (all[i].group == group && all[i].start <= point && point < all[i].end &&
            all[i].since <= time && (best == RANGE_NONE || all[i].since >= all[best].since))
            best = i;
    return best;
}

UNIT(the_latest_range_is_found_however_they_overlap)
{
    struct range all[COUNT];
    struct ranges ranges = {0};
    for (uint32_t count = 1; count <= COUNT; count++) {
        uint64_t dice = hash_integer(count), start = dice % 100;
        struct range range = {(dice >> 8) % 3, start, start + (dice >> 16) % (count % 9 ? 4 : 100),
                              .since = (dice >> 32) % 50};
        all[count - 1] = range;
        assert_true(ranges_add(&ranges, range.group, range.start, range.end, range.since));
        if (dice >> 62)
            continue;
        ranges_settle(&ranges);
        for (uint64_t point = 0; point < 110; point++) {
            uint64_t group = point % 4, time = hash_integer(dice + point) % 60;
            uint32_t limit = point % 2 ? count : count / 2;
            assert_int_equal(ranges_find(&ranges, group, point, time, limit),
                             search_all(all, limit, group, point, time));
        }
    }
    VECTOR_FREE(&ranges.all);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_latest_range_is_found_however_they_overlap)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

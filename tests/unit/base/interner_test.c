#include "base/interner.h"

#include "tests/support/unit.h"

UNIT(numbers_follow_first_appearance)
{
    struct interner interner = {0};
    assert_int_equal(interner_find(&interner, "", 0), INTERNER_NONE);
    for (int pass = 0; pass < 2; pass++)
        for (uint32_t i = 0; i < 5000; i++)
            assert_int_equal(interner_add(&interner, &i, sizeof i), i);
    for (uint32_t i = 0; i < 6000; i++)
        assert_int_equal(interner_find(&interner, &i, sizeof i), i < 5000 ? i : INTERNER_NONE);
    interner_free(&interner);
}

UNIT(length_is_part_of_the_key)
{
    struct interner interner = {0};
    for (uint32_t size = 0; size < 4; size++)
        assert_int_equal(interner_add(&interner, "a\0\0", size), size);
    assert_string_equal(interner.entries.items[1].bytes, "a");
    interner_free(&interner);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_follow_first_appearance),
        cmocka_unit_test(length_is_part_of_the_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "base/vector.h"

#include "tests/support/unit.h"

static int compare_ints(const void *a, const void *b)
{
    return COMPARE(*(const int *)a, *(const int *)b);
}

UNIT(items_survive_growth_and_sort)
{
    VECTOR(int) numbers = {0};
    VECTOR_SORT(&numbers, compare_ints);
    for (int i = 0; i < 1000; i++)
        assert_true(VECTOR_PUSH(&numbers, i * 7 % 1000));
    VECTOR_SORT(&numbers, compare_ints);
    int expected = 0;
    VECTOR_EACH(number, &numbers)
        assert_int_equal(*number, expected++);
    assert_int_equal(expected, 1000);
    VECTOR_FREE(&numbers);
}

UNIT(an_overflowing_size_changes_nothing)
{
    VECTOR(int) numbers = {0};
    assert_true(VECTOR_RESERVE(&numbers, 20));
    assert_false(VECTOR_RESERVE(&numbers, SIZE_MAX / 2));
    assert_int_equal(numbers.capacity, 20);
    VECTOR_FREE(&numbers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_survive_growth_and_sort),
        cmocka_unit_test(an_overflowing_size_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "base/buffer.h"

#include "tests/support/unit.h"

UNIT(additions_join)
{
    struct buffer buffer = {0};
    assert_string_equal(buffer_text(&buffer), "");
    buffer_add_string(&buffer, "ab");
    buffer_add_char(&buffer, 'c');
    buffer_fill(&buffer, '-', 3);
    buffer_printf(&buffer, "%04d", 7);
    assert_string_equal(buffer_text(&buffer), "abc---0007");
    buffer_free(&buffer);
}

UNIT(there_is_room_for_the_nul_at_every_size)
{
    struct buffer buffer = {0};
    for (size_t size = 1; size < 300; size++) {
        buffer_add_char(&buffer, 'x');
        assert_true(buffer.capacity > size);
        assert_int_equal(strlen(buffer_text(&buffer)), size);
    }
    buffer_free(&buffer);
}

UNIT(failure_is_sticky_and_keeps_the_contents)
{
    struct buffer buffer = {0};
    buffer_add_string(&buffer, "kept");
    assert_null(buffer_reserve(&buffer, SIZE_MAX));
    buffer_add_string(&buffer, "!");
    assert_true(buffer.failed);
    assert_string_equal(buffer_text(&buffer), "kept");
    buffer_free(&buffer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(additions_join),
        cmocka_unit_test(there_is_room_for_the_nul_at_every_size),
        cmocka_unit_test(failure_is_sticky_and_keeps_the_contents),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

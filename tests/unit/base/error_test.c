#include "base/error.h"

#include <errno.h>
#include <string.h>

#include "tests/support/unit.h"

UNIT(causes_chain_from_the_outside_in)
{
    struct error error;
    assert_false(error_system(&error, ENOENT, "cannot open %s", "a.d"));
    assert_false(error_wrap(&error, "cannot compile"));
    assert_false(error_hint(&error, "one"));
    assert_false(error_hint(&error, "two"));
    assert_string_equal(error.message,
                        "cannot compile: cannot open a.d: No such file or directory");
    assert_string_equal(error.detail, "one\ntwo");
    assert_int_equal(error.system_code, ENOENT);
}

UNIT(a_new_error_may_quote_the_old_one)
{
    struct error error;
    error_begin_no_memory(&error);
    error_add_detail(&error, "stale");
    error_begin(&error, 0, "(%s)", error.message);
    assert_string_equal(error.message, "(out of memory)");
    assert_string_equal(error.detail, "");
    assert_int_equal(error.system_code, 0);
}

UNIT(long_text_is_cut)
{
    struct error error;
    error_begin(&error, 0, "%5000s", "");
    error_add_context(&error, "context");
    assert_int_equal(strlen(error.message), ERROR_TEXT_SIZE - 1);
    assert_memory_equal(error.message, "context: ", 9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(causes_chain_from_the_outside_in),
        cmocka_unit_test(a_new_error_may_quote_the_old_one),
        cmocka_unit_test(long_text_is_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

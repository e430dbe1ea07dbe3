#include "base/glob.h"

#include "base/macros.h"
#include "tests/support/unit.h"

UNIT(patterns_match_whole_fields)
{
    static const struct {
        const char *pattern, *text;
        bool matches;
    } cases[] = {
        {"", "read", true},
        {"read", "read", true},
        {"read", "readv", false},
        {"read", "", false},
        {"*", "", true},
        {"*read*", "pread64", true},
        {"?read", "read", false},
        {"[a-r]ead", "read", true},
        {"[!a-r]ead", "read", false},
        {"*", "a/b", true},
        {"a\\*", "ab", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(glob_matches(cases[i].pattern, cases[i].text), cases[i].matches);
}

UNIT(only_plain_names_are_literal)
{
    assert_true(glob_is_literal("on-cpu"));
    assert_false(glob_is_literal(""));
    assert_false(glob_is_literal("on-*"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_match_whole_fields),
        cmocka_unit_test(only_plain_names_are_literal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

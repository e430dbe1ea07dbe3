#include "base/units.h"

#include "base/macros.h"
#include "tests/support/unit.h"

#define REFUSED UINT64_MAX

struct parse_case {
    const char *text;
    uint64_t value;
};

static void check(bool (*parse)(const char *, uint64_t *), const struct parse_case *cases,
                  size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t value;
        if (!parse(cases[i].text, &value))
            value = REFUSED;
        if (value != cases[i].value)
            fail_msg("\"%s\" gave %ju", cases[i].text, (uintmax_t)value);
    }
}

UNIT(durations)
{
    static const struct parse_case cases[] = {
        {"90", 90 * NS_PER_SECOND},
        {"1.5m", 90 * NS_PER_SECOND},
        {"250MSEC", 250 * NS_PER_MS},
        {"0.000000001s", 1},
        {"1d", 86400 * NS_PER_SECOND},
        {"", REFUSED},
        {"-1s", REFUSED},
        {"1 s", REFUSED},
        {"1y", REFUSED},
        {"9223372037s", REFUSED},
        {"99999999999999999999", REFUSED},
    };
    check(units_parse_duration, cases, COUNT_OF(cases));
}

UNIT(periods)
{
    static const struct parse_case cases[] = {
        {"99", 10101010},  {"1000hz", NS_PER_MS}, {"10sec", 10 * NS_PER_SECOND},
        {"0", REFUSED},    {"0s", REFUSED},       {"2000000000hz", REFUSED},
        {"1.5s", REFUSED},
    };
    check(units_parse_period, cases, COUNT_OF(cases));
}

UNIT(sizes)
{
    static const struct parse_case cases[] = {
        {"4096", 4096},        {"7b", 7},      {"64k", 64 * KIB}, {"8MB", 8 * MIB},
        {"1GiB", 1024 * MIB},  {"k", REFUSED}, {"1ki", REFUSED},  {"1x", REFUSED},
        {"8388608t", REFUSED},
    };
    check(units_parse_size, cases, COUNT_OF(cases));
}

UNIT(texts)
{
    assert_string_equal(units_duration_text(0).text, "0 ns");
    assert_string_equal(units_duration_text(1250 * NS_PER_MS).text, "1.25 s");
    assert_string_equal(units_duration_text(7200 * NS_PER_SECOND).text, "7200 s");
    assert_string_equal(units_size_text(1023).text, "1023 B");
    assert_string_equal(units_size_text(3 * MIB + 512 * KIB).text, "3.5 MiB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations),
        cmocka_unit_test(periods),
        cmocka_unit_test(sizes),
        cmocka_unit_test(texts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "format/moment.h"

/* The capture runs for 100 s from 2024-02-29 23:59:30 in a zone two hours east of UTC. */
#define START (1000 * NS_PER_SECOND)
#define WALL_OFFSET ((int64_t)(1709243970 * NS_PER_SECOND - START))

static bool resolve(const char *text, bool seekable, int64_t *milliseconds)
{
    const struct capture_info info = {.utc_offset = 7200};
    const struct capture_status status = {
        .is_seekable = seekable, .start_time = START, .end_time = START + 100 * NS_PER_SECOND};
    struct moment moment;
    struct error error;
    uint64_t time;
    if (!moment_parse(text, &moment, &error) ||
        !moment_resolve(&moment, &info, &status, WALL_OFFSET, &time, &error))
        return false;
    *milliseconds = (int64_t)(time - START) / 1000000;
    return true;
}

static void every_form_finds_its_place(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t milliseconds;
    } rows[] = {
        {"0", 0},
        {"1.5m", 90000},
        {"+250ms", 250},
        {"-1s", 99000},
        {"-1h", -1000000},
        {"23:59:45.25", 15250},
        {"0:00", 30000},
        {"23:59", -30000},
        {"00:05", 330000},
        {"22:00Z", 30000},
        {"17:00:01-05:00", 31000},
        {"2024-03-01", 30000},
        {"2024-02-29 23:59:31", 1000},
        {"2024-03-01T03:30:00+0530", 30000},
        {"2024-02-29 22:00 UTC", 30000},
        {"@1709243972.5", 2500},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        int64_t milliseconds = 0;
        assert_true(resolve(rows[i].text, true, &milliseconds));
        assert_int_equal(milliseconds, rows[i].milliseconds);
    }
}

static void what_is_no_time_is_refused(void **state)
{
    (void)state;
    static const char *const texts[] = {"",           "noon",       "24:00", "1:2", "12:00 CET",
                                        "2023-02-29", "2024-13-01", "--1s",  "@",   "@99999999999"};
    int64_t milliseconds;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_false(resolve(texts[i], true, &milliseconds));
    assert_false(resolve("-1s", false, &milliseconds));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_finds_its_place),
        cmocka_unit_test(what_is_no_time_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "base/file.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/support/unit.h"

static bool read_through_pipe(const char *text, size_t limit, struct buffer *contents,
                              struct error *error)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_true(file_write_all(ends[1], text, strlen(text)));
    close(ends[1]);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
    bool ok = file_read(path, limit, contents, error);
    close(ends[0]);
    return ok;
}

UNIT(the_limit_is_inclusive)
{
    struct buffer contents = {0};
    struct error error;
    assert_true(read_through_pipe("12345", 5, &contents, &error));
    assert_string_equal(buffer_text(&contents), "12345");
    assert_false(read_through_pipe("123456", 5, &contents, &error));
    assert_non_null(strstr(error.message, "larger than the limit of 5 B"));
    buffer_free(&contents);
}

UNIT(failures_name_the_file_and_the_cause)
{
    struct buffer contents = {0};
    struct error error;
    assert_false(file_read("/no/such", 10, &contents, &error));
    assert_string_equal(error.message, "cannot open /no/such: No such file or directory");
    assert_false(file_read("/", 10, &contents, &error));
    assert_string_equal(error.message, "cannot read /: Is a directory");
    assert_int_equal(error.system_code, EISDIR);
    assert_false(file_read("/dev/zero", 1000000, &contents, &error));
    buffer_free(&contents);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_limit_is_inclusive),
        cmocka_unit_test(failures_name_the_file_and_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "record/stacks/exits.h"

#include <unistd.h>

#include "record/stacks/images.h"
#include "tests/support/unit.h"

enum {
    NO_SUCH_PID = 1 << 23
};

static void map(struct spaces *spaces, uint32_t pid, struct image *image)
{
    assert_true(spaces_map(spaces, pid, &(struct mapping){.end = 20, .backing = image}));
}

UNIT(a_process_is_dropped_once_it_is_gone_and_its_events_are_finished)
{
    struct image living = {0}, dead = {0};
    struct spaces spaces = {0};
    struct exits exits = {0};
    uint32_t self = (uint32_t)getpid();
    map(&spaces, self, &living);
    map(&spaces, NO_SUCH_PID, &dead);
    assert_true(exits_add(&exits, self) && exits_add(&exits, NO_SUCH_PID));
    exits_sweep(&exits, &spaces, 100, 200);
    spaces_each_backing(&spaces, image_mark);
    assert_true(dead.is_marked);

    living.is_marked = dead.is_marked = false;
    exits_sweep(&exits, &spaces, 200, 300);
    spaces_each_backing(&spaces, image_mark);
    assert_true(living.is_marked);
    assert_false(dead.is_marked);
    assert_null(spaces_find(&spaces, NO_SUCH_PID));
    exits_free(&exits);
    spaces_free(&spaces);
}

UNIT(after_lost_reports_only_the_pid_that_was_not_reused_is_dropped)
{
    struct image image = {0};
    struct spaces spaces = {0};
    struct exits exits = {0};
    map(&spaces, NO_SUCH_PID, &image);
    map(&spaces, NO_SUCH_PID + 1, &image);
    assert_true(exits_add_all(&exits, &spaces));
    exits_sweep(&exits, &spaces, 100, 200);
    exits_forget(&exits, NO_SUCH_PID + 1);
    exits_sweep(&exits, &spaces, 200, 300);
    assert_null(spaces_find(&spaces, NO_SUCH_PID));
    assert_non_null(spaces_find(&spaces, NO_SUCH_PID + 1));
    exits_free(&exits);
    spaces_free(&spaces);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_process_is_dropped_once_it_is_gone_and_its_events_are_finished),
        cmocka_unit_test(after_lost_reports_only_the_pid_that_was_not_reused_is_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

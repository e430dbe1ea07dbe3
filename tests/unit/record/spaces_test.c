#include "record/stacks/spaces.h"

#include <unistd.h>

#include "base/hash.h"
#include "tests/support/unit.h"

enum {
    NO_SUCH_PID = 1 << 23
};

static void map(struct spaces *spaces, uint32_t pid, struct mapping mapping)
{
    assert_true(spaces_map(spaces, pid, &mapping));
}

static const struct image *image_at(const struct spaces *spaces, uint32_t pid, uint64_t address)
{
    const struct mapping *mapping = space_mapping_at(spaces_find(spaces, pid), address);
    return mapping ? mapping->image : NULL;
}

UNIT(mappings_overlay_each_other_as_pages_do)
{
    enum {
        PAGES = 64
    };
    struct image images[3] = {0};
    struct mapping pages[PAGES] = {0};
    struct spaces spaces = {0};
    for (uint64_t step = 1; step <= 500; step++) {
        uint64_t dice = hash_integer(step), start = dice % PAGES;
        struct mapping mapping = {.start = start,
                                  .end = MIN_OF(start + 1 + (dice >> 8) % 12, (uint64_t)PAGES),
                                  .offset = start + (dice >> 16) % 2,
                                  .image = &images[(dice >> 24) % COUNT_OF(images)]};
        map(&spaces, 1, mapping);
        for (uint64_t page = start; page < mapping.end; page++)
            pages[page] = mapping;
        for (uint64_t page = 0; page < PAGES; page++) {
            const struct mapping *found = space_mapping_at(spaces_find(&spaces, 1), page);
            assert_ptr_equal(found ? found->image : NULL, pages[page].image);
            if (found)
                assert_int_equal(found->offset - found->start,
                                 pages[page].offset - pages[page].start);
        }
    }
    spaces_free(&spaces);
}

UNIT(a_child_starts_as_its_parent_and_goes_its_own_way)
{
    struct image shell = {0}, stale = {0}, plugin = {0};
    struct spaces spaces = {0};
    map(&spaces, 1, (struct mapping){.start = 10, .end = 20, .image = &shell});
    map(&spaces, 2, (struct mapping){.start = 30, .end = 40, .image = &stale});
    assert_true(spaces_fork(&spaces, 2, 1));
    assert_ptr_equal(image_at(&spaces, 2, 15), &shell);
    assert_null(image_at(&spaces, 2, 35));
    map(&spaces, 2, (struct mapping){.start = 10, .end = 20, .image = &plugin});
    assert_ptr_equal(image_at(&spaces, 1, 15), &shell);
    assert_ptr_equal(image_at(&spaces, 2, 15), &plugin);
    spaces_free(&spaces);
}

UNIT(a_process_is_dropped_once_it_is_gone_and_its_events_are_finished)
{
    struct image living = {0}, dead = {0};
    struct spaces spaces = {0};
    uint32_t self = (uint32_t)getpid();
    map(&spaces, self, (struct mapping){.start = 10, .end = 20, .image = &living});
    map(&spaces, NO_SUCH_PID, (struct mapping){.start = 10, .end = 20, .image = &dead});
    spaces_exit(&spaces, self);
    spaces_exit(&spaces, NO_SUCH_PID);
    spaces_sweep(&spaces, 100, 200);
    assert_true(dead.is_marked);

    living.is_marked = dead.is_marked = false;
    spaces_sweep(&spaces, 200, 300);
    assert_true(living.is_marked);
    assert_false(dead.is_marked);
    assert_null(spaces_find(&spaces, NO_SUCH_PID));
    spaces_free(&spaces);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mappings_overlay_each_other_as_pages_do),
        cmocka_unit_test(a_child_starts_as_its_parent_and_goes_its_own_way),
        cmocka_unit_test(a_process_is_dropped_once_it_is_gone_and_its_events_are_finished),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

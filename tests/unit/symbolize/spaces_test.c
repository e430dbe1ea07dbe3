#include "symbolize/spaces.h"

#include <string.h>

#include "base/hash.h"
#include "base/macros.h"
#include "tests/support/unit.h"

/* The linker sends malloc() here, so that a test can count the calls and make one fail. */
static volatile uint64_t allocations, failing_allocation;

void *__real_malloc(size_t size);
void *__wrap_malloc(size_t size);

void *__wrap_malloc(size_t size)
{
    return ++allocations == failing_allocation ? NULL : __real_malloc(size);
}

static void map(struct spaces *spaces, uint32_t pid, struct mapping mapping)
{
    assert_true(spaces_map(spaces, pid, &mapping));
}

static const void *backing_at(const struct spaces *spaces, uint32_t pid, uint64_t address)
{
    const struct mapping *mapping = space_mapping_at(spaces_find(spaces, pid), address);
    return mapping ? mapping->backing : NULL;
}

enum {
    PAGES = 200,
    PROCESSES = 4,
};

static void assert_pages(const struct space *space, const struct mapping pages[PAGES])
{
    for (uint64_t page = 0; page < PAGES; page++) {
        const struct mapping *found = space_mapping_at(space, page);
        assert_ptr_equal(found ? found->backing : NULL, pages[page].backing);
        bool is_next_mapped = page + 1 < PAGES && pages[page + 1].backing;
        assert_int_equal(space && space_overlaps(space, page, page + 2), found || is_next_mapped);
        if (found)
            assert_int_equal(found->offset - found->start, pages[page].offset - pages[page].start);
    }
}

UNIT(mappings_overlay_each_other_as_pages_do_through_forks_and_execs)
{
    char files[3];
    struct mapping pages[PROCESSES][PAGES] = {0};
    struct spaces spaces = {0};
    for (uint64_t step = 1; step <= 3000; step++) {
        uint64_t dice = hash_integer(step), start = dice % PAGES, action = (dice >> 32) % 200;
        uint32_t pid = (uint32_t)(dice >> 48) % PROCESSES, parent = (pid + 1) % PROCESSES;
        uint64_t size = 1 + (dice >> 8) % (action < 10 ? PAGES : 6);
        struct mapping mapping = {.start = start,
                                  .end = MIN_OF(start + size, (uint64_t)PAGES),
                                  .offset = start + (dice >> 16) % 2,
                                  .backing = &files[(dice >> 24) % COUNT_OF(files)]};
        if (action == 0) {
            spaces_exec(&spaces, pid);
            memset(pages[pid], 0, sizeof pages[pid]);
        } else if (action < 5) {
            assert_true(spaces_fork(&spaces, pid, parent));
            memcpy(pages[pid], pages[parent], sizeof pages[pid]);
        }
        map(&spaces, pid, mapping);
        for (uint64_t page = start; page < mapping.end; page++)
            pages[pid][page] = mapping;
        for (pid = 0; pid < PROCESSES; pid++)
            assert_pages(spaces_find(&spaces, pid), pages[pid]);
    }
    spaces_free(&spaces);
}

UNIT(a_child_starts_as_its_parent_and_goes_its_own_way)
{
    char shell, stale, plugin;
    struct spaces spaces = {0};
    map(&spaces, 1, (struct mapping){.start = 10, .end = 20, .backing = &shell});
    map(&spaces, 2, (struct mapping){.start = 30, .end = 40, .backing = &stale});
    assert_true(spaces_fork(&spaces, 2, 1));
    assert_ptr_equal(backing_at(&spaces, 2, 15), &shell);
    assert_null(backing_at(&spaces, 2, 35));
    map(&spaces, 2, (struct mapping){.start = 10, .end = 20, .backing = &plugin});
    assert_ptr_equal(backing_at(&spaces, 1, 15), &shell);
    assert_ptr_equal(backing_at(&spaces, 2, 15), &plugin);
    spaces_free(&spaces);
}

static void count_visit(void *backing)
{
    ++*(int *)backing;
}

UNIT(exec_lets_go_of_the_old_program)
{
    int visits = 0;
    struct spaces spaces = {0};
    map(&spaces, 1, (struct mapping){.start = 10, .end = 20, .backing = &visits});
    spaces_each_backing(&spaces, count_visit);
    spaces_exec(&spaces, 1);
    assert_null(backing_at(&spaces, 1, 15));
    spaces_each_backing(&spaces, count_visit);
    assert_int_equal(visits, 1);
    spaces_free(&spaces);
}

UNIT(what_children_share_is_visited_once)
{
    int visits = 0;
    struct spaces spaces = {0};
    map(&spaces, 1, (struct mapping){.start = 10, .end = 20, .backing = &visits});
    for (uint32_t child = 2; child < 100; child++)
        assert_true(spaces_fork(&spaces, child, 1));
    spaces_each_backing(&spaces, count_visit);
    spaces_each_backing(&spaces, count_visit);
    assert_int_equal(visits, 2);
    spaces_free(&spaces);
}

UNIT(a_mapping_that_is_reported_again_keeps_its_time)
{
    char code;
    struct spaces spaces = {0};
    map(&spaces, 1, (struct mapping){10, 20, 10, .since = 1, .backing = &code});
    map(&spaces, 1, (struct mapping){12, 14, 12, .since = 2, .backing = &code});
    assert_int_equal(space_mapping_at(spaces_find(&spaces, 1), 13)->since, 1);
    spaces_free(&spaces);
}

/* A change copies the paths that it follows, so its allocations measure the tree's depth. */
UNIT(a_change_costs_little_in_any_order_and_after_a_fork)
{
    enum {
        COUNT = 1 << 15,
        MOST_NODES = 15 * 12,
    };
    static const uint64_t strides[] = {1, COUNT - 1, 12345}; /* up, down and scattered */
    char file;
    for (size_t order = 0; order < COUNT_OF(strides); order++) {
        struct spaces spaces = {0};
        for (uint64_t i = 0; i < COUNT; i++) {
            uint64_t start = i * strides[order] % COUNT * 2, before = allocations;
            assert_true(spaces_fork(&spaces, 2, 1));
            map(&spaces, 1, (struct mapping){.start = start, .end = start + 1, .backing = &file});
            assert_in_range(allocations - before, 1, MOST_NODES);
            assert_non_null(backing_at(&spaces, 1, start));
            assert_null(backing_at(&spaces, 2, start));
        }
        spaces_free(&spaces);
    }
}

UNIT(a_space_is_unchanged_when_memory_runs_out)
{
    char old, new;
    struct mapping pages[PAGES];
    struct space space = {0};
    for (uint64_t page = 0; page < PAGES; page++) {
        pages[page] = (struct mapping){.start = page, .end = page + 1, .backing = &old};
        assert_true(space_map(&space, &pages[page]));
    }
    uint64_t failures = 0;
    for (;; failures++) {
        failing_allocation = allocations + failures + 1;
        if (space_map(&space, &(struct mapping){.start = 37, .end = 90, .backing = &new}))
            break;
        assert_pages(&space, pages);
    }
    failing_allocation = 0;
    assert_true(failures > 0);
    assert_ptr_equal(space_mapping_at(&space, 50)->backing, &new);
    space_free(&space);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mappings_overlay_each_other_as_pages_do_through_forks_and_execs),
        cmocka_unit_test(a_child_starts_as_its_parent_and_goes_its_own_way),
        cmocka_unit_test(exec_lets_go_of_the_old_program),
        cmocka_unit_test(what_children_share_is_visited_once),
        cmocka_unit_test(a_mapping_that_is_reported_again_keeps_its_time),
        cmocka_unit_test(a_change_costs_little_in_any_order_and_after_a_fork),
        cmocka_unit_test(a_space_is_unchanged_when_memory_runs_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "base/heap.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/macros.h"
#include "tests/support/unit.h"

enum {
    MOST_ITEMS = 70,
    FEW_TIMES = 8, /* so that many items have equal times */
};

struct item {
    uint64_t time;
    size_t stream;
};

static bool comes_first(const struct item *a, const struct item *b)
{
    return a->time != b->time ? a->time < b->time : a->stream < b->stream;
}

HEAP_DEFINE(heap, struct item, comes_first)

static int compare(const void *left, const void *right)
{
    return comes_first(right, left) - comes_first(left, right);
}

/* Fills a heap and a plain array with the same items. */
static void fill(struct item *items, struct item *plain, size_t count)
{
    for (size_t i = 0; i < count; i++)
        items[i] = plain[i] = (struct item){hash_integer(count * MOST_ITEMS + i) % FEW_TIMES, i};
    heap_build(items, count);
}

UNIT(items_are_popped_in_sorted_order)
{
    for (size_t size = 0; size <= MOST_ITEMS; size++) {
        struct item items[MOST_ITEMS], sorted[MOST_ITEMS];
        fill(items, sorted, size);
        qsort(sorted, size, sizeof *sorted, compare);
        size_t count = size;
        for (size_t i = 0; i < size; i++) {
            assert_int_equal(items[0].stream, sorted[i].stream);
            heap_pop(items, &count);
        }
        assert_int_equal(count, 0);
    }
}

UNIT(a_merge_always_finds_the_first_and_the_second)
{
    for (size_t count = 1; count <= MOST_ITEMS; count++) {
        struct item items[MOST_ITEMS], sorted[MOST_ITEMS];
        fill(items, sorted, count);
        for (uint64_t step = 0; step < 200; step++) {
            qsort(sorted, count, sizeof *sorted, compare);
            assert_int_equal(items[0].stream, sorted[0].stream);
            size_t second = heap_first_child(items, count, 0);
            assert_int_equal(second<count, count> 1);
            if (second < count)
                assert_int_equal(items[second].stream, sorted[1].stream);
            sorted[0].time = items[0].time += hash_integer(step + count) % FEW_TIMES;
            heap_sift_down(items, count, 0);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_are_popped_in_sorted_order),
        cmocka_unit_test(a_merge_always_finds_the_first_and_the_second),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

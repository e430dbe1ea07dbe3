#include "base/arena.h"

#include <stdalign.h>
#include <string.h>

#include "tests/support/unit.h"

UNIT(blocks_are_zeroed_aligned_and_apart)
{
    struct arena arena = {0};
    unsigned char *blocks[200];
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        size_t size = i * i * 7 + 1;
        blocks[i] = arena_alloc(&arena, size);
        assert_int_equal((uintptr_t)blocks[i] % alignof(max_align_t), 0);
        assert_int_equal(blocks[i][0] | blocks[i][size - 1], 0);
        memset(blocks[i], (int)i, size);
    }
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        assert_int_equal(blocks[i][0], i);
        assert_int_equal(blocks[i][i * i * 7], i);
    }
    arena_free(&arena);
    assert_int_equal(arena.size, 0);
}

UNIT(impossible_sizes_are_refused)
{
    struct arena arena = {0};
    assert_null(arena_alloc(&arena, SIZE_MAX));
    assert_null(arena_array(&arena, SIZE_MAX / 2 + 2, 2));
    assert_null(arena_copy(&arena, "", SIZE_MAX));
    assert_non_null(arena_alloc(&arena, 0));
    arena_free(&arena);
}

UNIT(copies_end_with_a_nul)
{
    struct arena arena = {0};
    assert_string_equal(arena_copy(&arena, "abcdef", 3), "abc");
    assert_string_equal(arena_string(&arena, "sixteen bytes..."), "sixteen bytes...");
    assert_string_equal(arena_printf(&arena, "%s-%d", "a", 7), "a-7");
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_are_zeroed_aligned_and_apart),
        cmocka_unit_test(impossible_sizes_are_refused),
        cmocka_unit_test(copies_end_with_a_nul),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

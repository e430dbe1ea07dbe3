#include "symbolize/jit_map.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/hash.h"
#include "tests/support/unit.h"

static const char *name_when(const struct jit_map *map, uint64_t address, uint64_t time)
{
    struct symbol symbol;
    return jit_map_find(map, address, time, &symbol) ? symbol.name : "nothing";
}

static const char *name_at(const struct jit_map *map, uint64_t address)
{
    return name_when(map, address, UINT64_MAX);
}

static void update(struct jit_map *map, int fd)
{
    jit_map_update(map, fd,
                   &(struct jit_growth){(uint64_t)lseek(fd, 0, SEEK_END), JIT_ANY_TIME, 0});
}

static void append(int fd, const char *text)
{
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
}

UNIT(lines_are_read_as_runtimes_write_them)
{
    static const char text[] = "1000 10 JS:*add /app/main.js:3:14\n"
                               "0x0000000000002000 0x20 void Shop.pay(int)\r\n"
                               "no numbers here\n"
                               "3000 10\n"
                               "fffffffffffffff0 100 wraps\n"
                               "4000 10 unfinished";
    struct jit_map map = {0};
    assert_int_equal(jit_map_add_lines(&map, text, strlen(text), JIT_ANY_TIME),
                     strlen(text) - strlen("4000 10 unfinished"));
    assert_string_equal(name_at(&map, 0x100f), "JS:*add /app/main.js:3:14");
    assert_string_equal(name_at(&map, 0x2000), "void Shop.pay(int)");
    assert_string_equal(name_at(&map, 0x1010), "nothing");
    assert_string_equal(name_at(&map, 0x3000), "nothing");
    assert_string_equal(name_at(&map, 0x4000), "nothing");
    assert_string_equal(name_at(&map, UINT64_MAX - 1), "nothing");
    jit_map_free(&map);
}

UNIT(the_latest_of_overlapping_lines_wins)
{
    enum {
        COUNT = 400,
        SPAN = 1 << 22
    };
    uint64_t starts[COUNT], sizes[COUNT];
    struct jit_map map = {0};
    for (uint64_t i = 0; i < COUNT; i++) {
        starts[i] = hash_integer(i + 1) % SPAN;
        sizes[i] = 1 + hash_integer(i + COUNT) % (UINT64_C(4) << i % 17);
        jit_map_add(&map, starts[i], sizes[i], (struct text_cursor){"f", &"f"[1]}, JIT_ANY_TIME);
    }
    for (uint64_t probe = 0; probe < 20000; probe++) {
        uint64_t near = probe % COUNT;
        uint64_t address = starts[near] + hash_integer(probe) % (sizes[near] + 2) - 1;
        size_t past = COUNT;
        while (past > 0 && address - starts[past - 1] >= sizes[past - 1])
            past--;
        const struct symbol *found = jit_map_latest(&map, address);
        assert_int_equal(found ? found->start : SPAN, past > 0 ? starts[past - 1] : SPAN);
    }
    jit_map_free(&map);
}

UNIT(a_file_is_followed_as_it_grows_and_when_it_is_rewritten)
{
    int fd = memfd_create("map", 0);
    struct jit_map map = {0};
    append(fd, "1000 10 one\n2000 10 t");
    update(&map, fd);
    assert_string_equal(name_at(&map, 0x2000), "nothing");
    append(fd, "wo\n");
    update(&map, fd);
    assert_string_equal(name_at(&map, 0x1000), "one");
    assert_string_equal(name_at(&map, 0x2000), "two");

    lseek(fd, 0, SEEK_SET);
    append(fd, "2000 10 a longer name than the whole file had\n");
    update(&map, fd);
    assert_string_equal(name_at(&map, 0x1000), "nothing");
    assert_string_equal(name_at(&map, 0x2000), "a longer name than the whole file had");
    jit_map_free(&map);
    close(fd);
}

UNIT(an_endless_line_costs_only_itself)
{
    int fd = memfd_create("map", 0);
    struct jit_map map = {0};
    dprintf(fd, "1000 10 one\n%65536s3000 10 inside\n2000 10 two\n", "");
    update(&map, fd);
    assert_string_equal(name_at(&map, 0x1000), "one");
    assert_string_equal(name_at(&map, 0x2000), "two");
    assert_string_equal(name_at(&map, 0x3000), "nothing");
    jit_map_free(&map);
    close(fd);
}

UNIT(a_reused_address_has_the_name_of_its_time_or_none)
{
    static const char text[] = "1000 10 one\n1008 10 two\n1008 10 three\n";
    int fd = memfd_create("map", 0);
    struct jit_map map = {0};
    append(fd, text);
    jit_map_update(&map, fd, &(struct jit_growth){strlen("1000 10 one\n"), {10, 20}, 15});
    jit_map_update(&map, fd, &(struct jit_growth){strlen(text), {30, 40}, 35});
    assert_string_equal(name_when(&map, 0x1008, 5), "one");
    assert_string_equal(name_when(&map, 0x1008, 30), "one");
    assert_string_equal(name_when(&map, 0x1008, 33), "");
    assert_string_equal(name_when(&map, 0x1010, 33), "two");
    assert_string_equal(name_when(&map, 0x1010, 37), "");
    assert_string_equal(name_when(&map, 0x1008, 40), "three");
    jit_map_settle(&map, 40);
    assert_int_equal(map.queued, 0);
    assert_string_equal(name_when(&map, 0x1008, 30), "");
    assert_string_equal(name_when(&map, 0x1008, 40), "three");
    jit_map_free(&map);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_are_read_as_runtimes_write_them),
        cmocka_unit_test(the_latest_of_overlapping_lines_wins),
        cmocka_unit_test(a_file_is_followed_as_it_grows_and_when_it_is_rewritten),
        cmocka_unit_test(an_endless_line_costs_only_itself),
        cmocka_unit_test(a_reused_address_has_the_name_of_its_time_or_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

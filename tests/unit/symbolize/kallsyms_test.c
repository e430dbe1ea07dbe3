#include "symbolize/kallsyms.h"

#include "tests/support/unit.h"

static struct kallsyms parse(const char *text)
{
    struct kallsyms symbols = {0};
    struct error error;
    assert_true(kallsyms_parse(&symbols, text, strlen(text), &error));
    return symbols;
}

static void expect(const struct kallsyms *symbols, uint64_t address, const char *wanted)
{
    const struct kernel_region *region = kallsyms_region_at(symbols, address);
    const struct symbol *symbol = symbol_table_find(&symbols->functions, address);
    struct buffer text = {0};
    buffer_printf(&text, "%s`%s", region ? region->module : "?", symbol ? symbol->name : "?");
    assert_string_equal(buffer_text(&text), wanted);
    buffer_free(&text);
}

UNIT(functions_belong_to_their_modules)
{
    struct kallsyms symbols = parse("0000000000000000 A fixed_percpu_data\n"
                                    "ffffffff81000000 T _stext\n"
                                    "ffffffff81000000 T startup_64\n"
                                    "ffffffff81000100 t __do_sys_getpid\n"
                                    "ffffffff810001f0 T __pfx_vfs_read\n"
                                    "ffffffff81000200 T vfs_read\n"
                                    "ffffffff81000300 T _etext\n"
                                    "ffffffff82000000 D jiffies\n"
                                    "ffffffffc0001100 t ext4_write\t[ext4]\n"
                                    "ffffffffc0001000 t ext4_read\t[ext4]\n"
                                    "ffffffffc0001200 d ext4_table\t[ext4]\n"
                                    "ffffffffc0009000 t bpf_prog_0123_filter\t[bpf]\n");
    expect(&symbols, 0xffffffff81000010, "vmlinux`startup_64");
    expect(&symbols, 0xffffffff810001ef, "vmlinux`__do_sys_getpid");
    expect(&symbols, 0xffffffff810001f8, "vmlinux`?");
    expect(&symbols, 0xffffffff810002ff, "vmlinux`vfs_read");
    expect(&symbols, 0xffffffff81000300, "?`?");
    expect(&symbols, 0xffffffff82000000, "?`?");
    expect(&symbols, 0xffffffffc0001000, "ext4`ext4_read");
    expect(&symbols, 0xffffffffc00011ff, "ext4`ext4_write");
    expect(&symbols, 0xffffffffc0001200, "?`?");
    expect(&symbols, 0xffffffffc0009010, "bpf`bpf_prog_0123_filter");
    expect(&symbols, 0xffffffffd0000000, "?`?");
    assert_int_equal(kallsyms_region_at(&symbols, 0xffffffffc0001100)->base, 0xffffffffc0001000);
    kallsyms_free(&symbols);
}

UNIT(hidden_addresses_name_nothing)
{
    struct kallsyms symbols = parse("0000000000000000 T _stext\n0000000000000000 T vfs_read\n");
    assert_int_equal(symbols.functions.symbols.count, 0);
    expect(&symbols, 0, "?`?");
    kallsyms_free(&symbols);
}

UNIT(a_variable_is_found_by_its_whole_name)
{
    char text[] = "ffffffff82000008 D jiffies_64\n"
                  "ffffffff82000000 D jiffies\n"
                  "0000000000000000 d ext4_table\t[ext4]\n";
    FILE *file = fmemopen(text, strlen(text), "r");
    uint64_t address;
    assert_true(kallsyms_find(file, "jiffies", &address));
    assert_int_equal(address, 0xffffffff82000000);
    assert_true(kallsyms_find(file, "ext4_table", &address));
    assert_int_equal(address, 0);
    rewind(file);
    assert_false(kallsyms_find(file, "ext4", &address));
    fclose(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_belong_to_their_modules),
        cmocka_unit_test(hidden_addresses_name_nothing),
        cmocka_unit_test(a_variable_is_found_by_its_whole_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

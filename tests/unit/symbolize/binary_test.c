/* The test's own executable is the specimen. */
#include "symbolize/binary.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
#include "tests/support/unit.h"

int specimen(int value);
int __specimen(int value) __attribute__((alias("specimen"))); // NOLINT: libraries do this
int chosen_late(int value) __attribute__((ifunc("choose")));

__attribute__((noinline)) int specimen(int value)
{
    return value * 3;
}

__attribute__((used, no_sanitize("address", "undefined"))) static int (*choose(void))(int)
{
    return specimen;
}

static int take_bias(struct dl_phdr_info *info, size_t size, void *bias)
{
    (void)size;
    *(uint64_t *)bias = info->dlpi_addr;
    return 1;
}

static uint64_t specimen_address(void)
{
    uint64_t bias = 0;
    dl_iterate_phdr(take_bias, &bias);
    return (uintptr_t)specimen - bias;
}

static int copy_self(void)
{
    struct buffer bytes = {0};
    struct error error;
    int fd = memfd_create("self", 0);
    assert_true(file_read("/proc/self/exe", 1024 * MIB, &bytes, &error));
    assert_true(file_write_all(fd, bytes.data, bytes.size));
    buffer_free(&bytes);
    return fd;
}

static struct binary *open_binary(int fd)
{
    struct error error;
    struct binary *binary = binary_open(elf_file_open(fd, &error));
    assert_non_null(binary);
    return binary;
}

UNIT(a_function_has_its_name_its_code_and_a_rule)
{
    struct binary *binary = open_binary(copy_self());
    const struct symbol *symbol = binary_function_at(binary, specimen_address() + 1);
    assert_non_null(symbol);
    assert_string_equal(symbol->name, "specimen");
    assert_non_null(binary_rule_at(binary, specimen_address()));

    uint64_t offset, address;
    char code[4];
    assert_true(elf_file_offset_of(binary_file(binary), symbol->start, &offset));
    assert_true(elf_file_address_of(binary_file(binary), offset, &address));
    assert_int_equal(address, specimen_address());
    assert_true(elf_file_read(binary_file(binary), offset, code, sizeof code));
    assert_memory_equal(code, (const void *)specimen, sizeof code);
    assert_int_equal(elf_file_build_id(binary_file(binary))->size, 20);
    binary_close(binary);
}

static bool take_kind(void *kind, const struct elf_symbol *symbol)
{
    *(enum elf_symbol_kind *)kind = symbol->kind;
    return strcmp(symbol->name, "chosen_late") != 0;
}

UNIT(an_indirect_function_is_marked)
{
    struct binary *binary = open_binary(copy_self());
    enum elf_symbol_kind kind;
    assert_false(binary_each_symbol(binary, take_kind, &kind));
    assert_int_equal(kind, ELF_SYMBOL_INDIRECT);
    binary_close(binary);
}

UNIT(a_file_that_shrinks_loses_only_what_was_not_yet_read)
{
    int fd = copy_self();
    struct binary *early = open_binary(dup(fd)), *late = open_binary(dup(fd));
    binary_load(early);
    assert_int_equal(ftruncate(fd, 100), 0);
    assert_string_equal(binary_function_at(early, specimen_address())->name, "specimen");
    assert_non_null(binary_rule_at(early, specimen_address()));
    assert_null(binary_function_at(late, specimen_address()));
    assert_null(binary_rule_at(late, specimen_address()));
    binary_close(early);
    binary_close(late);
    close(fd);
}

UNIT(other_files_are_refused)
{
    struct error error;
    assert_null(elf_file_open_memory("#!/bin/sh\n", 10, &error));
    assert_string_equal(error.message, "not an ELF file");
    assert_int_equal(root_open_file(OWN_ROOT, "/dev/null"), -1);
    assert_int_equal(root_open_file(OWN_ROOT, "/"), -1);
}

UNIT(a_path_cannot_leave_its_root)
{
    int root = root_open_directory(OWN_ROOT, "tests");
    int inside = root_open_file(root, "/../conftest.py");
    assert_true(inside >= 0);
    assert_int_equal(root_open_file(root, "../Makefile"), -1);
    close(inside);
    close(root);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_function_has_its_name_its_code_and_a_rule),
        cmocka_unit_test(an_indirect_function_is_marked),
        cmocka_unit_test(a_file_that_shrinks_loses_only_what_was_not_yet_read),
        cmocka_unit_test(other_files_are_refused),
        cmocka_unit_test(a_path_cannot_leave_its_root),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* This program is the file that is searched: it has functions of the shapes that Ruby's have. */
#include <fcntl.h>

#include "record/stacks/runtimes/ruby_hidden.h"
#include "symbolize/elf/symbols.h"
#include "tests/support/unit.h"

#ifdef __x86_64__
#define FUNCTION(name, code)                                                                   \
    ".type " name ", @function\n" name ": .cfi_startproc\n" code "\n.cfi_endproc\n.size " name \
    ", . - " name "\n"

/* clang-format off */
__asm__(".pushsection .bss\n"
        ".type toy_vm, @object\ntoy_vm: .zero 8\n.size toy_vm, 8\ntoy_other: .zero 8\n"
        ".popsection\n"
        ".pushsection .data\ntoy_constant: .quad 1\n.popsection\n"
        ".pushsection .text\n"
        FUNCTION("toy_at_exit", "mov toy_constant(%rip), %rax; mov toy_vm(%rip), %r12; ret")
        FUNCTION("toy_two_variables", "mov toy_other(%rip), %rax; mov toy_vm(%rip), %r12; ret")
        FUNCTION("toy_loop", "nop; nop; ret")
        FUNCTION("toy_eval", "call toy_at_exit; 1: jmp toy_loop; jmp 1b")
        FUNCTION("toy_eval_main", "jmp toy_loop")
        FUNCTION("toy_elsewhere", "jmp toy_at_exit")
        ".popsection\n");
/* clang-format on */
#endif

struct search {
    const char *name;
    struct code_range range;
};

static bool take_symbol(void *context, const struct elf_symbol *symbol)
{
    struct search *search = context;
    if (strcmp(symbol->name, search->name) == 0)
        search->range = (struct code_range){symbol->address, symbol->size};
    return true;
}

static struct code_range symbol(const struct elf_file *file, const char *name)
{
    struct search search = {.name = name};
    elf_each_symbol(file, take_symbol, &search);
    assert_true(search.range.size > 0);
    return search.range;
}

static struct elf_file *open_self(void)
{
#ifndef __x86_64__
    skip(); /* Ruby's frames are read only on x86-64 */
#endif
    struct error error;
    struct elf_file *file = elf_file_open(open("/proc/self/exe", O_RDONLY), &error);
    assert_non_null(file);
    return file;
}

UNIT(the_vm_is_the_only_variable_that_is_read)
{
    struct elf_file *file = open_self();
    assert_int_equal(ruby_find_vm(file, symbol(file, "toy_at_exit")), symbol(file, "toy_vm").start);
    assert_int_equal(ruby_find_vm(file, symbol(file, "toy_two_variables")), 0);
    assert_int_equal(ruby_find_vm(file, (struct code_range){0}), 0);
    elf_file_close(file);
}

UNIT(the_loop_is_where_both_functions_end)
{
    struct elf_file *file = open_self();
    struct code_range eval = symbol(file, "toy_eval"), wanted = symbol(file, "toy_loop");
    struct code_range found = ruby_find_loop(file, eval, symbol(file, "toy_eval_main"));
    assert_memory_equal(&found, &wanted, sizeof found);
    assert_int_equal(ruby_find_loop(file, eval, symbol(file, "toy_elsewhere")).size, 0);
    elf_file_close(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_vm_is_the_only_variable_that_is_read),
        cmocka_unit_test(the_loop_is_where_both_functions_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

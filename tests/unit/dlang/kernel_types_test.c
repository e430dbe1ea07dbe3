#include <bpf/btf.h>

#include "base/file.h"
#include "dlang/check/terms.h"
#include "tests/support/compiling.h"
#include "tests/support/unit.h"

static void load_running_kernel(struct compiling *compiling)
{
    if (!file_read("/sys/kernel/btf/vmlinux", 1 << 28, &compiling->btf, &compiling->error)) {
        print_message("%s\n", compiling->error.message);
        compiling_free(compiling);
        skip();
    }
}

static void compile(struct compiling *compiling, const char *text)
{
    if (!compiling_run(compiling, text, 0))
        fail_msg("%s: %s", text, compiling->error.message);
}

/* Leaves `compiling` with the types that a capture of the program would hold. */
static void prune(struct compiling *compiling, const char *text, const char *argument_type)
{
    struct buffer pruned = {0};
    compile(compiling, text);
    assert_true(d_program_export_types(compiling->program, (struct d_strings){&argument_type, 1},
                                       &pruned, &compiling->error));
    d_program_free(compiling->program);
    compiling->program = NULL;
    buffer_free(&compiling->btf);
    compiling->btf = pruned;
}

UNIT(an_ordinary_program_never_asks_for_them)
{
    struct compiling compiling = {0};
    compiling_add_kernel_types(&compiling.btf);
    prune(&compiling,
          "struct node { struct node *next; }; self x; self struct file *f;"
          "syscall:::entry { n = 2; m = (n) * (n) - (n); @[curthread, curpsinfo->pr_pid, args[0]] "
          "= sum(sizeof(n)); }",
          "bufinfo_t *");
    assert_int_equal(compiling.btf_requests, 0);
    assert_int_equal(compiling.btf.size, 0);
    compiling_free(&compiling);
}

UNIT(a_capture_keeps_what_the_program_and_the_arguments_reach)
{
    struct compiling compiling = {0};
    compiling_add_kernel_types(&compiling.btf);
    prune(&compiling, "BEGIN { curthread->pid; }", "struct file *");
    compile(
        &compiling,
        "BEGIN { (u32)curthread->parent->high + curthread->mood + ((struct file *)0)->position; }");
    assert_false(compiling_run(&compiling, "BEGIN { curthread->mm->total_vm; }", 0));
    assert_non_null(
        strstr(compiling.error.message, "the members of struct mm_struct are not known"));
    compiling_free(&compiling);
}

UNIT(types_cut_at_any_byte_are_refused)
{
    struct compiling compiling = {0};
    compiling_add_kernel_types(&compiling.btf);
    while (--compiling.btf.size > 0) {
        assert_false(compiling_run(&compiling, "BEGIN { curthread->pid; }", 0));
        assert_non_null(strstr(compiling.error.detail, "cannot read the kernel's types"));
    }
    compiling_free(&compiling);
}

static void expect_layout_of_libbpf(struct compiling *compiling, const struct btf *btf)
{
    compile(compiling, "BEGIN { print(*curthread); }");
    const struct d_type *ours = compiling->program->clauses[0].body->children[0]->children[0]->type;
    const struct btf_type *theirs =
        btf__type_by_id(btf, (uint32_t)btf__find_by_name_kind(btf, "task_struct", BTF_KIND_STRUCT));
    assert_int_equal(ours->size, theirs->size);
    assert_int_equal(ours->member_count, btf_vlen(theirs));
    for (uint32_t i = 0; i < ours->member_count; i++) {
        const struct d_member *member = &ours->members[i];
        assert_string_equal(member->name,
                            btf__name_by_offset(btf, btf_members(theirs)[i].name_off));
        assert_int_equal(8 * member->offset + member->bit_offset, btf_member_bit_offset(theirs, i));
        assert_int_equal(member->bit_width, btf_member_bitfield_size(theirs, i));
        assert_int_equal(member->type->size, btf__resolve_size(btf, btf_members(theirs)[i].type));
    }
}

UNIT(the_running_kernel_reads_as_libbpf_reads_it)
{
    struct compiling compiling = {0};
    load_running_kernel(&compiling);
    struct btf *whole = btf__new(compiling.btf.data, (uint32_t)compiling.btf.size);
    assert_non_null(whole);
    expect_layout_of_libbpf(&compiling, whole);
    prune(&compiling, "BEGIN { curthread->mm->total_vm; }", "struct sk_buff *");
    assert_in_range(compiling.btf.size, 1000, 100000);
    expect_layout_of_libbpf(&compiling, whole);
    struct btf *pruned = btf__new(compiling.btf.data, (uint32_t)compiling.btf.size);
    assert_non_null(pruned);
    btf__free(pruned);
    btf__free(whole);
    compiling_free(&compiling);
}

/* The compiler skips these checks at start-up. */
UNIT(the_standard_library_is_well_typed)
{
    struct compiling compiling = {0};
    load_running_kernel(&compiling);
    compile(&compiling, "BEGIN {}");
    struct d_compiler *compiler = compiling.program->compiler;
    compiler->error = &compiling.error;
    size_t count = 0, name_count = compiler->names.count;
    for (size_t i = 0; i < name_count; i++) {
        const struct d_name *name = compiler->names.items[i];
        count += name->meaning == D_MEANS_INLINE && d_check_inline(compiler, name->definition);
    }
    for (struct map_entry *entry = NULL; (entry = map_next(&compiler->translators, entry));) {
        for (const struct d_translator *translator = entry->pointer; translator;
             translator = translator->next)
            count += d_check_translator(compiler, translator, (struct d_location){0});
    }
    assert_string_equal(compiling.error.message, "");
    assert_true(count >= 9);
    compiling_free(&compiling);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_ordinary_program_never_asks_for_them),
        cmocka_unit_test(a_capture_keeps_what_the_program_and_the_arguments_reach),
        cmocka_unit_test(types_cut_at_any_byte_are_refused),
        cmocka_unit_test(the_running_kernel_reads_as_libbpf_reads_it),
        cmocka_unit_test(the_standard_library_is_well_typed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

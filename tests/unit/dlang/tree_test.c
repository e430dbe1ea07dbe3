#include "tests/support/compiling.h"
#include "tests/support/unit.h"

struct row {
    const char *program, *first_statement;
};

static void expect_trees(const struct row *rows, size_t count)
{
    struct compiling compiling = {0};
    compiling_add_kernel_types(&compiling.btf);
    for (const struct row *row = rows; row < rows + count; row++) {
        if (!compiling_run(&compiling, row->program, 0))
            fail_msg("%s: %s", row->program, compiling.error.message);
        struct buffer shown = {0};
        compiling_show(
            compiling.program->clauses[compiling.program->clause_count - 1].body->children[0],
            &shown);
        assert_string_equal(buffer_text(&shown), row->first_statement);
        assert_null(compiling_find_flaw(compiling.program));
        buffer_free(&shown);
    }
    compiling_free(&compiling);
}

UNIT(constants_are_folded_and_conversions_are_explicit)
{
    static const struct row rows[] = {
        {"BEGIN { 1 + 2 * 3 - (4 > 3); }", "6"},
        {"BEGIN { 5 * 1000000000; }", "5000000000"},
        {"BEGIN { (unsigned char)-1; }", "255"},
        {"BEGIN { 0xffffffff + 1; }", "0"},
        {"BEGIN { -7 % 3; }", "-1"},
        {"BEGIN { $1 + $target + EINTR; }", "53"},
        {"BEGIN { pid + arg0; }", "(+ (long pid) arg0)"},
        {"char c; BEGIN { -c; }", "(- (int c))"},
        {"char c; BEGIN { c += arg0; }", "(+= c arg0)"},
        {"int *p; BEGIN { p += 2; }", "(+= p 8)"},
        {"BEGIN { pid * 1000 / tid; }", "(pid_t (/ (* (long pid) 1000) (long tid)))"},
        {"BEGIN { execname == $$2; }", "(== execname \"word\")"},
    };
    expect_trees(rows, COUNT_OF(rows));
}

UNIT(statements_are_lowered)
{
    static const struct row rows[] = {
        {"BEGIN { pid ? exit(1) : 1; }", "(if pid (block (exit 1)) (block 1))"},
        {"BEGIN { if (pid) x = 1; }", "(if pid (block (= x 1)) block)"},
        {"BEGIN { ustack(5); }", "(trace (ustack 5))"},
        {"BEGIN { @a[execname] = lquantize(pid, 0, 9, 3, 2); }", "(@a execname (long pid) 2)"},
        {"BEGIN { printf(\"%s\", (char *)arg0); }", "(printf (stringof (char * arg0)))"},
    };
    expect_trees(rows, COUNT_OF(rows));
}

UNIT(members_become_offsets)
{
    static const struct row rows[] = {
        {"struct { int a; struct { char b; long c; } in; } s; BEGIN { s.in.c; }", "(member+16 s)"},
        {"struct { int a : 30, b : 3; } s; BEGIN { s.b; }", "(member+4.0:3 s)"},
        {"int a[3]; BEGIN { a[arg0]; }", "(element a arg0)"},
        {"BEGIN { curthread->mm->exe_file; }", "(load+8 (load+24 curthread))"},
        {"BEGIN { curthread->comm[3]; }", "(load+7 curthread)"},
        {"BEGIN { curthread->mood; }", "(load+40 curthread)"},
        {"BEGIN { curthread->high; }", "(load+44.3:9 curthread)"},
        {"BEGIN { &curthread->mm->exe_file; }", "(+ (struct file ** (load+24 curthread)) 8)"},
        {"BEGIN { @[curthread->comm] = count(); }", "(@ (stringof (load+4 curthread)))"},
        {"BEGIN { (u32)arg0; }", "(u32 arg0)"},
        {"BEGIN { sizeof(u32) + sizeof(struct task_struct); }", "52"},
        {"BEGIN { vmlinux`jiffies; }", "(load+0 <jiffies>)"},
        {"BEGIN { *(int *)&`mystery; }", "(load+0 (int * <mystery>))"},
    };
    expect_trees(rows, COUNT_OF(rows));
}

UNIT(standard_structs_become_facts)
{
    static const struct row rows[] = {
        {"io:::start { args[0]->b_flags & B_READ; }", "(& <args[0]->b_flags> 64)"},
        {"io:::start { this->d = args[1]; } io:::start { this->d->dev_name; }",
         "<args[1]->dev_name>"},
        {"inline int is_read[bufinfo_t *b] = b->b_flags; io:::start { is_read[args[0]]; }",
         "<args[0]->b_flags>"},
        {"sdt:::wake { args[1]; }", "<args[1]>"},
        {"sdt:::wake { args[0]->pid; }", "(load+0 (struct task_struct * arg0))"},
        {"syscall:::entry { args[0]; }", "(int arg0)"},
        {"BEGIN { fds[arg0].fi_pathname; }", "(<fi_pathname> (int arg0))"},
        {"BEGIN { curlwpsinfo->pr_state; }", "<curlwpsinfo->pr_state>"},
        {"BEGIN { curpsinfo->pr_psargs; }", "execargs"},
        {"BEGIN { (*curpsinfo).pr_ppid + curcpu->cpu_id; }", "(+ ppid cpu)"},
        {"BEGIN { xlate <lwpsinfo_t> (curthread).pr_lwpid; }", "(load+0 curthread)"},
    };
    expect_trees(rows, COUNT_OF(rows));
}

UNIT(a_program_may_replace_what_the_library_defines)
{
    static const struct row rows[] = {
        {"inline int AF_INET6 = 26; BEGIN { AF_INET6; }", "26"},
        {"typedef struct fileinfo { int x; } fileinfo_t; BEGIN { fds[0].fi_name; }",
         "(<fi_name> 0)"},
        {"typedef char size_t; BEGIN { alloca(300); }", "(alloca 300)"},
        {"struct task_struct { long own; }; BEGIN { curthread->own; }", "(load+0 curthread)"},
    };
    expect_trees(rows, COUNT_OF(rows));
}

UNIT(descriptions_fill_from_the_right_of_their_flag)
{
    const struct d_source sources[] = {
        {.flag = 'n', .name = "", .text = "entry, read:return, pid$target::f?:* {}"},
        {.flag = 'P', .name = "", .text = "syscall"},
        {.flag = 'm', .name = "", .text = "fbt:ext4"},
        {.flag = 'f', .name = "", .text = "open /pid/"},
        {.flag = 'i', .name = "", .text = "12 { exit(0) }"},
    };
    static const char *const texts[] = {"pid9::f?:*", "syscall:::", "fbt:ext4::", "::open:", "12"};
    struct error error;
    struct d_program *program = d_compile(
        &(struct d_request){.sources = sources, .source_count = COUNT_OF(sources), .target = 9},
        &error);
    assert_non_null(program);
    assert_int_equal(program->clause_count, COUNT_OF(texts));
    for (uint32_t i = 0; i < program->clause_count; i++) {
        const struct d_clause *clause = &program->clauses[i];
        assert_int_equal(clause->source, i);
        assert_string_equal(clause->descriptions[clause->description_count - 1].text, texts[i]);
    }
    assert_string_equal(program->clauses[0].descriptions[1].text, "::read:return");
    assert_int_equal(program->clauses[4].descriptions[0].id, 12);
    d_program_free(program);
}

UNIT(a_clause_knows_what_it_needs)
{
    struct compiling compiling = {0};
    assert_true(compiling_run(
        &compiling, "BEGIN /cwd != \"\"/ { @[ustack()] = count(); } END { raise(9); trace(1); }",
        0));
    const struct d_clause *clauses = compiling.program->clauses;
    assert_int_equal(clauses[0].needs, D_NEEDS_CWD | D_NEEDS_USER_STACK);
    assert_false(clauses[0].records_data);
    assert_int_equal(clauses[1].traits, D_ALTERS_SYSTEM | D_RECORDS_DATA);
    assert_int_equal(clauses[1].body->children[1]->action_number, 2);
    compiling_free(&compiling);
}

UNIT(a_captured_program_never_runs_the_preprocessor)
{
    struct compiling compiling = {0};
    assert_false(compiling_run(&compiling, "#!/bin/dtrace -Cs\n#define N 1\nBEGIN { N; }", 0));
    assert_non_null(strstr(compiling.error.message, "D_PRAGCTL_INVAL"));
    compiling_free(&compiling);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constants_are_folded_and_conversions_are_explicit),
        cmocka_unit_test(statements_are_lowered),
        cmocka_unit_test(members_become_offsets),
        cmocka_unit_test(standard_structs_become_facts),
        cmocka_unit_test(a_program_may_replace_what_the_library_defines),
        cmocka_unit_test(descriptions_fill_from_the_right_of_their_flag),
        cmocka_unit_test(a_clause_knows_what_it_needs),
        cmocka_unit_test(a_captured_program_never_runs_the_preprocessor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "dlang/compiler.h"
#include "tests/support/compiling.h"
#include "tests/support/unit.h"

struct nest {
    const char *start, *open, *core, *close, *end;
};

static const struct nest nests[] = {
    {"BEGIN { ", "(", "pid", ")", " }"},
    {"BEGIN { ", "!", "pid", "", " }"},
    {"BEGIN { ", "", "arg0", " + arg0", " }"},
    {"BEGIN { ", "", "pid", " || pid", " }"},
    {"BEGIN { ", "x = ", "1", "", " }"},
    {"BEGIN { trace(", "pid ? 1 : ", "2", "", ") }"},
    {"BEGIN { trace((", "", "pid", ", pid", ")) }"},
    {"BEGIN { ", "if (pid) {} else ", "{}", "", " }"},
    {"BEGIN { ", "{", "", "}", " }"},
    {"BEGIN { ", "tolower(", "execname", ")", " }"},
    {"BEGIN { ", "", "curthread", "->parent", " }"},
    {"int ", "(", "x", ")", "; BEGIN {}"},
};

static bool compile_nest(struct compiling *compiling, const struct nest *nest, unsigned depth)
{
    struct buffer text = {0};
    buffer_add_string(&text, nest->start);
    for (unsigned i = 0; i < depth; i++)
        buffer_add_string(&text, nest->open);
    buffer_add_string(&text, nest->core);
    for (unsigned i = 0; i < depth; i++)
        buffer_add_string(&text, nest->close);
    buffer_add_string(&text, nest->end);
    bool ok = compiling_run(compiling, text.data, text.size);
    buffer_free(&text);
    return ok;
}

UNIT(deep_nesting_is_refused_and_ordinary_nesting_is_not)
{
    struct compiling compiling = {0};
    compiling_add_kernel_types(&compiling.btf);
    for (size_t i = 0; i < COUNT_OF(nests); i++) {
        if (!compile_nest(&compiling, &nests[i], 450))
            fail_msg("row %zu: %s", i, compiling.error.message);
        assert_false(compile_nest(&compiling, &nests[i], 100000));
        assert_non_null(strstr(compiling.error.message, "more than 1000 levels"));
    }
    compiling_free(&compiling);
}

/* Repeats `line` with # as its number and % as that of the line before. */
static void expect_refused(const char *first, const char *line, const char *last, const char *tag)
{
    struct compiling compiling = {0};
    struct buffer text = {0};
    buffer_add_string(&text, first);
    for (int i = 1; i <= 40; i++) {
        for (const char *c = line; *c; c++) {
            if (*c == '#' || *c == '%')
                buffer_printf(&text, "%d", *c == '#' ? i : i - 1);
            else
                buffer_add_char(&text, *c);
        }
    }
    buffer_add_string(&text, last);
    assert_false(compiling_run(&compiling, text.data, text.size));
    assert_non_null(strstr(compiling.error.message, tag));
    buffer_free(&text);
    compiling_free(&compiling);
}

UNIT(definitions_cannot_multiply_without_end)
{
    expect_refused("inline long i0 = arg0;", "inline long i# = i% + i%;", "BEGIN { i40; }",
                   "D_EXPANSION");
    expect_refused("union u0 { char c; };", "union u# { union u% a, b; };",
                   "union u40 v; BEGIN { print(v); }", "D_PRINT_SIZE");
    expect_refused("struct s0 { char c; };", "struct s# { struct s% a, b; };", "", "D_DECL_ARRBIG");
}

UNIT(an_oversized_source_is_refused)
{
    struct compiling compiling = {0};
    struct buffer text = {0};
    buffer_fill(&text, ' ', D_MAX_SOURCE_SIZE + 1);
    assert_false(compiling_run(&compiling, text.data, text.size));
    assert_non_null(strstr(compiling.error.message, "larger than 16777216 bytes"));
    buffer_free(&text);
    compiling_free(&compiling);
}

static size_t memory_for_clauses(unsigned count)
{
    struct compiling compiling = {0};
    struct buffer text = {0};
    for (unsigned i = 0; i < count; i++)
        buffer_printf(
            &text,
            "syscall::read:entry /self->v%u/ { self->v%u = args[0]; @a%u[pid] = count(); }\n", i, i,
            i);
    assert_true(compiling_run(&compiling, text.data, text.size));
    assert_int_equal(compiling.program->variable_counts[D_THREAD], count);
    size_t size = compiling.program->compiler->arena.size;
    buffer_free(&text);
    compiling_free(&compiling);
    return size;
}

UNIT(memory_grows_in_step_with_the_clauses)
{
    assert_true(memory_for_clauses(5000) < 6 * memory_for_clauses(1000));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(deep_nesting_is_refused_and_ordinary_nesting_is_not),
        cmocka_unit_test(definitions_cannot_multiply_without_end),
        cmocka_unit_test(an_oversized_source_is_refused),
        cmocka_unit_test(memory_grows_in_step_with_the_clauses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Filters and marks as captures store them, and what they are proved to cover. */
#include "dlang/compile.h"
#include "dlang/slice/filter.h"
#include "tests/support/unit.h"

enum {
    ENTRY,
    RETURN,
    PROBE_COUNT
};

struct stored {
    struct slice_probe probes[PROBE_COUNT];
    struct buffer texts[PROBE_COUNT][2];
};

static struct d_program *compile(const char *text)
{
    struct error error;
    const struct d_source source = {.flag = 'n', .name = "", .text = text};
    struct d_program *program = d_compile(&(struct d_request){&source, .source_count = 1}, &error);
    if (!program)
        fail_msg("%s: %s", text, error.message);
    return program;
}

static void store(const char *text, struct stored *stored)
{
    struct error error;
    struct d_program *program = compile(text);
    struct slicer *slicer = slicer_open(program, &error);
    *stored = (struct stored){
        .probes = {{4, "syscall", "vmlinux", "read", "entry", .filter = "", .marks = ""},
                   {5, "syscall", "vmlinux", "read", "return", .filter = "", .marks = ""}}};
    for (int i = 0; i < PROBE_COUNT; i++) {
        struct slice slice;
        struct slice_filter filter;
        assert_true(slice_at(slicer, &stored->probes[i], &slice, &error));
        slice_filter(slicer, &(struct slice_limits){.cost = 100}, &filter);
        term_print(filter.keep, &stored->texts[i][0]);
        slice_print_marks(&filter, &stored->texts[i][1]);
        stored->probes[i].filter = buffer_text(&stored->texts[i][0]);
        stored->probes[i].marks = buffer_text(&stored->texts[i][1]);
    }
    slicer_close(slicer);
    d_program_free(program);
}

static void stored_free(struct stored *stored)
{
    for (int i = 0; i < 2 * PROBE_COUNT; i++)
        buffer_free(&stored->texts[i / 2][i % 2]);
}

static bool is_covered(const char *text, const struct slice_probe *probes)
{
    struct error error;
    struct d_program *program = compile(text);
    struct slicer *slicer = slicer_open(program, &error);
    bool covered[PROBE_COUNT];
    assert_true(slice_covers(slicer, probes, PROBE_COUNT, covered, &error));
    slicer_close(slicer);
    d_program_free(program);
    return covered[ENTRY] && covered[RETURN];
}

#define SET(test) "entry /" test "/ { self->t = timestamp; } "
#define USE "return /self->t/ { @ = sum(timestamp - self->t); self->t = 0; } "

UNIT(predicates_become_filters)
{
    static const char *const cases[][2] = {
        {"execname == \"cat\" && arg2 > 10", "execname == \"cat\" && arg2 > 10"},
        {"!(5 < arg0 || \"a\\\"\" == execname)", "arg0 <= 5 && execname != \"a\\042\""},
        {"(arg0 == 1 || arg0 == 2) && uid", "(arg0 == 1 || arg0 == 2) && uid != 0"},
        {"arg0 > 1UL && (char)arg1 < 0", "(uint64_t)arg0 > 1 && (int8_t)arg1 < 0"},
        {"arg0 / 3UL == pid + 1", "((int64_t)((uint64_t)arg0 / 3)) == (int32_t)(pid + 1)"},
        {"probefunc == \"read\" && arg0", "arg0 != 0"},
        {"probefunc == \"write\" && copyinstr(arg1) == \"\"", "0"},
        {"execname == \"sixteen-letters!\"", "0"},
        {"pid == 1 && timestamp > 5 && tid == 2", "pid == 1 && tid == 2"},
        {"pid == 1 || timestamp > 5", "1"},
        {"pid == 1 && copyinstr(arg1) == \"\" && tid == 2", "pid == 1"},
        {"1 / arg0 && pid == 1", "1"},
        {"total++ && pid == 1", "1"},
        {"self->t && !self->u && total", "self->t"},
        {"self->t > 5 || self->u == 2", "self->t || self->u"},
        {"self->t < 5", "1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer text = {0};
        struct stored stored;
        buffer_printf(&text, "self int t, u; int total; entry /%s/ {}", cases[i][0]);
        store(buffer_text(&text), &stored);
        assert_string_equal(stored.probes[ENTRY].filter, cases[i][1]);
        stored_free(&stored);
        buffer_free(&text);
    }
}

UNIT(a_mark_is_cleared_only_for_certain)
{
    static const char *const cases[][3] = {
        {USE, "self->t", "self->t = 0;"},
        {"return /self->t && arg0 > 0/ { self->t = 0; }", "self->t && arg0 > 0",
         "self->t = self->t && arg0 <= 0;"},
        {"return /self->t/ { if (errno) self->t = 0; }", "self->t",
         "self->t = self->t && errno == 0;"},
        {"return /self->t == 5/ { self->t = 0; }", "self->t", ""},
        {"return /self->t/ { trace(1 / arg0); self->t = 0; }", "self->t", ""},
        {"return /self->t/ { self->t = 0; trace(1 / arg0); }", "self->t", "self->t = 0;"},
        {"return /self->t/ { self->t--; }", "self->t", ""},
        {USE "ERROR { self->t = 1; }", "1", ""},
        {"#pragma D option cpu=1\n" USE, "cpu == 1 && self->t", "self->t = self->t && cpu != 1;"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer text = {0};
        struct stored stored;
        buffer_printf(&text, SET("pid == 7") "\n%s", cases[i][0]);
        store(buffer_text(&text), &stored);
        assert_string_equal(stored.probes[RETURN].filter, cases[i][1]);
        assert_string_equal(stored.probes[RETURN].marks, cases[i][2]);
        assert_true(is_covered(buffer_text(&text), stored.probes));
        if (i == 0)
            assert_string_equal(stored.probes[ENTRY].marks, "self->t = pid == 7 || self->t;");
        stored_free(&stored);
        buffer_free(&text);
    }
}

/* Whether a return that runs the statements, and then sets self->t to 0, clears its mark. */
static bool is_cleared_after(const char *others, const char *statements)
{
    struct buffer text = {0};
    struct stored stored;
    buffer_printf(&text,
                  "self uint64_t t; self string s; this string l; string g, names[int]; "
                  "this int x; int n[4][4], table[int64_t]; "
                  "struct kept { _stack k; string z; } v; "
                  "struct open { int64_t size; char text[]; }; self struct open o; "
                  "translator struct open <int n> { size = n; }; this int *p; "
                  "return /self->t/ { %s self->t = 0; } %s",
                  statements, others);
    store(buffer_text(&text), &stored);
    bool is_cleared = strstr(stored.probes[RETURN].marks, "self->t = 0;") != NULL;
    assert_true(is_covered(buffer_text(&text), stored.probes));
    stored_free(&stored);
    buffer_free(&text);
    return is_cleared;
}

UNIT(whatever_may_fault_keeps_a_mark)
{
    static const char *const faulting[] = {
        "printf(\"%s\", self->s);",
        "trace(names[pid]);",
        "trace(stringof(self->s));",
        "trace(arg0 ? self->s : \"\");",
        "setopt(self->s);",
        "tracemem(n, 4096);",
        "trace(stringof(self->o.text));",
        "trace((uintptr_t)(char *)g);",
        "print(xlate<struct open>(1));",
        "v.k = stack();",
        "@[v.k] = count();",
        "strjoin(self->s, (self->t = 0) ? \"a\" : \"b\");",
        "n[arg0][self->t = 0] = 1;",
        "table[1 / arg0] += (self->t = 0);",
        "*(int *)arg0 += (self->t = 0);",
    };
    static const char *const harmless[] = {
        "printf(\"%s %s %s %s\", \"a\", execname, probefunc, cwd);",
        "printf(\"%s %s %s %s\", g, this->l, v.z, fds[0].fi_name);",
        "trace(self->s != NULL ? self->s : \"\");",
        "if (names[pid] != NULL) trace(names[pid]);",
        "self->s = \"a\"; trace(self->s);",
        "@[self->s, stack(), ustack()] = count();",
    };
    for (size_t i = 0; i < COUNT_OF(faulting); i++)
        if (is_cleared_after(SET("pid == 7"), faulting[i]))
            fail_msg("%s may fault", faulting[i]);
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        if (!is_cleared_after(SET("pid == 7"), harmless[i]))
            fail_msg("%s cannot fault", harmless[i]);
}

#define BOTH "entry { self->s = copyinstr(arg0); self->t = timestamp; } "

UNIT(a_string_is_known_by_what_every_clause_does_to_it)
{
    static const struct {
        const char *others;
        bool may_be_null;
    } cases[] = {
        {BOTH, false},
        {"entry { self->t = timestamp; self->s = probefunc; }", false},
        {"entry { self->s = execname; if (1 / arg0) self->t = 1; }", false},
        {BOTH "entry /self->t > 5/ { self->t++; }", false},
        {BOTH "entry /self->s != NULL/ { self->t = 1; }", false},
        {BOTH "entry /arg1/ { self->s = NULL; self->t = 0; }", false},
        {BOTH "entry { g = basename(execname); this->l = \"a\"; }", false},
        {"entry { self->t = timestamp; self->s = copyinstr(arg0); }", true},
        {"entry { self->t = timestamp; if (arg0) self->s = \"a\"; }", true},
        {"entry { self->s = strstr(execname, \"a\"); self->t = 1; }", true},
        {BOTH "entry /self->t < 5/ { self->t++; }", true},
        {BOTH "entry /self->t || arg0/ { self->t = 1; }", true},
        {BOTH "entry { this->x = arg1; } entry /this->x/ { self->t = 1; }", true},
        {BOTH "entry /arg1/ { self->s = NULL; }", true},
        {BOTH "entry { self->s = NULL; trace(1 / arg0); self->t = 0; }", true},
        {BOTH "entry { self->t = 0; self->s = \"a\"; self->t = 1; self->s = NULL; }", true},
        {BOTH "entry { self->s = NULL; @[stack()] = count(); self->t = 0; }", true},
        {"entry { this->p = copyin(arg0, 4); if (*this->p) self->s = \"a\"; "
         "*this->p = 1; if (*this->p) self->t = 1; }",
         true},
        {BOTH "ERROR { self->s = NULL; }", true},
        {BOTH "tick-1s { g = names[1]; }", true},
        {BOTH "return { this->l = json(execname, \"a\"); }", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (is_cleared_after(cases[i].others,
                             "printf(\"%s %s %s\", self->s, g, this->l); self->s = NULL;") ==
            cases[i].may_be_null)
            fail_msg("%s", cases[i].others);
}

UNIT(values_too_deep_to_follow_are_not_taken_for_equal)
{
    struct buffer text = {0};
    buffer_add_string(&text, "entry { this->a = arg0; this->b = arg1; ");
    for (int i = 0; i < TERM_MAX_DEPTH + 5; i++)
        buffer_add_string(&text, "this->a *= 3; this->b *= 3; ");
    buffer_add_string(&text, "if (this->a) self->s = \"a\"; if (this->b) self->t = 1; }");
    assert_false(is_cleared_after(buffer_text(&text), "trace(self->s);"));
    buffer_free(&text);
}

UNIT(a_store_counts_however_deep_its_key_is)
{
    for (int depth = TERM_MAX_DEPTH - 8; depth <= TERM_MAX_DEPTH; depth++) {
        struct buffer text = {0};
        struct stored stored;
        buffer_add_string(&text, "int a[int64_t]; entry { this->k = arg0; ");
        for (int i = 0; i < depth; i++)
            buffer_add_string(&text, "this->k *= 3; ");
        buffer_add_string(&text, "a[0] = 0; a[this->k * 3] = 1; self->t = a[0]; } " USE);
        store(buffer_text(&text), &stored);
        assert_string_equal(stored.probes[ENTRY].marks, "self->t = 1;");
        stored_free(&stored);
        buffer_free(&text);
    }
}

UNIT(loads_around_a_write_are_not_taken_for_equal)
{
    static const char *const writes[] = {
        "*this->p = 1;",
        "this->p[0]++;",
        "copyinto(arg1, 4, this->p);",
        "bcopy(copyin(arg1, 4), this->p, 4);",
    };
    for (size_t i = 0; i < COUNT_OF(writes); i++) {
        struct buffer text = {0};
        struct stored stored;
        buffer_printf(&text,
                      "this int *p; entry { this->x = 1; this->p = copyin(arg0, 4); "
                      "if (*this->p) this->x = 0; %s if (*this->p) self->t = this->x; } " USE,
                      writes[i]);
        store(buffer_text(&text), &stored);
        assert_string_equal(stored.probes[ENTRY].marks, "self->t = 1;");
        stored_free(&stored);
        buffer_free(&text);
    }
}

UNIT(a_filter_covers_only_what_implies_it)
{
    static const struct {
        const char *recorded, *asked;
        bool is_covered;
    } cases[] = {
        {"entry /pid == 7/ {}", "entry /arg0 > 1 && 7 == pid/ {}", true},
        {"entry /pid == 7/ {}", "entry {}", false},
        {"entry /pid == 7/ {}", "entry /pid == 7 || arg0/ {}", false},
        {"entry /pid == 7/ {}", "entry /1 / arg0 && pid == 7/ {}", false},
        {"entry /pid == 7/ {} entry /uid == 0/ {}", "entry /!uid/ {}", true},
        {"entry /arg2 > 10/ {}", "entry /arg2 >= 11/ {}", true},
        {"entry /arg2 > 10/ {}", "entry /arg2 >= 10/ {}", false},
        {"entry /arg2 > 10/ {}", "entry /arg2 > 10UL/ {}", false},
        {"entry /arg2 > 10UL/ {}", "entry /arg2 > 10 || arg2 == -1/ {}", true},
        {"entry /arg2 != 0/ {}", "entry /arg2 < 0/ {}", true},
        {"entry /arg2 > 10/ {}", "entry /(int)arg2 > 10/ {}", false},
        {"entry /execname != \"a\"/ {}", "entry /execname == \"b\"/ {}", true},
        {"entry /execname != \"a\"/ {}", "entry /execname == \"a\"/ {}", false},
        {"entry /execname == \"a\"/ {}", "#pragma D option strsize=1\nentry /execname == \"a\"/ {}",
         false},
        {SET("pid == 7") USE,
         "entry /pid == 7 && arg0 == 3/ { self->size = arg2; } "
         "return /self->size/ { @ = sum(self->size); self->size = 0; }",
         true},
        {SET("pid == 7") USE, SET("pid == 7") "return /self->t/ {}", false},
        {SET("pid == 7") USE, SET("pid == 7") "return /self->t && errno/ { self->t = 0; }", false},
        {SET("pid == 7") "return /self->t/ {}", SET("pid == 7") USE, true},
        {SET("pid == 7") USE "entry {}", SET("pid == 8") USE, false},
        {SET("pid == 7") USE, SET("pid == 7") "return { self->t = 0; }", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct stored stored;
        store(cases[i].recorded, &stored);
        if (is_covered(cases[i].asked, stored.probes) != cases[i].is_covered)
            fail_msg("recorded %s, asked %s", cases[i].recorded, cases[i].asked);
        stored_free(&stored);
    }
}

UNIT(text_that_cannot_be_read_proves_nothing)
{
    static const char *const cases[][2] = {
        {"(pid == 7", "self->t = 1;"},
        {"pid == 7x", "self->t = 1;"},
        {"pid == 7 && ", "self->t = 1;"},
        {"pid == 99999999999999999999", "self->t = 1;"},
        {"", "self->t = 1"},
        {"", "self->t = ;"},
        {"", "self->t = 1; self->t = 0;"},
        {"", "self->t = 1; t"},
        {"", ""},
    };
    struct slice_probe probes[] = {
        {4, "syscall", "", "read", "entry", .filter = "", .marks = "self->t = 1;"},
        {5, "syscall", "", "read", "return", .filter = "self->t", .marks = ""}};
    assert_true(is_covered(SET("pid == 7") USE, probes));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        probes[ENTRY].filter = cases[i][0];
        probes[ENTRY].marks = cases[i][1];
        assert_false(is_covered(SET("pid == 7") USE, probes));
    }
}

UNIT(shared_parts_do_not_take_exponential_time)
{
    struct buffer text = {0};
    struct stored stored;
    buffer_add_string(&text, "entry /pid == 7/ { this->x = self->t = arg0; }");
    for (int i = 0; i < 2000; i++)
        buffer_add_string(&text, "entry /pid == 7 && (this->x & self->t)/ "
                                 "{ this->x += this->x; self->t = this->x ? self->t : 0; }");
    store(buffer_text(&text), &stored);
    assert_true(is_covered(buffer_text(&text), stored.probes));
    stored_free(&stored);
    buffer_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(predicates_become_filters),
        cmocka_unit_test(a_mark_is_cleared_only_for_certain),
        cmocka_unit_test(whatever_may_fault_keeps_a_mark),
        cmocka_unit_test(a_string_is_known_by_what_every_clause_does_to_it),
        cmocka_unit_test(values_too_deep_to_follow_are_not_taken_for_equal),
        cmocka_unit_test(a_store_counts_however_deep_its_key_is),
        cmocka_unit_test(loads_around_a_write_are_not_taken_for_equal),
        cmocka_unit_test(a_filter_covers_only_what_implies_it),
        cmocka_unit_test(text_that_cannot_be_read_proves_nothing),
        cmocka_unit_test(shared_parts_do_not_take_exponential_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

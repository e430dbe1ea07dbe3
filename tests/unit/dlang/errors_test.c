#include "dlang/warnings.h"
#include "tests/support/compiling.h"
#include "tests/support/unit.h"

struct row {
    const char *expected, *text;
};

static void expect_errors(const char *before, const struct row *rows, size_t count,
                          const char *after)
{
    struct compiling compiling = {0};
    compiling_add_kernel_types(&compiling.btf);
    for (const struct row *row = rows; row < rows + count; row++) {
        struct buffer program = {0};
        buffer_printf(&program, "%s%s%s", before, row->text, after);
        if (compiling_run(&compiling, buffer_text(&program), 0) ||
            !(strstr(compiling.error.message, row->expected) ||
              strstr(compiling.error.detail, row->expected)))
            fail_msg("%s: wanted %s, got: %s\n%s", row->text, row->expected,
                     compiling.error.message, compiling.error.detail);
        buffer_free(&program);
    }
    compiling_free(&compiling);
}

static const struct row wrong_statements[] = {
    {"D_INT_DIGIT", "09"},
    {"D_INT_OFLOW", "99999999999999999999"},
    {"D_FLT_NA", "x = 1.5"},
    {"D_CHR_NULL", "''"},
    {"D_CHR_OFLOW", "'too many letters'"},
    {"D_CHR_NL", "'q"},
    {"D_STR_NL", "trace(\"open"},
    {"D_SYNTAX", "while (1) exit(0)"},
    {"D_SYNTAX", "trace(1) trace(2)"},
    {"D_SYNTAX", "trace(10ms)"},
    {"D_SYNTAX", "printf(\"50%\")"},
    {"D_SYNTAX", "printf(\"%99999999999d\", 1)"},
    {"D_MACRO_UNDEF", "$3"},
    {"D_MACRO_UNDEF", "$nothing"},
    {"D_IDENT_UNDEF", "trace(latency)"},
    {"D_IDENT_UNDEF", "printa(@never)"},
    {"D_VAR_UNDEF", "trace(self->start)"},
    {"D_IDENT_BADREF", "seen[pid] = 1; seen"},
    {"D_IDENT_BADREF", "seen[seen[1] = 2] = 3"},
    {"D_FUNC_UNDEF", "strcat(\"a\", \"b\")"},
    {"D_FUNC_IDENT", "self->f(1)"},
    {"D_PROTO_LEN", "strjoin(\"a\")"},
    {"D_PROTO_LEN", "@a[pid] = count(); @a = count()"},
    {"D_PROTO_ARG", "basename(arg0)"},
    {"D_PROTO_ARG", "@a[pid] = count(); @a[execname] = count()"},
    {"D_PROTO_ARG", "print(curpsinfo)"},
    {"D_STACK_SIZE", "stack(pid)"},
    {"D_DIV_ZERO", "trace(1 / (EPERM - 1))"},
    {"D_OP_INCOMPAT", "execname == 1"},
    {"D_OP_INCOMPAT", "execname + \"s\""},
    {"D_OP_INCOMPAT", "alloca(4) + 1"},
    {"D_OP_INCOMPAT", "s = ustack(); s = stack()"},
    {"D_OP_INCOMPAT", "trace(pid ? \"a\" : 1)"},
    {"D_OP_ARITH", "execname * 2"},
    {"D_OP_INT", "~execname"},
    {"D_OP_SCALAR", "!execname"},
    {"D_OP_ACT", "trace(pid ? exit(0) : 1)"},
    {"D_OP_ACT", "trace((exit(0), 1))"},
    {"D_OP_DYN", "p = curpsinfo"},
    {"D_OP_LVAL", "pid + 1 = 2"},
    {"D_OP_WRITE", "timestamp++"},
    {"D_OP_WRITE", "`jiffies = 0"},
    {"D_OP_PTR", "pid->x"},
    {"D_OP_SOU", "curthread.pid"},
    {"D_OP_INCOMPLETE", "((struct nowhere *)arg0)->x"},
    {"D_TYPE_MEMBER", "curthread->nope"},
    {"D_CAST_INVAL", "(struct file)arg0"},
    {"D_DEREF_NONPTR", "*arg0"},
    {"D_DEREF_VOID", "*copyin(arg0, 4)"},
    {"D_ADDROF_VAR", "&arg0"},
    {"D_ADDROF_LVAL", "&(pid + 1)"},
    {"D_ADDROF_BITFIELD", "&curthread->low"},
    {"D_SIZEOF_BITFIELD", "sizeof(curthread->low)"},
    {"D_SIZEOF_TYPE", "sizeof(struct nowhere)"},
    {"D_OFFSETOF_TYPE", "offsetof(pid_t, a)"},
    {"D_OFFSETOF_BITFIELD", "offsetof(struct task_struct, high)"},
    {"D_STRINGOF_TYPE", "stringof(stack())"},
    {"D_ARR_BOUNDS", "curthread->comm[16]"},
    {"D_ARR_BADREF", "execname[1, 2]"},
    {"D_ARR_LOCAL", "this->seen[pid] = 1"},
    {"D_KEY_TYPE", "@[exit(0)] = count()"},
    {"D_SYM_UNDEF", "`absent"},
    {"D_SYM_NOTYPES", "trace(`mystery)"},
    {"D_FACT_WHOLE", "f = fds[0]"},
    {"D_FACT_POINTER", "((bufinfo_t *)arg0)->b_flags"},
    {"D_XLATE_NONE", "xlate <psinfo_t> (\"x\")"},
    {"D_XLATE_NOCONV", "curpsinfo->pr_argc"},
    {"D_ARGS_IDX", "args[pid]"},
    {"D_TRACE_VOID", "trace(exit(1))"},
    {"D_TRACEMEM_SIZE", "tracemem(arg0, arg1)"},
    {"D_PRINTF_ARG_FMT", "printf(execname)"},
    {"D_PRINTF_FMT_EMPTY", "system(\"\")"},
    {"D_PRINTF_ARG_TYPE", "printf(\"%s\", arg0)"},
    {"D_PRINTF_ARG_TYPE", "printf(\"%f\", 1)"},
    {"D_PRINTF_ARG_TYPE", "@[execname] = count(); printa(\"%d %@d\", @)"},
    {"D_PRINTF_ARG_PROTO", "printf(\"%s %d\", execname)"},
    {"D_PRINTF_ARG_EXTRA", "printf(\"done\", pid)"},
    {"D_PRINTF_DYN_TYPE", "printf(\"%-*s\", execname, 20)"},
    {"D_PRINTF_AGG_CONV", "printf(\"%@x\", pid)"},
    {"D_PRINTA_AGGARG", "printa(execname)"},
    {"D_PRINTA_AGGKEY", "printa(@r, @w); @r[pid] = count(); @w[pid, cpu] = count()"},
    {"D_PRINTA_AGGPROTO", "@r[pid] = count(); @w[execname] = count(); printa(@r, @w)"},
    {"D_TRUNC_AGGARG", "trunc(10, @)"},
    {"D_CG_EXPR", "n = count()"},
    {"D_AGG_FUNC", "@n = 1"},
    {"D_AGG_NULL", "@n[pid]++"},
    {"D_AGG_MDIM", "@n[pid][tid] = count()"},
    {"D_AGG_REDEF", "@n = min(pid); @n = max(pid)"},
    {"D_AGG_REDEF", "@n = percentile(pid, 99); @n = percentile(pid, 99.9)"},
    {"D_AGG_SCALAR", "@n = sum(execname)"},
    {"D_PERCENTILE_VAL", "@n = percentile(pid, 100.5)"},
    {"D_PERCENTILE_VAL", "@n = percentile(pid, cpu)"},
    {"D_LQUANT_LIMTYPE", "@n = lquantize(pid, 0, cpu)"},
    {"D_LQUANT_MISMATCH", "@n = lquantize(pid, 5, 5)"},
    {"D_LQUANT_STEPSMALL", "@n = lquantize(pid, 0, 70000)"},
    {"D_LQUANT_MATCHSTEP", "@n = lquantize(pid, 0, 8); @n = lquantize(pid, 0, 8, 4)"},
    {"D_LLQUANT_HMAGVAL", "@n = llquantize(pid, 2, 0, 63, 2)"},
    {"D_LLQUANT_STEPVAL", "@n = llquantize(pid, 8, 0, 3, 12)"},
    {"D_COMM_DREC", "trace(pid); commit(1)"},
    {"D_DREC_COMM", "if (pid) commit(1); trace(pid)"},
    {"D_SPEC_DREC", "trace(pid); speculate(1)"},
    {"D_AGG_SPEC", "speculate(1); @ = count()"},
    {"D_EXIT_SPEC", "speculate(1); exit(0)"},
};

UNIT(wrong_statements_have_their_tags)
{
    expect_errors("BEGIN { ", wrong_statements, COUNT_OF(wrong_statements), " }");
}

UNIT(wrong_programs_have_their_tags)
{
    static const struct row rows[] = {
        {"D_EMPTY", "/* nothing */ int unused;"},
        {"D_SYNTAX", "BEGIN /* open"},
        {"D_SYNTAX", "BEGIN /pid == 1 { }"},
        {"D_SYNTAX", "int total = 0; BEGIN {}"},
        {"D_PDESC_INVAL", "a:b:c:d:e {}"},
        {"D_PDESC_ZERO", "io:::strat { args[0]; }"},
        {"D_PRED_SCALAR", "BEGIN /execname/ {}"},
        {"D_PRAGCTL_INVAL", "#include <stdio.h>"},
        {"D_PRAGMA_MALFORM", "#pragma D option strsize = 9"},
        {"D_PRAGMA_OPTSET", "#pragma D option strsize=0"},
        {"D_PRAGMA_OPTSET", "#pragma D option bufpolicy=drop"},
        {"D_PRAGMA_INVAL", "#pragma D recorded"},
        {"D_PRAGMA_DEPEND", "#pragma D depends_on library mine.d"},
        {"D_PRAGERR", "#error unfinished"},
        {"D_DECL_IDRED", "int pid;"},
        {"D_DECL_IDRED", "self int t; self long t;"},
        {"D_DECL_TYPERED", "struct s { int a; }; struct s { int b; };"},
        {"D_DECL_TYPERED", "struct s { struct s { int a; } in; };"},
        {"D_DECL_INCOMPLETE", "struct list { struct list next; };"},
        {"D_DECL_COMBO", "enum e { A } int b;"},
        {"D_DECL_CLASS", "typedef self int t;"},
        {"D_DECL_BADCLASS", "static int n;"},
        {"D_DECL_SIGNINT", "unsigned string s;"},
        {"D_DECL_VOIDOBJ", "self void v;"},
        {"D_DECL_ARRSUB", "char name[pid];"},
        {"D_DECL_ARRBIG", "char huge[1 << 25];"},
        {"D_DECL_DYNOBJ", "struct s { int by_name[string]; };"},
        {"D_DECL_LOCASSC", "this long seen[string];"},
        {"D_DECL_BFSIZE", "struct s { short wide : 17; };"},
        {"D_DECL_ENOFLOW", "enum { LAST = 0x7fffffff, PAST };"},
        {"D_OP_INCOMPAT", "inline string name = pid;"},
        {"D_OP_ARRFUN", "char a[4]; BEGIN { a = \"abc\"; }"},
        {"D_XLATE_SOU", "translator pid_t < int x > { };"},
        {"D_XLATE_MEMB", "translator cpuinfo_t < int x > { cpu_idx = x; };"},
        {"D_XLATE_INCOMPAT", "translator cpuinfo_t < string x > { cpu_id = x; };"},
        {"D_ARGS_NONE", "inline int first = args[0];"},
        {"D_ARGS_IDX", "io:::start { args[2]; }"},
        {"D_ARGS_MULTI", "fbt:::entry { args[0]; }"},
        {"D_FACT_POINTER", "io:::start { self->b = args[0]; self->b->b_flags; }"},
        {"D_FACT_POINTER", "io:::start { this->b = args[0]; this->b->b_flags; this->b++; }"},
    };
    expect_errors("", rows, COUNT_OF(rows), "\n");
}

UNIT(errors_suggest_what_was_meant)
{
    static const struct row rows[] = {
        {"did you mean 'execname'?", "BEGIN { execnmae; }"},
        {"did you mean 'self->start'?", "BEGIN { self->start = 1; start; }"},
        {"did you mean 'self->start'?", "BEGIN { self->start = 1; self->strat; }"},
        {"did you mean 'ustack()'?", "BEGIN { @[ustack] = count(); }"},
        {"did you mean 'quantize'?", "BEGIN { @ = quantise(1); }"},
        {"did you mean '@bytes'?", "BEGIN { @bytes = count(); printa(@byte); }"},
        {"did you mean 'flags'?", "BEGIN { curthread->flag; }"},
        {"did you mean 'quiet'?", "#pragma D option quite"},
        {"did you mean 'start'?", "io:::strat { args[0]; }"},
        {"did you mean 'write'?", "syscall::wrte:entry { args[0]; }"},
        {"did you mean 'syscall'?", "syscal::read:entry { args[0]; }"},
        {"did you mean 'BEGIN'?", "begin { args[0]; }"},
        {"did you mean 'io:::start'?", "io::start { args[0]; }"},
        {"did you mean 'syscall::write:'?", "syscall::write { args[0]; }"},
        {"did you mean 'syscall::write:entry'?", "syscall:write:entry { args[0]; }"},
        {"registers are not recorded", "BEGIN { uregs[0]; }"},
        {"on Linux, exece is execve", "syscall::exece:entry { args[0]; }"},
        {"on Linux, freebsd is vmlinux", "fbt:freebsd::entry { args[0]; }"},
        {"an en dash (U+2013); type the plain -", "BEGIN { self\u2013>t = 1; }"},
        {"a curly quote (U+201D); type the plain \"", "BEGIN { trace(\"a\u201d); }"},
        {"trace(\"?[2J\", x)", "BEGIN { trace(\"\033[2J\", x) }"},
    };
    expect_errors("", rows, COUNT_OF(rows), "\n");
}

static void keep_note(void *context, const char *text)
{
    buffer_add_string(context, text);
}

UNIT(doubtful_programs_get_a_note)
{
    static const struct row rows[] = {
        {"line 1: syscall::open*:entry also matches openat, whose arg0 is not a path; give that "
         "call a clause of its own",
         "syscall::open*:entry { trace(copyinstr(arg0)); }"},
        {"", "syscall::open*:entry { trace(copyinstr(probefunc == \"open\" ? arg0 : arg1)); }"},
        {"", "syscall::openat*:entry { trace(copyinstr(arg1)); }"},
        {"line 1: most programs on Linux call openat, not open", "syscall::open:entry {}"},
        {"line 1: Linux keeps 15 bytes of a process's name, so none equals this one",
         "BEGIN /curpsinfo->pr_fname != \"systemd-journald\"/ {}"},
        {"", "BEGIN /execname == \"systemd-journal\"/ {}"},
        {"line 1: a call that fails returns -1, never -2; test errno == 2",
         "syscall::openat:return /(int)arg0 == -ENOENT/ {}"},
        {"", "syscall::openat:return /arg0 == -1/ {} fbt:::return /arg1 == -ENOENT/ {}"},
        {"", "syscall::open:entry, syscall::openat:entry {}"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct compiling compiling = {0};
        assert_true(compiling_run(&compiling, rows[i].text, 0));
        d_note_warnings(compiling.program, &(struct notes){keep_note, &compiling.notes});
        assert_string_equal(buffer_text(&compiling.notes), rows[i].expected);
        compiling_free(&compiling);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wrong_statements_have_their_tags),
        cmocka_unit_test(wrong_programs_have_their_tags),
        cmocka_unit_test(errors_suggest_what_was_meant),
        cmocka_unit_test(doubtful_programs_get_a_note),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

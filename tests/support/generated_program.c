/* A grammar as tables. In a rule, $ and a capital letter stand for a choice from that table. */
#include "tests/support/generated.h"

#include "tests/support/synthetic.h"

enum {
    MAX_DEPTH = 4
};

struct table {
    const char *const *rules;
    size_t count, leaf_count; /* the first `leaf_count` rules do not lead back here */
};

static const char *const constants[] = {
    "0", "1", "3", "-1", "63", "100", "1000000", "4294967295U", "0x8000000000000000"};

static const char *const leaves[] = {
    "arg0",    "arg0",    "arg1",    "arg1",    "arg5",      "errno",         "pid",
    "tid",     "uid",     "cpu",     "id",      "timestamp", "walltimestamp", "ustackdepth",
    "self->a", "self->a", "self->b", "this->n", "limit",     "args[0]"};

static const char *const integers[] = {"$L",
                                       "$L",
                                       "$C",
                                       "($I $O $I)",
                                       "($I $O $I)",
                                       "($I $O $C)",
                                       "(($T)$I)",
                                       "(-($I))",
                                       "(~$I)",
                                       "(!$I)",
                                       "($B)",
                                       "($B ? $I : $I)",
                                       "($I / ($I | 1))",
                                       "(($T)$I % ($I | 1))",
                                       "($I / ($L + 77))",
                                       "($I % (timestamp % 3001))",
                                       "strlen($S)",
                                       "index($S, \"a\")",
                                       "(self->b++)",
                                       "(this->n += $I)"};

static const char *const operators[] = {"+", "-", "*", "&", "|", "^", "<<", ">>"};
static const char *const relations[] = {"==", "!=", "<", "<=", ">", ">="};
static const char *const types[] = {"char", "unsigned char", "short",
                                    "int",  "unsigned",      "uint64_t"};

static const char *const truths[] = {"self->a",         "arg0 $R 4",    "execname == \"cat\"",
                                     "self->s != NULL", "$I $R $I",     "$S $R $S",
                                     "($B) && ($B)",    "($B) || ($B)", "($B) ^^ ($B)"};

static const char *const strings[] = {"execname",
                                      "probefunc",
                                      "probename",
                                      "\"cat\"",
                                      "\"\"",
                                      "cwd",
                                      "copyinstr(arg2)",
                                      "copyinstr(arg2, 3)",
                                      "fds[arg0].fi_pathname",
                                      "this->s",
                                      "label",
                                      "(self->s != NULL ? self->s : \"none\")",
                                      "strjoin($S, $S)",
                                      "basename($S)",
                                      "substr($S, $I % 4)",
                                      "($B ? $S : $S)",
                                      "lltostr($I % 5)",
                                      "toupper($S)"};

static const char *const keys[] = {
    "$S",       "$S",        "$I % 7",   "$I & 3",       "self->s",     "strstr($S, \"a\")",
    "ustack()", "ustack(2)", "jstack()", "ustack(2, 1)", "ufunc(arg2)", "uaddr(arg2 & ~15)"};

static const char *const functions[] = {"count()",
                                        "count()",
                                        "sum($I)",
                                        "avg($I)",
                                        "min($I)",
                                        "max($I)",
                                        "stddev($I)",
                                        "quantize($I)",
                                        "quantize($I, $I % 3)",
                                        "lquantize($I, -5, 20, 2)",
                                        "llquantize($I, 10, 0, 3, 10)",
                                        "percentile($I, 90)"};

/* $# is a number that has not been used before. */
static const char *const statements[] = {"@a$# = $F;",
                                         "@a$#[$K] = $F;",
                                         "@a$#[$K] = $F;",
                                         "@a$#[$K, $K] = $F;",
                                         "@a$#[$K, $K, $K] = $F;",
                                         "@shared[$S] = sum($I);",
                                         "printf(\"%d %-8s|%x\\n\", $I, $S, $I);",
                                         "trace($K);",
                                         "self->a = timestamp;",
                                         "self->a = 0;",
                                         "self->a = $I;",
                                         "self->b += $I;",
                                         "self->s = $S;",
                                         "self->s = 0;",
                                         "this->n = $I;",
                                         "this->s = $S;",
                                         "if ($B) { $A } else { $A $A }"};

static const char *const probes[] = {"app:::", "app:::entry", "app:::return",
                                     "app::read:", "app::write:entry, app::read:return"};

static const char *const clauses[] = {"$P { $A }\n", "$P /arg0 == 7 && ($B)/ { }\n",
                                      "$P { $A $A $A }\n", "$P /$B/ { $A $A }\n",
                                      "$P /$B/ { $A $A }\n"};

static const char *const timed_clauses[] = {
    "", "", "tick-700ms { printa(@shared); trunc(@shared, 2); limit++; label = \"later\"; }\n",
    "tick-1s { printa(@shared); clear(@shared); }\n", "tick-2100ms { exit(3); }\n"};

#define TABLE(rules, leaf_count)           \
    {                                      \
        rules, COUNT_OF(rules), leaf_count \
    }
#define FLAT(rules) TABLE(rules, COUNT_OF(rules))

static const struct table tables['Z' + 1] = {
    ['A'] = TABLE(statements, 16),
    ['B'] = TABLE(truths, 4),
    ['C'] = FLAT(constants),
    ['E'] = FLAT(timed_clauses),
    ['F'] = FLAT(functions),
    ['I'] = TABLE(integers, 3),
    ['K'] = FLAT(keys),
    ['L'] = FLAT(leaves),
    ['O'] = FLAT(operators),
    ['P'] = FLAT(probes),
    ['R'] = FLAT(relations),
    ['S'] = TABLE(strings, 12),
    ['T'] = FLAT(types),
    ['U'] = FLAT(clauses),
};

struct author {
    uint64_t random;
    unsigned next_number;
    struct buffer *text;
};

static void expand(struct author *author, const char *rule, int depth)
{
    for (; *rule; rule++) {
        if (*rule != '$') {
            buffer_add_char(author->text, *rule);
        } else if (*++rule == '#') {
            buffer_printf(author->text, "%u", author->next_number++);
        } else {
            const struct table *table = &tables[(size_t)*rule];
            size_t count = depth < MAX_DEPTH ? table->count : table->leaf_count;
            expand(author, table->rules[synthetic_random(&author->random) % count], depth + 1);
        }
    }
}

void generate_program(uint64_t seed, struct buffer *text)
{
    struct author author = {seed, 0, text};

    expand(&author,
           "self int64_t a; self short b; self string s; this int n; this string s;\n"
           "BEGIN { limit = 5; label = \"first\"; @shared[\"\"] = sum(0); }\n$U$U$U$E",
           0);
}

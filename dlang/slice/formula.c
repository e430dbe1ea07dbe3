#include "dlang/slice/formula.h"

#include "dlang/builtins.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_NESTING = 100,
    MOST_TEXT = 1 << 20,
};

static const struct formula unreadable = {.kind = FORMULA_UNREADABLE};

static bool starts_with(const char *text, size_t size, const char *prefix)
{
    return size >= strlen(prefix) && memcmp(text, prefix, strlen(prefix)) == 0;
}

size_t formula_span(const char *text, size_t size, const char *separator)
{
    size_t depth = 0;
    bool is_quoted = false;
    for (size_t i = 0; i < size; i++) {
        if (!is_quoted && depth == 0 && text[i] == separator[0] &&
            starts_with(text + i, size - i, separator))
            return i;
        if (text[i] == '"')
            is_quoted = !is_quoted;
        else if (!is_quoted)
            depth += (size_t)((text[i] == '(') - (text[i] == ')'));
    }
    return size;
}

static bool is_name(const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (!isalnum((unsigned char)text[i]) && text[i] != '_')
            return false;
    }
    return size > 0;
}

static void read_single(struct formula *formula)
{
    const size_t prefix = strlen("self->");
    formula->kind = FORMULA_TEST;
    if (formula->size == 1 && (formula->text[0] == '0' || formula->text[0] == '1')) {
        formula->kind = formula->text[0] == '1' ? FORMULA_TRUE : FORMULA_FALSE;
    } else if (starts_with(formula->text, formula->size, "self->") &&
               is_name(formula->text + prefix, formula->size - prefix)) {
        formula->kind = FORMULA_MARK;
        formula->text += prefix;
        formula->size -= prefix;
    }
}

static struct formula *parse(struct arena *arena, const char *text, size_t size, int depth);

static bool parse_operands(struct arena *arena, struct formula *whole, const char *separator,
                           int depth)
{
    const struct formula **link = &whole->first;
    for (size_t at = 0; at <= whole->size;) {
        size_t size = formula_span(whole->text + at, whole->size - at, separator);
        struct formula *operand = parse(arena, whole->text + at, size, depth + 1);
        if (!operand)
            return false;
        *link = operand;
        link = &operand->next;
        at += size + strlen(separator);
    }
    return true;
}

static struct formula *parse(struct arena *arena, const char *text, size_t size, int depth)
{
    if (depth > MOST_NESTING)
        return NULL;
    if (size >= 2 && text[0] == '(' && formula_span(text + 1, size - 1, ")") == size - 2)
        return parse(arena, text + 1, size - 2, depth + 1);
    struct formula *formula = ARENA_NEW(arena, struct formula);
    if (!formula)
        return NULL;
    *formula = (struct formula){.kind = FORMULA_OR, .text = text, .size = size};
    if (formula_span(text, size, " || ") < size)
        return parse_operands(arena, formula, " || ", depth) ? formula : NULL;
    formula->kind = FORMULA_AND;
    if (formula_span(text, size, " && ") < size)
        return parse_operands(arena, formula, " && ", depth) ? formula : NULL;
    read_single(formula);
    return formula;
}

const struct formula *formula_parse(struct arena *arena, const char *text, size_t size)
{
    const struct formula *formula = size <= MOST_TEXT ? parse(arena, text, size, 0) : NULL;
    return formula ? formula : &unreadable;
}

/* A test of the form `SUBJECT < 5`, as the numbers from `low` to `high`, which may wrap around. */
struct range {
    const char *subject;
    size_t size;
    uint64_t low, high;
};

static bool read_number(const char *text, size_t size, uint64_t *number)
{
    char digits[24], *end;
    if (size == 0 || size >= sizeof digits || text[0] == ' ' || text[0] == '+')
        return false;
    memcpy(digits, text, size);
    digits[size] = '\0';
    errno = 0;
    *number = (uint64_t)strtoll(digits, &end, 10);
    return errno == 0 && end == digits + size;
}

/* False for a test that never holds, which no range can express. */
static bool bound(struct range *range, const char *comparison, uint64_t number, uint64_t least)
{
    bool includes = comparison[1] == '=';
    if (comparison[0] == '=') {
        range->low = range->high = number;
    } else if (comparison[0] == '!') {
        range->low = number + 1;
        range->high = number - 1;
    } else if (comparison[0] == '<') {
        range->low = least;
        range->high = number - !includes;
        return includes || number != least;
    } else {
        range->low = number + !includes;
        range->high = least - 1;
        return includes || number != least - 1;
    }
    return true;
}

static bool read_range(const struct formula *test, struct range *range)
{
    static const char *const comparisons[] = {"== ", "!= ", "<= ", ">= ", "< ", "> "};
    size_t subject = formula_span(test->text, test->size, " ");
    if (subject == test->size)
        return false;
    const char *rest = test->text + subject + 1;
    size_t left = test->size - subject - 1;
    size_t cast = starts_with(test->text, subject, "(uint64_t)") ? strlen("(uint64_t)") : 0;
    *range = (struct range){.subject = test->text + cast, .size = subject - cast};
    for (size_t i = 0; i < COUNT_OF(comparisons); i++) {
        size_t skip = strlen(comparisons[i]);
        uint64_t number;
        if (starts_with(rest, left, comparisons[i]))
            return read_number(rest + skip, left - skip, &number) &&
                   bound(range, comparisons[i], number, cast ? 0 : UINT64_C(1) << 63);
    }
    return false;
}

static bool is_same(const char *a, size_t a_size, const char *b, size_t b_size)
{
    return a_size == b_size && memcmp(a, b, a_size) == 0;
}

static bool range_implies(const struct formula *premise, const struct formula *conclusion)
{
    struct range inner, outer;
    if (!read_range(premise, &inner) || !read_range(conclusion, &outer) ||
        !is_same(inner.subject, inner.size, outer.subject, outer.size))
        return false;
    uint64_t low = inner.low - outer.low, high = inner.high - outer.low;
    return low <= high && high <= outer.high - outer.low;
}

/* If the test starts with this name variable and then `comparison`, the size of both; else 0. */
static size_t name_test_size(const struct formula *test, const struct d_builtin *variable,
                             const char *comparison)
{
    if (!variable->member || variable->member->reader != READS_NAME ||
        !starts_with(test->text, test->size, variable->name))
        return 0;
    size_t size = strlen(variable->name);
    return starts_with(test->text + size, test->size - size, comparison) ? size + strlen(comparison)
                                                                         : 0;
}

/* Having one name implies not having another. With an escape, a name has several spellings. */
static bool name_implies(const struct formula *premise, const struct formula *conclusion)
{
    size_t skip = 0;
    for (int i = 0; i < D_VAR_COUNT && skip == 0; i++)
        if (name_test_size(conclusion, &d_builtin_variables[i], " != \"") > 0)
            skip = name_test_size(premise, &d_builtin_variables[i], " == \"");
    if (skip == 0)
        return false;
    const char *name = conclusion->text + skip;
    size_t size = conclusion->size - skip;
    return size > 0 && memchr(name, '"', size) == name + size - 1 && !memchr(name, '\\', size) &&
           !is_same(premise->text + skip, premise->size - skip, name, size);
}

static bool is_text(const struct formula *test, const char *text)
{
    return test->kind == FORMULA_TEST && is_same(test->text, test->size, text, strlen(text));
}

/* Whether the premise rules out the idle task, whose names start with "swapper". */
static bool is_not_idle(const struct formula_prover *prover, const struct formula *premise)
{
    if (prover->pid_zero == PID_ZERO_IS_IDLE_SAMPLE && is_text(premise, "arg1 != 0"))
        return true;
    for (int i = 0; premise->kind == FORMULA_TEST && i < D_VAR_COUNT; i++) {
        size_t skip = name_test_size(premise, &d_builtin_variables[i], " == \"");
        if (skip > 0)
            return !starts_with(premise->text + skip, premise->size - skip, "swapper");
    }
    return false;
}

/* Whether a test holds for every event that the premise does, given who can have which pid. */
static bool is_given(const struct formula_prover *prover, const struct formula *premise,
                     const struct formula *test)
{
    static const struct formula positive[] = {
        {FORMULA_TEST, "pid > 0", sizeof "pid > 0" - 1, NULL, NULL},
        {FORMULA_TEST, "tid > 0", sizeof "tid > 0" - 1, NULL, NULL},
    };
    char absent[32];
    snprintf(absent, sizeof absent, "pid != %u", prover->absent_pid);
    if (prover->absent_pid != 0 && is_text(test, absent))
        return true;
    bool has_pid = prover->pid_zero == PID_ZERO_IS_NOBODY ||
                   (prover->pid_zero != PID_ZERO_IS_ANYBODY && is_not_idle(prover, premise));
    return has_pid && (range_implies(&positive[0], test) || range_implies(&positive[1], test));
}

static bool single_implies(struct formula_prover *prover, const struct formula *premise,
                           const struct formula *conclusion)
{
    if (premise->kind == FORMULA_MARK && conclusion->kind == FORMULA_MARK)
        return prover->mark_implies(prover->context, premise, conclusion);
    if (conclusion->kind == FORMULA_TEST && is_given(prover, premise, conclusion))
        return true;
    if (premise->kind != FORMULA_TEST || conclusion->kind != FORMULA_TEST)
        return false;
    return is_same(premise->text, premise->size, conclusion->text, conclusion->size) ||
           range_implies(premise, conclusion) || name_implies(premise, conclusion);
}

/* Puts each operand in turn in the place of the one of the two that is NULL. */
static bool count_on_operands(struct formula_prover *prover, const struct formula *premise,
                              const struct formula *conclusion, const struct formula *whole,
                              bool needs_all)
{
    for (const struct formula *part = whole->first; part && prover->steps > 0; part = part->next) {
        if (formula_implies(prover, premise ? premise : part, conclusion ? conclusion : part) !=
            needs_all)
            return !needs_all;
    }
    return needs_all && prover->steps > 0;
}

bool formula_implies(struct formula_prover *prover, const struct formula *premise,
                     const struct formula *conclusion)
{
    if (premise->kind == FORMULA_FALSE || conclusion->kind == FORMULA_TRUE)
        return true;
    if (prover->steps == 0)
        return false;
    prover->steps--;
    if (premise->kind == FORMULA_OR)
        return count_on_operands(prover, NULL, conclusion, premise, true);
    if (conclusion->kind == FORMULA_AND)
        return count_on_operands(prover, premise, NULL, conclusion, true);
    if (conclusion->kind == FORMULA_OR &&
        count_on_operands(prover, premise, NULL, conclusion, false))
        return true;
    if (premise->kind == FORMULA_AND)
        return count_on_operands(prover, NULL, conclusion, premise, false);
    return single_implies(prover, premise, conclusion);
}

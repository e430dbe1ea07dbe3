/* Finds `timestamp - self->t > N` in a test, however it is spelt. */
#include "dlang/slice/slicer.h"

static const struct term *unwrapped(const struct term *term)
{
    while (term->kind == TERM_WRAP && term->size == sizeof(uint64_t))
        term = term->children[0];
    return term;
}

bool term_is_timestamp(const struct term *term)
{
    term = unwrapped(term);
    return term->kind == TERM_UNKNOWN && term->node && term->node->kind == D_NODE_BUILTIN &&
           term->node->builtin == D_VAR_TIMESTAMP;
}

static bool is_binary(const struct term *term, enum d_operator operation)
{
    return term->kind == TERM_BINARY && term->operation == operation;
}

/* As an unsigned number, a negative constant is too large. */
static bool is_modest(const struct term *term)
{
    return term->kind == TERM_CONSTANT && term->value <= INT64_MAX / 2;
}

const struct term *threshold_find(const struct term *test, uint64_t *least)
{
    if ((!is_binary(test, D_OP_GREATER) && !is_binary(test, D_OP_GREATER_EQUAL)) ||
        !is_modest(test->children[1]))
        return NULL;
    *least = test->children[1]->value + (test->operation == D_OP_GREATER);
    const struct term *elapsed = unwrapped(test->children[0]);
    while (is_binary(elapsed, D_OP_DIVIDE) && is_modest(elapsed->children[1])) {
        if (__builtin_mul_overflow(*least, elapsed->children[1]->value, least))
            return NULL;
        elapsed = unwrapped(elapsed->children[0]);
    }
    if (!is_binary(elapsed, D_OP_SUBTRACT) || !term_is_timestamp(elapsed->children[0]))
        return NULL;
    const struct term *start = unwrapped(elapsed->children[1]);
    return start->kind == TERM_VARIABLE && start->variable->storage == D_THREAD ? start : NULL;
}

bool threshold_start_is_set(struct terms *terms, const struct term *given, const struct term *start)
{
    const struct term *is_set = term_test(terms, start);
    for (; given && given->kind == TERM_AND; given = given->children[0])
        if (given->children[1] == is_set)
            return true;
    return given == is_set;
}

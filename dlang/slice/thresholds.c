/* Finds `timestamp - self->t > N` in a test, however it is spelt. */
#include "dlang/slice/slicer.h"

enum {
    MOST_FOLDED = 256 /* terms share parts, so walking a larger one may take exponential time */
};

static const struct slice_probe begin_probe = {1, "dtrace", "", "", .name = "BEGIN"};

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

static bool is_only_for_begin(const struct d_clause *clause)
{
    for (uint32_t i = 0; i < clause->description_count; i++)
        if (strcmp(clause->descriptions[i].name, begin_probe.name) != 0 ||
            !slice_description_matches(&clause->descriptions[i], &begin_probe))
            return false;
    return true;
}

static const struct d_node *unconverted(const struct d_node *node, uint32_t least_size)
{
    while (node->kind == D_NODE_CONVERT && node->type->size >= least_size)
        node = node->children[0];
    return node;
}

static bool is_builtin(const struct d_node *node, enum d_builtin_variable which)
{
    return node->kind == D_NODE_BUILTIN && node->builtin == which;
}

static bool is_keyed_by_thread(const struct d_node *place)
{
    for (uint32_t i = 0; i < place->child_count; i++) {
        const struct d_node *key = unconverted(place->children[i], 0);
        if (!is_builtin(key, D_VAR_TID) && !is_builtin(key, D_VAR_PID) &&
            !is_builtin(key, D_VAR_CURTHREAD))
            return false;
    }
    return place->kind == D_NODE_VARIABLE && place->child_count > 0;
}

void threshold_survey(struct slicer *s, struct tracked *tracked, const struct d_node *node)
{
    const struct d_node *value = unconverted(node->children[1], sizeof(uint64_t));
    bool is_time = is_builtin(value, D_VAR_TIMESTAMP);
    bool is_zero = value->kind == D_NODE_INTEGER && value->integer == 0;
    tracked->is_set_after_begin |= !is_only_for_begin(s->clause);
    tracked->holds_other_than_times |= node->kind != D_NODE_ASSIGN || !(is_time || is_zero);
    if (is_time && !tracked->timed_element && is_keyed_by_thread(node->children[0]))
        tracked->timed_element = follow_variable(s, node->children[0]);
}

const struct term *slicer_timed_element(const struct slicer *s, const struct d_variable *variable)
{
    const struct tracked *tracked = slicer_tracked(s, variable);
    return tracked->holds_other_than_times ? NULL : tracked->timed_element;
}

/* A value that a fault or a test may have kept BEGIN from assigning is a choice, not a constant. */
bool slicer_find_limits(struct slicer *s, struct error *error)
{
    struct slice slice;
    if (!slice_at_any_like(s, &begin_probe, &slice, error))
        return false;
    VECTOR_EACH(assigned, &s->assigned) {
        struct tracked *tracked = *assigned;
        if (tracked->variable->storage == D_GLOBAL && !tracked->is_set_after_begin &&
            tracked->value->kind == TERM_CONSTANT)
            tracked->limit = tracked->value;
    }
    return true;
}

const struct term *threshold_fold_limits(struct slicer *s, const struct term *term)
{
    if (term->kind == TERM_VARIABLE && slicer_tracked(s, term->variable)->limit)
        return slicer_tracked(s, term->variable)->limit;
    if ((term->kind != TERM_WRAP && term->kind != TERM_BINARY) || term->cost > MOST_FOLDED)
        return term;
    const struct term *left = threshold_fold_limits(s, term->children[0]);
    if (term->kind == TERM_WRAP)
        return term_wrap(&s->terms, left, term->size, term->is_signed);
    return term_binary(&s->terms, term->operation, term->is_unsigned_operation, left,
                       threshold_fold_limits(s, term->children[1]));
}

/* The start in `(timestamp - start) / unit`, or NULL. It multiplies `*least` by the unit. */
static const struct term *find_subtracted(const struct term *elapsed, uint64_t *least)
{
    while (is_binary(elapsed, D_OP_DIVIDE) && is_modest(elapsed->children[1])) {
        if (__builtin_mul_overflow(*least, elapsed->children[1]->value, least))
            return NULL;
        elapsed = unwrapped(elapsed->children[0]);
    }
    if (!is_binary(elapsed, D_OP_SUBTRACT) || !term_is_timestamp(elapsed->children[0]))
        return NULL;
    return unwrapped(elapsed->children[1]);
}

/*
 * `timestamp > start + N` is the same test, since a time and a modest N cannot overflow. But
 * `timestamp - N > start` is not: it wraps, and so holds, until the machine has been up for N.
 */
const struct term *threshold_find(const struct term *test, uint64_t *least)
{
    bool is_less = is_binary(test, D_OP_LESS) || is_binary(test, D_OP_LESS_EQUAL);
    if (!is_less && !is_binary(test, D_OP_GREATER) && !is_binary(test, D_OP_GREATER_EQUAL))
        return NULL;
    const struct term *more = unwrapped(test->children[is_less]), *less = test->children[!is_less];
    bool is_sum = term_is_timestamp(more) && is_binary(less, D_OP_ADD);
    const struct term *limit = is_sum ? less->children[1] : less;
    if (!is_modest(limit))
        return NULL;
    *least = limit->value + (test->operation == D_OP_GREATER || test->operation == D_OP_LESS);
    const struct term *start = is_sum ? less->children[0] : find_subtracted(more, least);
    return start && start->kind == TERM_VARIABLE ? start : NULL;
}

bool threshold_start_is_set(struct terms *terms, const struct term *given, const struct term *start)
{
    const struct term *is_set = term_test(terms, start);
    for (; given && given->kind == TERM_AND; given = given->children[0])
        if (given->children[1] == is_set)
            return true;
    return given == is_set;
}

/*
 * Printing a NULL string is a fault, and a fault keeps the rest of its clause from clearing a mark.
 * So this finds the strings that are never NULL where they are used. The usual one is known only
 * through another variable:
 *
 *     entry { self->path = copyinstr(arg0); self->t = timestamp; }
 *     return /self->t/ { printf("%s\n", self->path); self->path = NULL; self->t = 0; }
 *
 * Here self->t is never set without self->path. That is true at the start, and each clause leaves
 * it true, wherever the clause may fault. Each clause is followed alone, so the order in which they
 * run does not matter.
 */
#include "dlang/slice/slicer.h"

enum {
    MOST_COST = 1000, /* terms share parts, so walking a larger one may take exponential time */
    MOST_APART = 32,  /* how many stores on either side are searched for a store's companions */
};

static bool is_thread_variable(const struct term *term)
{
    return term->kind == TERM_VARIABLE && term->variable->storage == D_THREAD &&
           term->variable->key_count == 0 && term->variable->index < SLICE_MAX_MARKS;
}

/* Sets of self-> variables have a bit for each of the first ones. Any other term gives none. */
static uint64_t bit_of(const struct term *term)
{
    return is_thread_variable(term) ? UINT64_C(1) << term->variable->index : 0;
}

/* The self-> variables that are not 0 where the test holds. */
static uint64_t set_where(struct slicer *s, const struct term *test)
{
    if (test->cost > MOST_COST)
        return 0;
    if (test->kind == TERM_RISKY)
        return set_where(s, test->children[0]);
    if (test->kind == TERM_AND)
        return set_where(s, test->children[0]) | set_where(s, test->children[1]);
    if (test->kind == TERM_OR)
        return set_where(s, test->children[0]) & set_where(s, test->children[1]);
    if (!term_is_comparison(test))
        return 0;
    const struct term *left = test->children[0];
    while (left->kind == TERM_WRAP)
        left = left->children[0];
    const struct term *at_zero =
        term_binary(&s->terms, test->operation, test->is_unsigned_operation,
                    term_constant(&s->terms, 0), test->children[1]);
    if (!is_thread_variable(left) || !term_is(at_zero, 0))
        return 0;
    return bit_of(left) | (s->knows_nulls ? slicer_tracked(s, left->variable)->set_with : 0);
}

/* A global or this-> string starts as "". */
static bool variable_may_be_null(const struct slicer *s, const struct d_variable *variable)
{
    return variable->storage == D_THREAD || variable->key_count > 0 || !s->knows_nulls ||
           slicer_tracked(s, variable)->holds_null;
}

static bool node_may_be_null(const struct slicer *s, const struct d_node *node)
{
    switch (node->kind) {
    case D_NODE_BUILTIN:
    case D_NODE_FACT:
    case D_NODE_FILE_FACT:
    case D_NODE_MEMBER:
    case D_NODE_ELEMENT:
    case D_NODE_LOAD:
    case D_NODE_TO_STRING:
        return false;
    case D_NODE_CALL:
        return d_node_builtin(node)->traits & D_MAY_GIVE_NULL;
    case D_NODE_VARIABLE:
        return variable_may_be_null(s, node->variable);
    default:
        return true;
    }
}

/* `given` holds wherever the answer matters. */
static bool may_be_null(struct slicer *s, const struct term *string, const struct term *given)
{
    struct terms *terms = &s->terms;
    const struct term *const *parts = string->children;
    switch (string->kind) {
    case TERM_STRING:
    case TERM_NAME:
        return false;
    case TERM_UNKNOWN:
        return !string->node || node_may_be_null(s, string->node);
    case TERM_CHOICE:
        return string->cost > MOST_COST ||
               may_be_null(s, parts[1], term_and(terms, given, parts[0])) ||
               may_be_null(s, parts[2], term_and(terms, given, term_not(terms, parts[0])));
    case TERM_VARIABLE:
        if (string->variable->key_count > 0)
            return (string->contains & TERM_BIT(TERM_UNKNOWN)) ||
                   !threshold_start_is_set(terms, given, string);
        return variable_may_be_null(s, string->variable) && !(set_where(s, given) & bit_of(string));
    default:
        return true;
    }
}

void follow_string_use(struct slicer *s, const struct d_node *node, const struct term *string)
{
    if (node->type->kind != D_TYPE_STRING || map_find(&s->never_null, (uintptr_t)node))
        return;
    if (s->is_alone && !may_be_null(s, string, s->path))
        s->terms.failed |= !map_insert(&s->never_null, (uintptr_t)node);
    else
        follow_may_fault(s);
}

/* What a store does to the self-> variables. The first two are certain. */
struct effect {
    uint64_t fills, clears, may_set, may_make_null;
};

static struct effect effect_of(const struct slice_store *store)
{
    uint64_t bit = bit_of(store->place), zero = term_is(store->value, 0) ? bit : 0;
    uint64_t string = store->place->variable->type->kind == D_TYPE_STRING ? bit : 0;
    uint64_t null = store->may_be_null ? bit : 0;
    return (struct effect){string & ~null, zero, bit & ~zero, null};
}

/* What is certain of a store's companions: the stores that run whenever it does. */
static struct effect effect_of_companions(const struct slicer *s, size_t index)
{
    const struct slice_store *stores = s->stores.items, *store = &stores[index];
    struct effect all = {0};
    for (size_t i = index - MIN_OF(index, MOST_APART);
         i < MIN_OF(s->stores.count, index + MOST_APART); i++) {
        if (stores[i].faults > store->faults || !path_implies(store->tests, stores[i].tests))
            continue;
        struct effect one = effect_of(&stores[i]);
        all.fills |= one.fills;
        all.clears |= one.clears;
    }
    return all;
}

/* Notes that each of the `variables` may be set while any of the `strings` is NULL. */
static void separate(struct slicer *s, uint64_t variables, uint64_t strings)
{
    for (uint32_t i = 0; i < MIN_OF(s->program->variable_counts[D_THREAD], SLICE_MAX_MARKS); i++)
        if (variables >> i & 1)
            s->tracked[D_THREAD][i].set_with &= ~strings;
}

/* Updates `holds_null` and `set_with` for the stores of the clause that was just followed. */
static void survey_stores(struct slicer *s)
{
    VECTOR_EACH(store, &s->stores) {
        store->may_be_null = store->place->variable->type->kind == D_TYPE_STRING &&
                             may_be_null(s, store->value, store->tests);
        slicer_tracked(s, store->place->variable)->holds_null |= store->may_be_null;
    }
    uint64_t may_set = 0, may_make_null = 0;
    for (size_t i = 0; i < s->stores.count; i++) {
        const struct slice_store *store = &s->stores.items[i];
        if (!is_thread_variable(store->place))
            continue;
        uint64_t was_set = set_where(s, store->tests);
        struct effect own = effect_of(store), companions = effect_of_companions(s, i);
        separate(s, own.may_set & ~was_set, ~(companions.fills | was_set));
        separate(s, ~companions.clears, own.may_make_null);
        may_set |= own.may_set;
        may_make_null |= own.may_make_null;
    }
    /* Companions are found in any order, so one may undo what another did. */
    separate(s, may_set, may_make_null);
}

/* The first pass finds what holds between clauses, and the second puts it to use. */
void nulls_survey(struct slicer *s)
{
    static const struct slice_probe any = {.id = SLICE_ANY_PROBE, .provider = ""};
    const struct d_program *program = s->program;
    for (uint32_t i = 0; i < program->variable_counts[D_THREAD]; i++)
        s->tracked[D_THREAD][i].set_with = UINT64_MAX;
    s->is_alone = true;
    for (int pass = 0; pass < 2; pass++) {
        s->knows_nulls = pass > 0;
        for (uint32_t i = 0; i < program->clause_count; i++) {
            slicer_start_probe(s, &any);
            follow_clause(s, &program->clauses[i]);
            if (!s->knows_nulls)
                survey_stores(s);
        }
    }
    s->is_alone = false;
}

/* What variables hold as a probe's clauses run, and which of them can have marks. */
#include "dlang/slice/slicer.h"

/* The variable that a place is or lies in; NULL if the place is behind a pointer. */
static const struct d_node *root_of(const struct d_node *place)
{
    while (place->kind == D_NODE_MEMBER || place->kind == D_NODE_ELEMENT)
        place = place->children[0];
    return place->kind == D_NODE_VARIABLE ? place : NULL;
}

static bool points_to_own(const struct slicer *s, const struct d_node *node)
{
    while (node->kind == D_NODE_CONVERT || node->kind == D_NODE_BINARY)
        node = node->children[0];
    if (node->kind == D_NODE_CALL)
        return node->subroutine == D_SUB_ALLOCA || node->subroutine == D_SUB_COPYIN;
    if (node->kind == D_NODE_VARIABLE)
        return slicer_tracked(s, node->variable)->holds_own;
    return node->kind == D_NODE_ADDRESS;
}

static bool survey_node(void *context, const struct d_node *node)
{
    static const struct slice_probe error_probe = {3, "dtrace", "", "", .name = "ERROR"};
    struct slicer *s = context;
    if (node->kind != D_NODE_ADDRESS && node->kind != D_NODE_ASSIGN && node->kind != D_NODE_UPDATE)
        return true;
    const struct d_node *root = root_of(node->children[0]);
    if (!root)
        return true;
    struct tracked *tracked = slicer_tracked(s, root->variable);
    if (node->kind == D_NODE_ADDRESS) {
        tracked->is_aliased = true;
    } else {
        tracked->holds_own |= points_to_own(s, node->children[1]);
        tracked->is_set_on_error |= slice_clause_matches(s->clause, &error_probe);
        threshold_survey(s, tracked, node);
    }
    return true;
}

static bool survey_predicate(void *context, const struct d_node *node)
{
    if (node->kind == D_NODE_VARIABLE)
        slicer_tracked(context, node->variable)->is_tested = true;
    return true;
}

static bool can_mark(const struct tracked *tracked)
{
    const struct d_type *type = tracked->variable->type;
    return tracked->is_tested && !tracked->is_aliased && !tracked->is_set_on_error &&
           !tracked->holds_own && tracked->variable->key_count == 0 &&
           (d_type_is_scalar(type) || type->kind == D_TYPE_STRING);
}

void variables_survey(struct slicer *s)
{
    for (uint32_t i = 0; i < s->program->clause_count; i++) {
        s->clause = &s->program->clauses[i];
        if (s->clause->predicate) {
            d_node_walk(s->clause->predicate, survey_predicate, s);
            d_node_walk(s->clause->predicate, survey_node, s);
        }
        d_node_walk(s->clause->body, survey_node, s);
    }
    for (uint32_t i = 0; i < s->program->variable_counts[D_THREAD]; i++) {
        struct tracked *tracked = &s->tracked[D_THREAD][i];
        if (s->mark_count < SLICE_MAX_MARKS && can_mark(tracked)) {
            tracked->has_mark = true;
            tracked->mark = s->mark_count;
            s->marked[s->mark_count++] = tracked->variable;
        }
    }
}

static const struct term *follow_keys(struct slicer *s, const struct d_node *node, uint32_t first)
{
    if (first == node->child_count)
        return NULL;
    const struct term *key = follow(s, node->children[first]);
    const struct term *others = follow_keys(s, node, first + 1);
    return term_make(&s->terms, (struct term){.kind = TERM_KEYS, .children = {key, others}});
}

static const struct term *follow_place(struct slicer *s, const struct d_node *node)
{
    const struct d_type *type = node->variable->type;
    const struct term *keys = follow_keys(s, node, 0);
    /* The place must not become too deep itself, or a store to it would name no variable. */
    if (keys && keys->depth == TERM_MAX_DEPTH)
        keys = term_unknown(&s->terms, node);
    return term_make(&s->terms,
                     (struct term){.kind = TERM_VARIABLE,
                                   .variable = node->variable,
                                   .size = d_type_is_scalar(type) ? (uint8_t)type->size : 8,
                                   .is_signed = type->is_signed,
                                   .children = {keys}});
}

bool path_implies(const struct term *path, const struct term *test)
{
    if (term_is(test, 1))
        return true;
    while (path != test && path->kind == TERM_AND)
        path = path->children[0];
    return path == test;
}

/* Whether the test is known to hold at this point of the clause. */
static bool holds_here(const struct slicer *s, const struct term *test)
{
    if (test == s->survival)
        return true;
    if (test->kind == TERM_AND && test->children[1] == s->survival)
        test = test->children[0];
    return path_implies(s->path, test);
}

static const struct term *read_element(struct slicer *s, const struct d_node *node,
                                       const struct term *place, const struct term *value)
{
    VECTOR_EACH(store, &s->stores) {
        if (store->place->variable != node->variable)
            continue;
        bool is_same = store->place == place && !(place->contains & TERM_BIT(TERM_UNKNOWN));
        if (is_same && holds_here(s, store->path)) {
            value = store->value;
            continue;
        }
        const struct term *hit = is_same ? store->path : term_unknown(&s->terms, node);
        value = term_choice(&s->terms, hit, store->value, value);
    }
    return value;
}

static const struct term *first_value(struct slicer *s, const struct d_node *node,
                                      const struct term *place)
{
    const struct d_variable *variable = node->variable;
    if (variable->storage == D_CLAUSE && s->is_alone)
        return term_unknown(&s->terms, node);
    if (variable->storage == D_CLAUSE && d_type_is_scalar(variable->type))
        return term_constant(&s->terms, 0);
    if (variable->storage == D_CLAUSE)
        return term_make(&s->terms, (struct term){.kind = TERM_UNSET, .variable = variable});
    if (slicer_tracked(s, variable)->holds_own)
        return term_make(&s->terms, (struct term){.kind = TERM_OWN, .node = node});
    if (d_type_is_scalar(variable->type) || variable->type->kind == D_TYPE_STRING)
        return place;
    return term_unknown(&s->terms, node);
}

static const struct term *read_place(struct slicer *s, const struct d_node *node,
                                     const struct term *place)
{
    const struct tracked *tracked = slicer_tracked(s, node->variable);
    if (tracked->is_aliased || tracked->is_set_on_error)
        return term_unknown(&s->terms, node);
    const struct term *value = tracked->value;
    if (!value)
        return first_value(s, node, place);
    if (node->variable->key_count > 0)
        return read_element(s, node, place, first_value(s, node, place));
    if (value->kind == TERM_CHOICE && holds_here(s, value->children[0]))
        return value->children[1];
    return value;
}

const struct term *follow_variable(struct slicer *s, const struct d_node *node)
{
    return read_place(s, node, follow_place(s, node));
}

static void write_place(struct slicer *s, const struct d_node *node, const struct term *place,
                        const struct term *value)
{
    struct tracked *tracked = slicer_tracked(s, node->variable);
    const struct term *path = s->faults > 0 ? term_and(&s->terms, s->path, s->survival) : s->path;
    if (!tracked->value) {
        SLICER_PUSH(s, assigned, tracked);
        tracked->value = first_value(s, node, place);
    }
    if (node->variable->key_count == 0)
        tracked->value = term_choice(&s->terms, path, value, tracked->value);
    if (place->kind == TERM_VARIABLE)
        SLICER_PUSH(s, stores,
                    (struct slice_store){node, place, value, path, s->path, .faults = s->faults});
}

/*
 * A part of a variable, or memory behind a pointer. Writing is not reading, so it needs nothing.
 * Gives the variable's place, or NULL.
 */
static const struct term *follow_target(struct slicer *s, const struct d_node *target)
{
    if (target->kind == D_NODE_VARIABLE)
        return follow_place(s, target);
    const struct term *place = NULL;
    if (target->kind == D_NODE_MEMBER || target->kind == D_NODE_ELEMENT)
        place = follow_target(s, target->children[0]);
    else
        follow_children(s, target);
    if (target->kind == D_NODE_ELEMENT)
        follow(s, target->children[1]);
    if (target->kind != D_NODE_MEMBER || d_type_is_handle(target->type))
        follow_may_fault(s);
    return place;
}

/* As in the engine, `=` works out its value first and `+=` its place, since either may fault. */
const struct term *follow_assignment(struct slicer *s, const struct d_node *node)
{
    const struct d_node *target = node->children[0], *source = node->children[1];
    const struct term *unknown = term_unknown(&s->terms, node);
    bool is_whole = target->kind == D_NODE_VARIABLE;
    const struct term *value = node->kind == D_NODE_ASSIGN ? follow(s, source) : NULL;
    const struct term *place = follow_target(s, target), *result = value;
    s->hazards++;
    if (node->kind == D_NODE_UPDATE) {
        const struct term *old = is_whole ? read_place(s, target, place) : unknown;
        value = follow_operate(s, node->operation, source->type, follow_wrap(s, old, source->type),
                               follow(s, source));
        value = follow_wrap(s, value, target->type);
        result = !is_whole ? unknown : node->yields_old_value ? old : value;
    }
    const struct d_node *root = root_of(target);
    s->has_written |= !root;
    if (root)
        write_place(s, root, place, is_whole ? value : term_unknown(&s->terms, root));
    return result;
}

/*
 * Runs the clauses of one probe on terms instead of numbers.
 *
 * Both arms of a branch are followed, each under the test that leads to it, and an assignment
 * makes the variable a choice between the new value and the old. So every term speaks of the
 * moment when the probe fired, however many clauses and assignments lie behind it.
 */
#include "dlang/slice/slicer.h"

void follow_may_fault(struct slicer *s)
{
    if (s->has_faulted && !s->has_faulted[s->clause->index])
        return;
    s->faults++;
    s->hazards++;
}

void follow_children(struct slicer *s, const struct d_node *node)
{
    for (uint32_t i = 0; i < node->child_count; i++)
        follow(s, node->children[i]);
}

const struct term *follow_wrap(struct slicer *s, const struct term *term, const struct d_type *type)
{
    return term_wrap(&s->terms, term, type->size, type->is_signed);
}

const struct term *follow_operate(struct slicer *s, enum d_operator operation,
                                  const struct d_type *type, const struct term *left,
                                  const struct term *right)
{
    bool divides = operation == D_OP_DIVIDE || operation == D_OP_REMAINDER;
    if (divides && (right->kind != TERM_CONSTANT || right->value == 0))
        follow_may_fault(s);
    return follow_wrap(s, term_binary(&s->terms, operation, !type->is_signed, left, right), type);
}

static bool is_logical(const struct d_node *node)
{
    if (node->kind == D_NODE_LOGICAL)
        return node->operation != D_OP_XOR;
    return node->kind == D_NODE_UNARY && node->operation == D_OP_NOT;
}

/* A hazard is pinned to the smallest test that has it, since the tests before it still filter. */
static const struct term *follow_test(struct slicer *s, const struct d_node *node)
{
    uint32_t hazards = s->hazards;
    const struct term *test = term_test(&s->terms, follow(s, node));
    if (s->hazards == hazards || is_logical(node))
        return test;
    return term_make(&s->terms, (struct term){.kind = TERM_RISKY, .children = {test}});
}

/* Code that cannot run here is passed over, and gives 0. */
static const struct term *follow_if(struct slicer *s, const struct term *test,
                                    const struct term *(*how)(struct slicer *,
                                                              const struct d_node *),
                                    const struct d_node *node)
{
    if (term_is(test, 0))
        return test;
    const struct term *outer = s->path;
    s->path = term_and(&s->terms, outer, test);
    const struct term *value = how(s, node);
    s->path = outer;
    return value;
}

static const struct term *follow_logical(struct slicer *s, const struct d_node *node)
{
    struct terms *terms = &s->terms;
    const struct term *left = follow_test(s, node->children[0]);
    const struct d_node *right = node->children[1];
    if (node->operation == D_OP_AND)
        return term_and(terms, left, follow_if(s, left, follow_test, right));
    if (node->operation == D_OP_OR)
        return term_or(terms, left, follow_if(s, term_not(terms, left), follow_test, right));
    return term_binary(terms, D_OP_NOT_EQUAL, false, left, follow_test(s, right));
}

static const struct term *follow_choice(struct slicer *s, const struct d_node *node)
{
    const struct term *test = follow_test(s, node->children[0]);
    const struct term *then = follow_if(s, test, follow, node->children[1]);
    const struct term *otherwise =
        follow_if(s, term_not(&s->terms, test), follow, node->children[2]);
    return term_choice(&s->terms, test, then, otherwise);
}

static const struct term *follow_unary(struct slicer *s, const struct d_node *node)
{
    if (node->operation == D_OP_NOT)
        return term_not(&s->terms, follow_test(s, node->children[0]));
    const struct term *operand = follow(s, node->children[0]);
    if (node->operation == D_OP_NEGATE)
        return follow_operate(s, D_OP_SUBTRACT, node->type, term_constant(&s->terms, 0), operand);
    return follow_operate(s, D_OP_BIT_XOR, node->type, operand,
                          term_constant(&s->terms, UINT64_MAX));
}

/* The test that two strings are equal, or NULL if only the analyzer can tell. */
static const struct term *strings_equal(struct slicer *s, const struct term *left,
                                        const struct term *right)
{
    size_t strsize = (size_t)s->program->options.values[D_OPTION_STRSIZE];
    if (term_is(right, 0) && (left->kind == TERM_VARIABLE || left->kind == TERM_CHOICE))
        return term_binary(&s->terms, D_OP_EQUAL, false, left, right);
    if (right->kind != TERM_STRING)
        return NULL;
    if (left->kind == TERM_STRING)
        return term_constant(&s->terms, strncmp(left->text, right->text, strsize) == 0);
    if (left->kind != TERM_NAME || strsize < THREAD_NAME_SIZE)
        return NULL;
    if (strlen(right->text) >= THREAD_NAME_SIZE)
        return term_constant(&s->terms, 0);
    return term_make(&s->terms,
                     (struct term){TERM_IS_NAMED, .value = left->value, .text = right->text});
}

static const struct term *compare_strings(struct slicer *s, const struct d_node *node,
                                          const struct term *left, const struct term *right)
{
    const struct term *equal = NULL;
    if (node->operation == D_OP_EQUAL || node->operation == D_OP_NOT_EQUAL) {
        equal = strings_equal(s, left, right);
        equal = equal ? equal : strings_equal(s, right, left);
    }
    if (!equal)
        return term_unknown(&s->terms, node);
    return node->operation == D_OP_EQUAL ? equal : term_not(&s->terms, equal);
}

static const struct term *follow_binary(struct slicer *s, const struct d_node *node)
{
    const struct d_type *type = node->children[0]->type;
    const struct term *left = follow(s, node->children[0]);
    const struct term *right = follow(s, node->children[1]);
    if (!d_type_is_scalar(type))
        return compare_strings(s, node, left, right);
    return follow_operate(s, node->operation, type, left, right);
}

static const struct term *follow_leaf(struct slicer *s, const struct d_node *node)
{
    static const enum term_kind kinds[] = {
        [D_NODE_INTEGER] = TERM_CONSTANT,
        [D_NODE_STRING] = TERM_STRING,
        [D_NODE_ARGUMENT] = TERM_ARGUMENT,
        [D_NODE_KERNEL_SYMBOL] = TERM_SYMBOL,
    };
    struct term shape = {.kind = kinds[node->kind]};
    if (shape.kind != TERM_STRING)
        shape.value = node->integer;
    if (shape.kind == TERM_STRING || shape.kind == TERM_SYMBOL)
        shape.text = node->text;
    return term_make(&s->terms, shape);
}

static const struct term *follow_convert(struct slicer *s, const struct d_node *node)
{
    return follow_wrap(s, follow(s, node->children[0]), node->type);
}

static const struct term *follow_sequence(struct slicer *s, const struct d_node *node)
{
    follow(s, node->children[0]);
    return follow(s, node->children[1]);
}

static const struct term *follow_address(struct slicer *s, const struct d_node *node)
{
    follow_children(s, node);
    follow_may_fault(s); /* a string is copied, and there may be no room */
    return term_make(&s->terms, (struct term){.kind = TERM_OWN, .node = node});
}

static const struct term *follow_compose(struct slicer *s, const struct d_node *node)
{
    follow_may_fault(s); /* there may be no room for the struct */
    follow_children(s, node);
    return term_unknown(&s->terms, node);
}

typedef const struct term *follower(struct slicer *s, const struct d_node *node);

static follower *const followers[D_NODE_BLOCK + 1] = {
    [D_NODE_INTEGER] = follow_leaf,       [D_NODE_STRING] = follow_leaf,
    [D_NODE_BUILTIN] = follow_builtin,    [D_NODE_ARGUMENT] = follow_leaf,
    [D_NODE_FACT] = follow_fact,          [D_NODE_FILE_FACT] = follow_fact,
    [D_NODE_KERNEL_SYMBOL] = follow_leaf, [D_NODE_VARIABLE] = follow_variable,
    [D_NODE_MEMBER] = follow_part,        [D_NODE_ELEMENT] = follow_part,
    [D_NODE_LOAD] = follow_load,          [D_NODE_ADDRESS] = follow_address,
    [D_NODE_CONVERT] = follow_convert,    [D_NODE_TO_STRING] = follow_to_string,
    [D_NODE_UNARY] = follow_unary,        [D_NODE_BINARY] = follow_binary,
    [D_NODE_LOGICAL] = follow_logical,    [D_NODE_CHOICE] = follow_choice,
    [D_NODE_SEQUENCE] = follow_sequence,  [D_NODE_CALL] = follow_call,
    [D_NODE_ASSIGN] = follow_assignment,  [D_NODE_UPDATE] = follow_assignment,
    [D_NODE_ACTION] = follow_action,      [D_NODE_IF] = follow_choice,
    [D_NODE_COMPOSE] = follow_compose,
};

const struct term *follow(struct slicer *s, const struct d_node *node)
{
    if (followers[node->kind])
        return followers[node->kind](s, node);
    follow_children(s, node);
    return term_unknown(&s->terms, node);
}

/* Under -x cpu, no clause runs on any other. */
static const struct term *first_path(struct slicer *s)
{
    int64_t only = s->program->options.values[D_OPTION_CPU];
    if (only < 0)
        return term_constant(&s->terms, 1);
    const struct term cpu = {
        .kind = TERM_BUILTIN, .value = D_VAR_CPU, .size = 4, .is_signed = true};
    return term_binary(&s->terms, D_OP_EQUAL, false, term_make(&s->terms, cpu),
                       term_constant(&s->terms, (uint64_t)only));
}

void follow_clause(struct slicer *s, const struct d_clause *clause)
{
    s->clause = clause;
    s->faults = 0;
    s->survival =
        term_make(&s->terms, (struct term){.kind = TERM_UNKNOWN, .node = clause->body, .value = 1});
    s->path = first_path(s);
    if (clause->predicate) {
        const struct term *test = follow_test(s, clause->predicate);
        s->path = term_and(&s->terms, s->path, test);
    }
    SLICER_PUSH(s, predicates, s->path);
    if (!term_is(s->path, 0))
        follow(s, clause->body);
}

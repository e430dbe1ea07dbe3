#include "dlang/slice/term.h"

/* It has forgotten what it was made of, which may have been risky. */
static const struct term too_complex = {.kind = TERM_UNKNOWN,
                                        .size = 8,
                                        .contains = TERM_BIT(TERM_UNKNOWN) | TERM_BIT(TERM_RISKY),
                                        .cost = 1,
                                        .depth = 1};

void terms_free(struct terms *terms)
{
    interner_free(&terms->terms);
    interner_free(&terms->texts);
}

static const void *intern(struct terms *terms, struct interner *set, const void *bytes, size_t size)
{
    uint32_t number = interner_add(set, bytes, size);
    if (number != INTERNER_NONE)
        return set->entries.items[number].bytes;
    terms->failed = true;
    return NULL;
}

/* `of` has the origins of the children. */
static uint32_t origin_of(const struct term *term, const uint32_t of[3])
{
    if (term->kind == TERM_COPY || term->kind == TERM_OWN)
        return TERM_BIT(term->kind);
    if (term->kind == TERM_CHOICE)
        return of[1] | of[2];
    /* The difference of two such pointers is a plain number. */
    bool moves = term->operation == D_OP_ADD || term->operation == D_OP_SUBTRACT;
    return term->kind == TERM_BINARY && moves ? of[0] ^ of[1] : 0;
}

static void summarize(struct term *term)
{
    uint32_t origins[COUNT_OF(term->children)] = {0};
    term->contains = TERM_BIT(term->kind);
    term->cost = term->depth = 1;
    for (size_t i = 0; i < COUNT_OF(term->children) && term->children[i]; i++) {
        const struct term *child = term->children[i];
        term->contains |= child->contains;
        term->cost = MIN_OF(term->cost + child->cost, UINT32_MAX / 4);
        term->depth = MAX_OF(term->depth, child->depth + 1);
        origins[i] = child->origin;
    }
    term->origin = origin_of(term, origins);
}

const struct term *term_make(struct terms *terms, struct term shape)
{
    /* The bytes are the key, so the padding must be zero. */
    struct term term;
    memset(&term, 0, sizeof term);
    term.kind = shape.kind;
    term.operation = shape.operation;
    term.size = shape.size ? shape.size : 8;
    term.is_signed = shape.is_signed && term.size < 8;
    term.is_unsigned_operation = shape.is_unsigned_operation;
    term.is_user = shape.is_user;
    term.is_of_set_variable = shape.is_of_set_variable;
    term.value = shape.value;
    term.text = shape.text ? intern(terms, &terms->texts, shape.text, strlen(shape.text)) : NULL;
    term.variable = shape.variable;
    term.node = shape.node;
    memcpy(term.children, shape.children, sizeof term.children);
    summarize(&term);
    const struct term *shared =
        terms->failed ? NULL : intern(terms, &terms->terms, &term, sizeof term);
    if (shared && term.depth > TERM_MAX_DEPTH) {
        /* The address keeps unequal terms apart once their parts are forgotten. */
        memcpy(&term, &too_complex, sizeof term);
        term.value = (uintptr_t)shared;
        shared = intern(terms, &terms->terms, &term, sizeof term);
    }
    return shared ? shared : &too_complex;
}

const struct term *term_constant(struct terms *terms, uint64_t value)
{
    return term_make(terms, (struct term){.kind = TERM_CONSTANT, .value = value});
}

const struct term *term_unknown(struct terms *terms, const struct d_node *node)
{
    return term_make(terms, (struct term){.kind = TERM_UNKNOWN, .node = node});
}

static bool is_test(const struct term *term)
{
    const uint32_t tests = TERM_BIT(TERM_IS_NAMED) | TERM_BIT(TERM_NOT) | TERM_BIT(TERM_AND) |
                           TERM_BIT(TERM_OR) | TERM_BIT(TERM_MARK) | TERM_BIT(TERM_ELAPSED) |
                           TERM_BIT(TERM_RISKY);
    return (TERM_BIT(term->kind) & tests) || term_is_comparison(term);
}

static bool fits(const struct term *term, uint32_t size, bool is_signed)
{
    if (size >= 8 || is_test(term))
        return true;
    if (term->is_signed == is_signed)
        return term->size <= size;
    return is_signed && term->size < size;
}

const struct term *term_wrap(struct terms *terms, const struct term *term, uint32_t size,
                             bool is_signed)
{
    if (fits(term, size, is_signed))
        return term;
    if (term->kind == TERM_CONSTANT) {
        const struct d_type type = {.size = size, .is_signed = is_signed};
        return term_constant(terms, d_type_wrap(&type, term->value));
    }
    return term_make(terms, (struct term){.kind = TERM_WRAP,
                                          .size = (uint8_t)size,
                                          .is_signed = is_signed,
                                          .children = {term}});
}

static bool is_never_negative(const struct term *term)
{
    if (term->kind == TERM_CONSTANT)
        return (int64_t)term->value >= 0;
    return is_test(term) || (term->size < 8 && !term->is_signed);
}

static bool depends_on_sign(enum d_operator operation)
{
    return operation == D_OP_DIVIDE || operation == D_OP_REMAINDER ||
           operation == D_OP_SHIFT_RIGHT || operation >= D_OP_LESS;
}

/* The operator that gives the same result with its operands exchanged, if there is one. */
static bool mirror(enum d_operator *operation)
{
    static const enum d_operator mirrored[D_OP_AND] = {
        [D_OP_ADD] = D_OP_ADD,
        [D_OP_MULTIPLY] = D_OP_MULTIPLY,
        [D_OP_BIT_AND] = D_OP_BIT_AND,
        [D_OP_BIT_OR] = D_OP_BIT_OR,
        [D_OP_BIT_XOR] = D_OP_BIT_XOR,
        [D_OP_EQUAL] = D_OP_EQUAL,
        [D_OP_NOT_EQUAL] = D_OP_NOT_EQUAL,
        [D_OP_LESS] = D_OP_GREATER,
        [D_OP_LESS_EQUAL] = D_OP_GREATER_EQUAL,
        [D_OP_GREATER] = D_OP_LESS,
        [D_OP_GREATER_EQUAL] = D_OP_LESS_EQUAL,
    };
    if (mirrored[*operation] == D_OP_NEGATE)
        return false;
    *operation = mirrored[*operation];
    return true;
}

enum d_operator term_opposite(enum d_operator comparison)
{
    static const enum d_operator opposites[] = {
        [D_OP_EQUAL] = D_OP_NOT_EQUAL,    [D_OP_NOT_EQUAL] = D_OP_EQUAL,
        [D_OP_LESS] = D_OP_GREATER_EQUAL, [D_OP_LESS_EQUAL] = D_OP_GREATER,
        [D_OP_GREATER] = D_OP_LESS_EQUAL, [D_OP_GREATER_EQUAL] = D_OP_LESS,
    };
    return opposites[comparison];
}

/* NULL if there is no simpler form. */
static const struct term *simplify(struct terms *terms, enum d_operator operation, bool is_unsigned,
                                   const struct term *left, uint64_t right)
{
    const struct d_type type = {.size = 8, .is_signed = !is_unsigned};
    uint64_t result;
    if (left->kind == TERM_CONSTANT &&
        d_operator_apply(operation, &type, left->value, right, &result))
        return term_constant(terms, result);
    if (operation == D_OP_ADD && left->kind == TERM_BINARY && left->operation == D_OP_ADD &&
        left->children[1]->kind == TERM_CONSTANT)
        return term_offset(terms, left->children[0], left->children[1]->value + right);
    if (right != 0)
        return NULL;
    if (operation == D_OP_ADD || operation == D_OP_SHIFT_LEFT || operation == D_OP_SHIFT_RIGHT)
        return left;
    if (operation == D_OP_GREATER && is_unsigned)
        return term_test(terms, left);
    if (operation == D_OP_NOT_EQUAL && is_test(left))
        return left;
    return operation == D_OP_EQUAL && is_test(left) ? term_not(terms, left) : NULL;
}

const struct term *term_binary(struct terms *terms, enum d_operator operation, bool is_unsigned,
                               const struct term *left, const struct term *right)
{
    if (left->kind == TERM_CONSTANT && right->kind != TERM_CONSTANT && mirror(&operation))
        return term_binary(terms, operation, is_unsigned, right, left);
    if (right->kind == TERM_CONSTANT) {
        const struct term *simple = simplify(terms, operation, is_unsigned, left, right->value);
        if (simple)
            return simple;
    }
    if (!depends_on_sign(operation) || (is_never_negative(left) && is_never_negative(right)))
        is_unsigned = false;
    return term_make(terms, (struct term){.kind = TERM_BINARY,
                                          .operation = operation,
                                          .is_unsigned_operation = is_unsigned,
                                          .children = {left, right}});
}

const struct term *term_offset(struct terms *terms, const struct term *address, uint64_t offset)
{
    return term_binary(terms, D_OP_ADD, false, address, term_constant(terms, offset));
}

const struct term *term_test(struct terms *terms, const struct term *term)
{
    return term_binary(terms, D_OP_NOT_EQUAL, false, term, term_constant(terms, 0));
}

const struct term *term_not(struct terms *terms, const struct term *test)
{
    if (test->kind == TERM_CONSTANT)
        return term_constant(terms, !test->value);
    if (test->kind == TERM_NOT)
        return test->children[0];
    if (!term_is_comparison(test))
        return term_make(terms, (struct term){.kind = TERM_NOT, .children = {test}});
    struct term opposite = *test;
    opposite.operation = term_opposite(test->operation);
    return term_make(terms, opposite);
}

/* Whether `part` is an operand of a chain of `kind`. */
static bool is_in_chain(const struct term *chain, enum term_kind kind, const struct term *part)
{
    for (; chain != part && chain->kind == kind; chain = chain->children[0]) {
        if (chain->children[1] == part)
            return true;
    }
    return chain == part;
}

/* `decisive` is the value of an operand that settles the result. */
static const struct term *join(struct terms *terms, enum term_kind kind, uint64_t decisive,
                               const struct term *left, const struct term *right)
{
    if (left->kind == TERM_CONSTANT)
        return left->value == decisive ? left : right;
    if (term_is(right, !decisive))
        return left;
    if (is_in_chain(left, kind, right))
        return left;
    if (right->kind == TERM_CONSTANT && !(left->contains & TERM_BIT(TERM_RISKY)))
        return right;
    return term_make(terms, (struct term){.kind = kind, .children = {left, right}});
}

const struct term *term_and(struct terms *terms, const struct term *left, const struct term *right)
{
    return join(terms, TERM_AND, 0, left, right);
}

const struct term *term_or(struct terms *terms, const struct term *left, const struct term *right)
{
    return join(terms, TERM_OR, 1, left, right);
}

const struct term *term_choice(struct terms *terms, const struct term *test,
                               const struct term *then, const struct term *otherwise)
{
    if (test->kind == TERM_CONSTANT)
        return test->value ? then : otherwise;
    if (then == otherwise)
        return then;
    return term_make(terms,
                     (struct term){.kind = TERM_CHOICE, .children = {test, then, otherwise}});
}

/* The expressions that reach beyond an event's arguments, and what each needs from the event. */
#include "base/probe_names.h"
#include "dlang/slice/slicer.h"

enum {
    MOST_OPERANDS = 3,
    IPV4_SIZE = 4,
    IPV6_SIZE = 16,
    ETHERNET_LINK = 1,
    ETHERNET_SIZE = 6,
    LONGEST_LINK_SIZE = 20,
    IPV4_FAMILY = 2,
    THREAD_NEEDS = D_NEEDS_PSARGS | D_NEEDS_CWD | D_NEEDS_ROOT | D_NEEDS_CGROUP | D_NEEDS_ANCESTORS,
};

static void add_need(struct slicer *s, const struct d_node *node, struct slice_need need)
{
    need.clause = s->clause;
    need.node = node;
    need.path = s->path;
    SLICER_PUSH(s, needs, need);
}

static uint32_t frames_of(const struct slicer *s, const struct d_node *node, enum d_option option)
{
    if (node->kind == D_NODE_BUILTIN)
        return node->builtin == D_VAR_CALLER || node->builtin == D_VAR_UCALLER ? 2 : 0;
    if (node->child_count > 0 && node->children[0]->integer > 0)
        return (uint32_t)node->children[0]->integer;
    if (node->subroutine == D_SUB_JSTACK)
        option = D_OPTION_JSTACKFRAMES;
    return (uint32_t)MIN_OF(s->program->options.values[option], INT32_MAX);
}

static void add_listed_needs(struct slicer *s, const struct d_node *node)
{
    uint32_t needs = d_node_builtin(node)->needs;
    if (needs & D_NEEDS_STACK)
        add_need(
            s, node,
            (struct slice_need){NEED_STACK, .frames = frames_of(s, node, D_OPTION_STACKFRAMES)});
    /* An unreadable stack sets every mark, but it can still come between two stores. */
    if ((needs & D_NEEDS_STACK) && s->is_alone)
        follow_may_fault(s);
    if (needs & D_NEEDS_USER_STACK)
        add_need(s, node,
                 (struct slice_need){NEED_USER_STACK,
                                     .frames = frames_of(s, node, D_OPTION_USTACKFRAMES)});
    if (needs & D_NEEDS_VTIMESTAMP)
        add_need(s, node, (struct slice_need){.kind = NEED_VTIMESTAMP});
    if (needs & THREAD_NEEDS)
        add_need(s, node, (struct slice_need){NEED_THREAD, .thread_needs = needs & THREAD_NEEDS});
}

static const struct term *typed_leaf(struct slicer *s, struct term shape, const struct d_type *type)
{
    shape.size = (uint8_t)type->size;
    shape.is_signed = type->is_signed;
    return term_make(&s->terms, shape);
}

static const char *probe_part(const struct slice_probe *probe, enum d_builtin_variable which)
{
    const char *const parts[] = {probe->provider, probe->module, probe->function, probe->name};
    return parts[which - D_VAR_PROBEPROV];
}

static const struct term *follow_thread_variable(struct slicer *s, const struct d_node *node)
{
    const struct thread_member *member = d_node_builtin(node)->member;
    if (!member->is_filterable)
        return term_unknown(&s->terms, node);
    if (member->reader == READS_NAME)
        return term_make(&s->terms, (struct term){TERM_NAME, .value = node->builtin});
    return typed_leaf(s, (struct term){TERM_BUILTIN, .value = node->builtin}, node->type);
}

const struct term *follow_builtin(struct slicer *s, const struct d_node *node)
{
    add_listed_needs(s, node);
    if (d_node_builtin(node)->member)
        return follow_thread_variable(s, node);
    /* One program may serve the same probe in many processes, where these two differ. */
    bool varies = node->builtin == D_VAR_ID || node->builtin == D_VAR_PROBEPROV;
    bool is_known =
        s->probe->id != SLICE_ANY_PROBE && !(varies && probe_is_in_process(s->probe->provider));
    switch (node->builtin) {
    case D_VAR_CPU:
    case D_VAR_ERRNO:
        return typed_leaf(s, (struct term){TERM_BUILTIN, .value = node->builtin}, node->type);
    case D_VAR_ID:
        return is_known ? term_constant(&s->terms, s->probe->id) : term_unknown(&s->terms, node);
    case D_VAR_PROBEPROV:
    case D_VAR_PROBEMOD:
    case D_VAR_PROBEFUNC:
    case D_VAR_PROBENAME:
        if (!is_known)
            return term_unknown(&s->terms, node);
        return term_make(&s->terms,
                         (struct term){TERM_STRING, .text = probe_part(s->probe, node->builtin)});
    default:
        return term_unknown(&s->terms, node);
    }
}

const struct term *follow_fact(struct slicer *s, const struct d_node *node)
{
    if (node->kind == D_NODE_FILE_FACT) {
        const struct term *descriptor = follow(s, node->children[0]);
        add_need(s, node,
                 (struct slice_need){NEED_FILE, .name = node->text, .address = descriptor});
        return term_unknown(&s->terms, node);
    }
    add_need(s, node, (struct slice_need){NEED_FACT, .name = node->text});
    if (d_type_is_scalar(node->type))
        return follow_wrap(s, term_make(&s->terms, (struct term){TERM_FACT, .text = node->text}),
                           node->type);
    follow_may_fault(s);
    return term_unknown(&s->terms, node);
}

static void need_memory(struct slicer *s, const struct d_node *node, struct slice_need need)
{
    follow_may_fault(s);
    if (!term_is_null_page(need.address))
        add_need(s, node, need);
}

/* What D reads through a pointer is the kernel's memory, unless the pointer is to a copy. */
static void read_through(struct slicer *s, const struct d_node *node, const struct term *pointer,
                         const struct term *size, bool is_text)
{
    if (pointer->origin)
        follow_may_fault(s);
    else
        need_memory(s, node,
                    (struct slice_need){NEED_KERNEL_MEMORY, .address = pointer, .size = size,
                                        .is_text = is_text});
}

static const struct term *string_size(struct slicer *s)
{
    return term_constant(&s->terms, (uint64_t)s->program->options.values[D_OPTION_STRSIZE]);
}

/* Text ends by itself, so a bound that turns on variables is not worth keeping them for. */
static const struct term *text_size(struct slicer *s, const struct term *bound)
{
    const struct term *most = string_size(s);
    if (!term_has_only(bound, TERMS_COMPUTABLE & ~TERM_BIT(TERM_VARIABLE)))
        return most;
    return bound->kind == TERM_CONSTANT && bound->value > most->value ? most : bound;
}

/* Turns a pointer into filled memory into one to where the bytes came from. */
static const struct term *trace_to_source(struct slicer *s, const struct term *pointer)
{
    if (pointer->kind == TERM_BINARY && (pointer->children[0]->origin & TERM_BIT(TERM_OWN)))
        return term_binary(&s->terms, pointer->operation, false,
                           trace_to_source(s, pointer->children[0]), pointer->children[1]);
    for (size_t i = s->filled.count; i-- > 0;) {
        if (s->filled.items[i].own == pointer)
            return s->filled.items[i].source;
    }
    return pointer;
}

static const struct term *take_bits(struct slicer *s, const struct term *unit,
                                    const struct d_node *node)
{
    struct terms *terms = &s->terms;
    uint32_t spare = 64U - node->access.bit_width;
    const struct term *high = term_binary(terms, D_OP_SHIFT_LEFT, false, unit,
                                          term_constant(terms, spare - node->access.bit_offset));
    return term_binary(terms, D_OP_SHIFT_RIGHT, !node->type->is_signed, high,
                       term_constant(terms, spare));
}

static const struct term *value_at(struct slicer *s, const struct d_node *node,
                                   const struct term *pointer)
{
    pointer = trace_to_source(s, pointer);
    /* A proof about NULL may not take two loads for equal, since D can write to its copies. */
    if ((pointer->origin & TERM_BIT(TERM_OWN)) || s->is_alone)
        return term_unknown(&s->terms, node);
    if (!d_type_is_scalar(node->type))
        return term_make(&s->terms, (struct term){TERM_BLOCK, .children = {pointer}});
    /* After a write, loads from one address may differ, so each is a term of its own. */
    const struct term load = {TERM_LOAD, .is_user = pointer->origin != 0,
                              .node = s->has_written ? node : NULL, .children = {pointer}};
    const struct term *value = typed_leaf(s, load, node->type);
    bool is_bit_field = node->kind != D_NODE_ELEMENT && node->access.bit_width > 0;
    return is_bit_field ? take_bits(s, value, node) : value;
}

const struct term *follow_load(struct slicer *s, const struct d_node *node)
{
    const struct term *pointer =
        term_offset(&s->terms, follow(s, node->children[0]), node->access.offset);
    read_through(s, node, pointer, term_constant(&s->terms, node->type->size),
                 node->type->kind == D_TYPE_STRING);
    return value_at(s, node, pointer);
}

const struct term *follow_part(struct slicer *s, const struct d_node *node)
{
    struct terms *terms = &s->terms;
    const struct term *block = follow(s, node->children[0]), *offset;
    if (node->kind == D_NODE_ELEMENT) {
        offset = term_binary(terms, D_OP_MULTIPLY, false, follow(s, node->children[1]),
                             term_constant(terms, node->type->size));
        follow_may_fault(s);
    } else {
        offset = term_constant(terms, node->access.offset);
    }
    if (d_type_is_handle(node->type))
        follow_may_fault(s);
    if (block->kind != TERM_BLOCK)
        return term_unknown(terms, node);
    return value_at(s, node, term_binary(terms, D_OP_ADD, false, block->children[0], offset));
}

const struct term *follow_to_string(struct slicer *s, const struct d_node *node)
{
    const struct term *source = follow(s, node->children[0]);
    if (d_type_is_scalar(node->children[0]->type))
        read_through(s, node, source, string_size(s), true);
    else if (node->children[0]->type->size == 0)
        follow_may_fault(s); /* a flexible array may start where D's memory ends */
    return term_unknown(&s->terms, node);
}

/* Missing operands are unknown. */
static void follow_operands(struct slicer *s, const struct d_node *node,
                            const struct term *operands[MOST_OPERANDS])
{
    for (uint32_t i = 0; i < MAX_OF(node->child_count, MOST_OPERANDS); i++) {
        const struct term *value =
            i < node->child_count ? follow(s, node->children[i]) : term_unknown(&s->terms, node);
        if (i < node->child_count)
            follow_string_use(s, node->children[i], value);
        if (i < MOST_OPERANDS)
            operands[i] = value;
    }
}

static const struct term *copy_in(struct slicer *s, const struct d_node *node,
                                  const struct term *address, const struct term *size)
{
    need_memory(s, node,
                (struct slice_need){NEED_USER_MEMORY, .address = address, .size = size,
                                    .is_text = node->subroutine == D_SUB_COPYINSTR});
    return term_make(&s->terms, (struct term){TERM_COPY, .children = {address}});
}

static const struct term *address_size(struct slicer *s, const struct d_node *node,
                                       const struct term *family)
{
    bool is_short = node->subroutine == D_SUB_INET_NTOA || (family && term_is(family, IPV4_FAMILY));
    return term_constant(&s->terms, is_short ? IPV4_SIZE : IPV6_SIZE);
}

static bool never_faults(const struct d_node *node)
{
    return d_type_is_handle(node->type) || node->subroutine == D_SUB_PROGENYOF ||
           (node->subroutine >= D_SUB_GETMAJOR && node->subroutine <= D_SUB_NTOHLL);
}

static void need_symbol(struct slicer *s, const struct d_node *node, const struct term *address)
{
    bool is_user = node->type->kind >= D_TYPE_USER_SYMBOL;
    add_need(
        s, node,
        (struct slice_need){is_user ? NEED_USER_SYMBOL : NEED_KERNEL_SYMBOL, .address = address});
}

static const struct term *swap_bytes(struct slicer *s, const struct term *value, uint32_t size)
{
    struct terms *terms = &s->terms;
    const struct term *swapped = term_constant(terms, 0);
    for (uint64_t i = 0; i < size; i++) {
        const struct term *byte =
            term_binary(terms, D_OP_SHIFT_RIGHT, true, value, term_constant(terms, 8 * i));
        byte = term_binary(terms, D_OP_SHIFT_LEFT, false, term_wrap(terms, byte, 1, false),
                           term_constant(terms, 8 * (size - 1 - i)));
        swapped = term_binary(terms, D_OP_ADD, false, swapped, byte);
    }
    return swapped;
}

const struct term *follow_call(struct slicer *s, const struct d_node *node)
{
    const struct term *in[MOST_OPERANDS];
    follow_operands(s, node, in);
    add_listed_needs(s, node);
    if (!never_faults(node))
        follow_may_fault(s);
    if (node->type->kind >= D_TYPE_SYMBOL)
        need_symbol(s, node, in[0]);
    if (node->subroutine >= D_SUB_HTONS && node->subroutine <= D_SUB_NTOHLL)
        return follow_wrap(s, swap_bytes(s, in[0], node->type->size), node->type);
    switch (node->subroutine) {
    case D_SUB_ALLOCA:
        return term_make(&s->terms, (struct term){TERM_OWN, .node = node});
    case D_SUB_COPYIN:
        return copy_in(s, node, in[0], in[1]);
    case D_SUB_COPYINSTR:
        copy_in(s, node, in[0], text_size(s, in[1]));
        break;
    case D_SUB_COPYINTO: {
        const struct term *copy = copy_in(s, node, in[0], in[1]);
        SLICER_PUSH(s, filled, (struct filled){in[2], copy});
        s->has_written = true;
        break;
    }
    case D_SUB_BCOPY: {
        const struct term *source = trace_to_source(s, in[0]);
        read_through(s, node, in[0], in[2], false);
        SLICER_PUSH(s, filled, (struct filled){in[1], source});
        s->has_written = true;
        break;
    }
    case D_SUB_INET_NTOA:
    case D_SUB_INET_NTOA6:
        read_through(s, node, in[0], address_size(s, node, NULL), false);
        break;
    case D_SUB_LINK_NTOP: {
        uint64_t size = term_is(in[0], ETHERNET_LINK) ? ETHERNET_SIZE : LONGEST_LINK_SIZE;
        read_through(s, node, in[1], term_constant(&s->terms, size), false);
        break;
    }
    case D_SUB_INET_NTOP:
        read_through(s, node, in[1], address_size(s, node, in[0]), false);
        break;
    default:
        break;
    }
    return term_unknown(&s->terms, node);
}

const struct term *follow_action(struct slicer *s, const struct d_node *node)
{
    const struct term *in[MOST_OPERANDS];
    follow_operands(s, node, in);
    const struct d_type *type = node->child_count > 0 ? node->children[0]->type : node->type;
    if (node->action == D_ACTION_TRACEMEM && d_type_is_scalar(type))
        read_through(s, node, in[0], in[1], false);
    if (node->action == D_ACTION_PRINT && type->kind == D_TYPE_POINTER && type->target->size > 0)
        read_through(s, node, in[0], term_constant(&s->terms, type->target->size), false);
    if (node->action == D_ACTION_TRACEMEM ||
        (node->action >= D_ACTION_SPECULATE && node->action <= D_ACTION_DISCARD))
        follow_may_fault(s);
    return term_unknown(&s->terms, node);
}

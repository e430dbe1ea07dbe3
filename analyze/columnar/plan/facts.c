/* Lowers what an event says, and the subroutines that depend on their operands alone. */
#include "analyze/columnar/plan/lower.h"
#include "analyze/engine/storage/threads.h"

#include "analyze/binding.h"
#include "analyze/engine/share.h"
#include "format/lacks.h"

static uint32_t field_step(struct lowering *lowering, uint32_t field)
{
    return graph_leaf(&lowering->graph, STEP_FIELD, field);
}

/* Derived facts depend on the order of events, which only the ordered engine keeps. */
static uint32_t lower_derived(struct lowering *lowering, const struct d_node *node)
{
    return lower_obstacle(lowering, node, "a fact that is derived from other events");
}

/* A constant, or a field's value as it was recorded. Events that lack the fact are handed back. */
static uint32_t lower_binding(struct lowering *lowering, const struct d_node *node,
                              struct binding binding)
{
    lowering->is_particular |= node->kind != D_NODE_ARGUMENT;
    switch (binding.kind) {
    case BINDING_CONSTANT:
        return binding.text ? lower_literal(lowering, binding.text)
                            : graph_constant(&lowering->graph, binding.number);
    case BINDING_FIELD:
        return field_step(lowering, binding.field);
    case BINDING_DERIVED:
        return lower_derived(lowering, node);
    default:
        lower_fault(lowering, STEP_ONE);
        return STEP_ZERO;
    }
}

static uint32_t look_up(struct lowering *lowering, enum step_kind kind, uint64_t immediate,
                        uint32_t operand)
{
    return graph_add(&lowering->graph, kind, immediate, operand, STEP_ZERO, STEP_ZERO);
}

/* Making a name costs time and memory, so it is done only for the events at hand. */
static uint32_t guarded(struct lowering *lowering, uint32_t value)
{
    return graph_choose(&lowering->graph, lowering->guard, value, STEP_ZERO);
}

static uint64_t string_size(const struct lowering *lowering)
{
    return (uint64_t)lowering->plan->program->options.values[D_OPTION_STRSIZE];
}

static uint32_t blob_text(struct lowering *lowering, uint32_t id, uint64_t most)
{
    lower_fault(lowering, look_up(lowering, STEP_BLOB_LACKS, most, id));
    return look_up(lowering, STEP_BLOB, most, guarded(lowering, id));
}

static uint32_t recorded_as(struct lowering *lowering, const struct d_type *type, uint32_t word)
{
    return d_type_is_scalar(type) ? lower_wrap(lowering, type, word)
                                  : blob_text(lowering, word, string_size(lowering));
}

uint32_t lower_argument(struct lowering *lowering, const struct d_node *node)
{
    return lower_binding(lowering, node, binding_of(lowering->probe, node));
}

uint32_t lower_fact(struct lowering *lowering, const struct d_node *node)
{
    return recorded_as(lowering, node->type,
                       lower_binding(lowering, node, binding_of(lowering->probe, node)));
}

/* The member of the first of the event's files that has the descriptor. */
uint32_t lower_file_fact(struct lowering *lowering, const struct d_node *node)
{
    static const struct d_type descriptor_type = {.kind = D_TYPE_INTEGER, .size = 4};
    struct graph *graph = &lowering->graph;
    uint32_t wanted =
        lower_wrap(lowering, &descriptor_type, lower_value(lowering, node->children[0]));
    uint32_t word = STEP_ZERO, is_found = STEP_ZERO;
    struct file_binding files[BINDING_MAX_FILES];
    uint32_t count = binding_files(lowering->probe, node, files);

    lowering->is_particular = true;
    if (binding_of(lowering->probe, node).derivation != DERIVATION_NONE)
        return lower_derived(lowering, node);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t held =
            lower_wrap(lowering, &descriptor_type, field_step(lowering, files[i].descriptor));
        word = graph_choose(graph, is_found, word, field_step(lowering, files[i].member));
        is_found =
            graph_binary(graph, STEP_OR, is_found, graph_binary(graph, STEP_EQUAL, held, wanted));
    }
    lower_fault(lowering, graph_not(graph, is_found));
    return recorded_as(lowering, node->type, word);
}

static uint32_t thread_variable(struct lowering *lowering, const struct d_node *node)
{
    uint32_t thread = graph_leaf(&lowering->graph, STEP_THREAD, 0);

    if (node->type->kind != D_TYPE_STRING)
        return look_up(lowering, STEP_THREAD_NUMBER, node->builtin, thread);

    uint32_t text = look_up(lowering, STEP_THREAD_TEXT, node->builtin, thread);
    if (thread_member_is_optional(d_builtin_variables[node->builtin].member))
        lower_fault(lowering, graph_not(&lowering->graph, text));
    return text;
}

/* The id of one of the event's stacks, of which `most` frames are wanted. */
static uint32_t stack_id(struct lowering *lowering, const struct d_node *node, bool is_user,
                         uint64_t most)
{
    uint32_t id = lower_binding(
        lowering, node,
        binding_of_need(lowering->probe, is_user ? NEED_USER_STACK : NEED_STACK, node));

    lower_fault(lowering, look_up(lowering, STEP_STACK_LACKS, most, id));
    return id;
}

uint32_t lower_final_value(struct lowering *lowering, const struct d_node *node)
{
    if (node->kind == D_NODE_BUILTIN && node->builtin >= D_VAR_PROBEPROV &&
        node->builtin <= D_VAR_PROBENAME)
        return graph_leaf(&lowering->graph, STEP_PROBE_NAME, node->builtin);
    return lower_value(lowering, node);
}

uint32_t lower_builtin(struct lowering *lowering, const struct d_node *node)
{
    struct graph *graph = &lowering->graph;
    struct binding binding = binding_of(lowering->probe, node);

    if (binding.kind != BINDING_CONTEXT)
        return lower_binding(lowering, node, binding);
    if (node->builtin == D_VAR_PPID && capture_lacks(lowering->info, LACKS_THREAD_STATE))
        return lower_obstacle(lowering, node, "a parent that the import may lack");
    if (engine_is_thread_variable(node->builtin))
        return thread_variable(lowering, node);
    switch (node->builtin) {
    case D_VAR_TIMESTAMP:
        return graph_leaf(graph, STEP_TIME, 0);
    case D_VAR_WALLTIMESTAMP:
        return graph_binary(graph, STEP_ADD, graph_leaf(graph, STEP_TIME, 0),
                            graph_leaf(graph, STEP_WALL_OFFSET, 0));
    case D_VAR_CPU:
        return graph_leaf(graph, STEP_CPU, 0);
    case D_VAR_HOSTNAME:
        return lower_literal(lowering, lowering->info->host);
    case D_VAR_STACKDEPTH:
    case D_VAR_USTACKDEPTH:
        return look_up(lowering, STEP_STACK_DEPTH, 0,
                       stack_id(lowering, node, node->builtin == D_VAR_USTACKDEPTH, UINT64_MAX));
    default:
        return lower_obstacle(lowering, node, "a variable that only the ordered engine knows");
    }
}

static uint32_t lower_stack(struct lowering *lowering, const struct d_node *node)
{
    uint64_t most = engine_most_frames(lowering->plan->program, node);
    uint32_t id = stack_id(lowering, node, node->type->kind == D_TYPE_USER_STACK, most);

    return look_up(lowering, STEP_STACK, most, guarded(lowering, id));
}

static uint32_t lower_symbol(struct lowering *lowering, const struct d_node *node)
{
    struct graph *graph = &lowering->graph;
    enum d_type_kind kind = node->type->kind;
    bool is_user = kind != D_TYPE_SYMBOL && kind != D_TYPE_MODULE;
    enum names_detail detail = kind == D_TYPE_USER_ADDRESS ? NAMES_OFFSET : NAMES_FUNCTION;
    uint32_t address = guarded(lowering, lower_value(lowering, node->children[0]));

    if (kind == D_TYPE_MODULE || kind == D_TYPE_USER_MODULE)
        detail = NAMES_MODULE;
    return graph_add(graph, STEP_SYMBOL, detail, address,
                     is_user ? graph_leaf(graph, STEP_THREAD, 0) : STEP_ZERO,
                     graph_leaf(graph, STEP_TIME, 0));
}

/* Only text that was recorded at this very address, and that no earlier event could supply. */
static uint32_t lower_copyinstr(struct lowering *lowering, const struct d_node *node)
{
    const struct capture_probe *probe = lowering->probe;
    const struct step *address =
        graph_step(&lowering->graph, lower_value(lowering, node->children[0]));
    bool is_derived = binding_of_need(probe, NEED_USER_MEMORY, node).derivation != DERIVATION_NONE;
    uint32_t field = address->kind == STEP_FIELD
                         ? binding_text_at(probe, (uint32_t)address->immediate)
                         : CAPTURE_NO_FIELD;
    uint64_t most = string_size(lowering);

    lowering->is_particular = true;
    if (node->child_count > 1)
        most = node->children[1]->kind == D_NODE_INTEGER ? MIN_OF(most, node->children[1]->integer)
                                                         : 0;
    if (field != CAPTURE_NO_FIELD && most > 0 && !is_derived)
        return blob_text(lowering, field_step(lowering, field), most);
    return lower_obstacle(lowering, node, "a string that must be looked for by its address");
}

/* Those that cannot fault once their strings are not NULL, with the most operands for that. */
static const uint8_t pure_operand_counts[D_SUB_COUNT] = {
    [D_SUB_BASENAME] = 1, [D_SUB_CLEANPATH] = 1, [D_SUB_DIRNAME] = 1,      [D_SUB_GETMAJOR] = 1,
    [D_SUB_GETMINOR] = 1, [D_SUB_HTONS] = 1,     [D_SUB_HTONL] = 1,        [D_SUB_HTONLL] = 1,
    [D_SUB_NTOHS] = 1,    [D_SUB_NTOHL] = 1,     [D_SUB_NTOHLL] = 1,       [D_SUB_INDEX] = 3,
    [D_SUB_RINDEX] = 3,   [D_SUB_JSON] = 2,      [D_SUB_LLTOSTR] = 1,      [D_SUB_STRCHR] = 2,
    [D_SUB_STRRCHR] = 2,  [D_SUB_STRJOIN] = 2,   [D_SUB_STRLEN] = 1,       [D_SUB_STRSTR] = 2,
    [D_SUB_STRTOLL] = 1,  [D_SUB_SUBSTR] = 3,    [D_SUB_TOLOWER] = 1,      [D_SUB_TOUPPER] = 1,
    [D_SUB_SIGNAME] = 1,  [D_SUB_STRERROR] = 1,  [D_SUB_STRERRORNAME] = 1,
};

static uint32_t lower_subroutine(struct lowering *lowering, const struct d_node *node)
{
    uint32_t operands[STEP_OPERANDS] = {STEP_ZERO};

    if (node->child_count == 0 || node->child_count > pure_operand_counts[node->subroutine])
        return lower_obstacle(lowering, node, "a subroutine that only the ordered engine runs");
    for (uint32_t i = 0; i < node->child_count; i++) {
        const struct d_node *child = node->children[i];
        operands[i] = lower_value(lowering, child);
        if (child->type->kind == D_TYPE_STRING && child->kind != D_NODE_BUILTIN)
            lower_fault(lowering, graph_not(&lowering->graph, operands[i]));
    }
    lowering->is_out_of_memory |= !VECTOR_PUSH(&lowering->plan->calls, node);
    struct graph *graph = &lowering->graph;
    uint64_t call = lowering->plan->calls.count - 1;
    uint32_t result = graph_add(graph, STEP_SUBROUTINE, call, guarded(lowering, operands[0]),
                                operands[1], operands[2]);
    if (!thread_name_is_searched(lowering->plan->program, node))
        return result;
    /* The ordered engine counts the threads that the search sets apart from their process. */
    uint32_t procname = graph_add(graph, STEP_THREAD_TEXT, D_VAR_PROCNAME,
                                  graph_leaf(graph, STEP_THREAD, 0), STEP_ZERO, STEP_ZERO);
    uint32_t of_process = graph_add(graph, STEP_SUBROUTINE, call, guarded(lowering, procname),
                                    operands[1], operands[2]);
    lower_fault(lowering, graph_binary(graph, STEP_NOT_EQUAL, result, of_process));
    return result;
}

uint32_t lower_call(struct lowering *lowering, const struct d_node *node)
{
    if (node->type->kind == D_TYPE_STACK || node->type->kind == D_TYPE_USER_STACK)
        return lower_stack(lowering, node);
    if (d_type_is_handle(node->type))
        return lower_symbol(lowering, node);
    if (node->subroutine == D_SUB_COPYINSTR)
        return lower_copyinstr(lowering, node);
    return lower_subroutine(lowering, node);
}

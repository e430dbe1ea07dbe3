/* Lowers what an event says, and the subroutines that depend on their operands alone. */
#include "analyze/columnar/plan/lower.h"

#include <stdio.h>

#include "analyze/engine/share.h"
#include "format/lacks.h"

static uint32_t find_field(struct lowering *lowering, const char *name,
                           enum capture_field_kind kind)
{
    lowering->is_particular = true;
    for (uint32_t i = 0; i < lowering->probe->field_count; i++) {
        const struct capture_field *field = &lowering->probe->fields[i];
        if (field->kind == kind && strcmp(field->name, name) == 0)
            return i;
    }
    return CAPTURE_NO_FIELD;
}

static uint32_t field_or_zero(struct lowering *lowering, uint32_t field)
{
    return field == CAPTURE_NO_FIELD ? STEP_ZERO : graph_leaf(&lowering->graph, STEP_FIELD, field);
}

static uint32_t field_or_fault(struct lowering *lowering, const char *name,
                               enum capture_field_kind kind)
{
    uint32_t field = find_field(lowering, name, kind);

    if (field == CAPTURE_NO_FIELD)
        lower_fault(lowering, STEP_ONE);
    return field_or_zero(lowering, field);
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

static enum capture_field_kind field_kind_for(const struct d_type *type)
{
    return d_type_is_scalar(type) ? FIELD_INTEGER : FIELD_STRING;
}

static uint32_t recorded_as(struct lowering *lowering, const struct d_type *type, uint32_t word)
{
    return d_type_is_scalar(type) ? lower_wrap(lowering, type, word)
                                  : blob_text(lowering, word, string_size(lowering));
}

uint32_t lower_argument(struct lowering *lowering, const struct d_node *node)
{
    const struct capture_probe *probe = lowering->probe;

    if (node->integer >= probe->argument_count)
        return STEP_ZERO;
    return field_or_zero(lowering, probe->arguments[node->integer].field);
}

uint32_t lower_fact(struct lowering *lowering, const struct d_node *node)
{
    return recorded_as(lowering, node->type,
                       field_or_fault(lowering, node->text, field_kind_for(node->type)));
}

static uint32_t find_file_field(struct lowering *lowering, uint32_t file, const char *member,
                                enum capture_field_kind kind)
{
    char name[128];

    (void)snprintf(name, sizeof(name), "fds[%u]%s%s", file, member[0] ? "." : "", member);
    return find_field(lowering, name, kind);
}

/* The member of the first of the event's files that has the descriptor. */
uint32_t lower_file_fact(struct lowering *lowering, const struct d_node *node)
{
    static const struct d_type descriptor_type = {.kind = D_TYPE_INTEGER, .size = 4};
    struct graph *graph = &lowering->graph;
    uint32_t wanted =
        lower_wrap(lowering, &descriptor_type, lower_value(lowering, node->children[0]));
    uint32_t word = STEP_ZERO, is_found = STEP_ZERO, number;

    for (uint32_t file = 0;
         (number = find_file_field(lowering, file, "", FIELD_INTEGER)) != CAPTURE_NO_FIELD;
         file++) {
        uint32_t member = find_file_field(lowering, file, node->text, field_kind_for(node->type));
        if (member == CAPTURE_NO_FIELD)
            continue;
        uint32_t held = lower_wrap(lowering, &descriptor_type, field_or_zero(lowering, number));
        word = graph_choose(graph, is_found, word, field_or_zero(lowering, member));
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
    if (node->builtin != D_VAR_EXECNAME)
        lower_fault(lowering, graph_not(&lowering->graph, text));
    return text;
}

/* The id of one of the event's stacks, of which `most` frames are wanted. */
static uint32_t stack_id(struct lowering *lowering, bool is_user, uint64_t most)
{
    uint32_t id = field_or_fault(lowering, is_user ? "ustack" : "stack", FIELD_STACK);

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
    case D_VAR_VTIMESTAMP:
        return field_or_fault(lowering, "vtimestamp", FIELD_INTEGER);
    case D_VAR_CPU:
        return graph_leaf(graph, STEP_CPU, 0);
    case D_VAR_ERRNO:
        return field_or_zero(lowering, find_field(lowering, "errno", FIELD_INTEGER));
    case D_VAR_ID:
        lowering->is_particular = true;
        return graph_constant(graph, lowering->probe->id);
    case D_VAR_HOSTNAME:
        return lower_literal(lowering, lowering->info->host);
    case D_VAR_PROBEPROV:
    case D_VAR_PROBEMOD:
    case D_VAR_PROBEFUNC:
    case D_VAR_PROBENAME:
        lowering->is_particular = true;
        return lower_literal(lowering, probe_name_part(lowering->probe, node->builtin));
    case D_VAR_STACKDEPTH:
    case D_VAR_USTACKDEPTH:
        return look_up(lowering, STEP_STACK_DEPTH, 0,
                       stack_id(lowering, node->builtin == D_VAR_USTACKDEPTH, UINT64_MAX));
    default:
        return lower_obstacle(lowering, node, "a variable that only the ordered engine knows");
    }
}

static uint32_t lower_stack(struct lowering *lowering, const struct d_node *node)
{
    uint64_t most = engine_most_frames(lowering->plan->program, node);
    uint32_t id = stack_id(lowering, node->type->kind == D_TYPE_USER_STACK, most);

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

/* Only text that was recorded at this very argument. A system call's return sees its entry's too.
 */
static uint32_t lower_copyinstr(struct lowering *lowering, const struct d_node *node)
{
    const struct capture_probe *probe = lowering->probe;
    const struct step *address =
        graph_step(&lowering->graph, lower_value(lowering, node->children[0]));
    bool is_return = strcmp(probe->provider, "syscall") == 0 && strcmp(probe->name, "return") == 0;
    uint64_t most = string_size(lowering);

    lowering->is_particular = true;
    if (node->child_count > 1)
        most = node->children[1]->kind == D_NODE_INTEGER ? MIN_OF(most, node->children[1]->integer)
                                                         : 0;
    for (uint32_t i = 0; i < probe->field_count && most > 0 && !is_return; i++) {
        const struct capture_field *field = &probe->fields[i];
        if (field->kind == FIELD_USER_MEMORY && (field->flags & FIELD_IS_TEXT) &&
            address->kind == STEP_FIELD && address->immediate == field->address_field)
            return blob_text(lowering, field_or_zero(lowering, i), most);
    }
    return lower_obstacle(lowering, node, "a string that must be looked for by its address");
}

/* Those that cannot fault once their strings are not NULL, with the most operands for that. */
static const uint8_t pure_operand_counts[D_SUB_COUNT] = {
    [D_SUB_BASENAME] = 1, [D_SUB_CLEANPATH] = 1, [D_SUB_DIRNAME] = 1, [D_SUB_GETMAJOR] = 1,
    [D_SUB_GETMINOR] = 1, [D_SUB_HTONS] = 1,     [D_SUB_HTONL] = 1,   [D_SUB_HTONLL] = 1,
    [D_SUB_NTOHS] = 1,    [D_SUB_NTOHL] = 1,     [D_SUB_NTOHLL] = 1,  [D_SUB_INDEX] = 3,
    [D_SUB_RINDEX] = 3,   [D_SUB_JSON] = 2,      [D_SUB_LLTOSTR] = 1, [D_SUB_STRCHR] = 2,
    [D_SUB_STRRCHR] = 2,  [D_SUB_STRJOIN] = 2,   [D_SUB_STRLEN] = 1,  [D_SUB_STRSTR] = 2,
    [D_SUB_STRTOLL] = 1,  [D_SUB_SUBSTR] = 3,    [D_SUB_TOLOWER] = 1, [D_SUB_TOUPPER] = 1,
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
    return graph_add(&lowering->graph, STEP_SUBROUTINE, lowering->plan->calls.count - 1,
                     guarded(lowering, operands[0]), operands[1], operands[2]);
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

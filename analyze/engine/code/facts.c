/* What an event says: built-in variables, arguments and named fields. */
#include "analyze/engine/code/compile.h"
#include "analyze/engine/storage/access.h"
#include "analyze/engine/storage/recorded.h"
#include "format/lacks.h"

static const struct op *run_field(struct engine *engine, const struct op *op)
{
    *op->result = engine->now.values[op->number];
    return op + 1;
}

static const struct op *run_string_field(struct engine *engine, const struct op *op)
{
    return op_next_if(recorded_field_string(engine, op, (uint32_t)op->number, op->result), engine,
                      op);
}

static const struct op *run_thread_fact(struct engine *engine, const struct op *op)
{
    *op->result = engine->now.thread->facts[op->number];
    return op + 1;
}

/* `data` is the fact's name, and `left` holds its number. */
static const struct op *run_optional_thread_fact(struct engine *engine, const struct op *op)
{
    uint64_t word = engine->now.thread->facts[*op->left];
    if (word == 0)
        return op_next_if(fault_not_taken(engine, op->data), engine, op);
    if (UNLIKELY(engine->now.thread->doubts[*op->left]))
        fault_count_doubt(engine, op, engine->now.thread->doubts[*op->left]);
    *op->result = word;
    return op + 1;
}

static const struct op *run_imported_parent(struct engine *engine, const struct op *op)
{
    const struct thread_state *thread = engine->now.thread;
    *op->result = thread->facts[THREAD_PPID];
    if (thread->id != 0 && capture_lacks_parent(&engine->segment->threads[thread->id]))
        return op_next_if(fault_not_taken(engine, "ppid"), engine, op);
    return op + 1;
}

static const struct op *run_wall_time(struct engine *engine, const struct op *op)
{
    *op->result = engine->now.time + (uint64_t)engine->wall_offset;
    return op + 1;
}

static const struct op *run_shifted_time(struct engine *engine, const struct op *op)
{
    *op->result = engine->now.time + engine->clock_shift;
    return op + 1;
}

struct operand compile_thread_fact(struct builder *builder, enum thread_fact fact)
{
    return builder_compute(builder, (struct op){.run = run_thread_fact, .number = fact});
}

/* A constant, or a field's value as it was recorded. Anything else skips the clause. */
static struct operand compile_binding(struct builder *builder, struct binding binding)
{
    if (binding.kind == BINDING_CONSTANT)
        return binding.text ? builder_literal(builder, binding.text)
                            : builder_constant(builder, binding.number);
    if (binding.kind != BINDING_FIELD)
        return builder_skip(builder, binding.name);
    capture_need_field(builder->need, binding.field);
    struct op op = {.run = binding.holds == FIELD_INTEGER ? run_field : run_string_field,
                    .number = binding.field};
    return builder_compute(builder, op);
}

struct operand compile_argument(struct builder *builder, const struct d_node *node)
{
    return compile_binding(builder, binding_of(builder->probe, node));
}

/* A recorded value as the type that the program expects; a char array is recorded as its text. */
static struct operand compile_as(struct builder *builder, const struct d_type *type,
                                 struct operand value)
{
    if (d_type_is_scalar(type) || type->kind == D_TYPE_STRING)
        return compile_wrap(builder, NULL, type, value);
    if (type->kind == D_TYPE_ARRAY)
        return compile_string_address(builder, value);
    return builder_fault(builder, FAULT_ILLEGAL_OPERATION);
}

struct operand compile_fact(struct builder *builder, const struct d_node *node)
{
    struct binding binding = binding_of(builder->probe, node);
    struct operand value = compile_binding(builder, binding);
    return binding.kind == BINDING_ABSENT ? value : compile_as(builder, node->type, value);
}

/* The fields that hold one member of fds[], for each descriptor that the event describes. */
struct file_fields {
    enum capture_field_kind kind;
    uint32_t count;
    struct file_binding files[];
};

static const struct op *run_file_fact(struct engine *engine, const struct op *op)
{
    const struct file_fields *fields = op->data;
    for (uint32_t i = 0; i < fields->count; i++) {
        uint32_t member = fields->files[i].member;
        if ((uint32_t)engine->now.values[fields->files[i].descriptor] != (uint32_t)*op->left)
            continue;
        if (fields->kind == FIELD_STRING)
            return op_next_if(recorded_field_string(engine, op, member, op->result), engine, op);
        *op->result = engine->now.values[member];
        return op + 1;
    }
    return op_next_if(fault_not_taken(engine, "fds"), engine, op);
}

struct operand compile_file_fact(struct builder *builder, const struct d_node *node)
{
    struct operand descriptor = compile_value(builder, node->children[0]);
    struct file_binding files[BINDING_MAX_FILES];
    uint32_t count = binding_files(builder->probe, node, files);
    struct file_fields *fields =
        builder_allocate(builder, 1, sizeof(*fields) + count * sizeof(files[0]));
    if (!fields)
        return builder_temporary(builder);
    fields->kind = binding_of(builder->probe, node).holds;
    fields->count = count;
    for (uint32_t i = 0; i < count; i++) {
        fields->files[i] = files[i];
        capture_need_field(builder->need, files[i].descriptor);
        capture_need_field(builder->need, files[i].member);
    }
    struct op op = {.run = run_file_fact, .left = descriptor.at, .data = fields};
    return compile_as(builder, node->type, builder_compute(builder, op));
}

static struct operand compile_thread_variable(struct builder *builder, const struct d_node *node)
{
    enum thread_fact fact = thread_facts[node->builtin];
    if (fact == THREAD_PPID && capture_lacks(builder->engine->setup.info, LACKS_THREAD_STATE))
        return builder_compute(builder, (struct op){.run = run_imported_parent});
    if (thread_member_is_optional(&thread_members[fact]))
        return builder_compute(builder,
                               (struct op){.run = run_optional_thread_fact,
                                           .left = builder_constant(builder, fact).at,
                                           .data = d_builtin_variables[node->builtin].name});
    return compile_thread_fact(builder, fact);
}

/* The probe's id above the clause's number, from 1. */
static struct operand compile_enabling_id(struct builder *builder, const struct d_type *type)
{
    uint64_t id = (uint64_t)builder->probe->id << 32 | (builder->clause->index + 1);
    return builder_constant(builder, d_type_wrap(type, id));
}

struct operand compile_builtin(struct builder *builder, const struct d_node *node)
{
    struct binding binding = binding_of(builder->probe, node);
    if (binding.kind != BINDING_CONTEXT)
        return compile_binding(builder, binding);
    if (thread_facts[node->builtin] != THREAD_INCARNATION)
        return compile_thread_variable(builder, node);
    switch (node->builtin) {
    case D_VAR_HOSTNAME:
        return (struct operand){&builder->engine->threads.host, OPERAND_TEMPORARY};
    case D_VAR_TIMESTAMP:
        if (builder->engine->clock_shift != 0)
            return builder_compute(builder, (struct op){.run = run_shifted_time});
        return (struct operand){&builder->engine->now.time, OPERAND_TEMPORARY};
    case D_VAR_CPU:
        return (struct operand){&builder->engine->now.cpu, OPERAND_TEMPORARY};
    case D_VAR_WALLTIMESTAMP:
        return builder_compute(builder, (struct op){.run = run_wall_time});
    case D_VAR_EPID:
        return compile_enabling_id(builder, node->type);
    case D_VAR_CALLER:
    case D_VAR_UCALLER:
        return compile_caller(builder, node->builtin == D_VAR_UCALLER);
    case D_VAR_STACKDEPTH:
    case D_VAR_USTACKDEPTH:
        return compile_stack_depth(builder, node->builtin == D_VAR_USTACKDEPTH);
    case D_VAR_IPL:
        return builder_constant(builder, 0);
    default:
        return builder_skip(builder, d_builtin_variables[node->builtin].name);
    }
}

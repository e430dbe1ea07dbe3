#include "analyze/engine/code/builder.h"

/* In all probes together: 256 MiB. */
enum {
    MAX_OPS = 4 << 20
};

void *builder_allocate(struct builder *builder, size_t count, size_t item_size)
{
    struct engine *engine = builder->engine;
    if (engine->has_failed)
        return NULL;
    void *memory = arena_array(&engine->arena, MAX_OF(count, 1), item_size);
    if (!memory)
        fault_no_memory(engine);
    return memory;
}

uint64_t *builder_registers(struct builder *builder, size_t count)
{
    return builder_allocate(builder, count, sizeof(uint64_t));
}

struct operand builder_temporary(struct builder *builder)
{
    uint64_t *at = builder_registers(builder, 1);
    return (struct operand){at ? at : &builder->spare_register, OPERAND_TEMPORARY};
}

struct operand builder_constant(struct builder *builder, uint64_t value)
{
    struct operand constant = builder_temporary(builder);
    *constant.at = value;
    constant.kind = builder->engine->has_failed ? OPERAND_TEMPORARY : OPERAND_CONSTANT;
    return constant;
}

struct operand builder_literal(struct builder *builder, const char *text)
{
    struct engine *engine = builder->engine;
    uint64_t word = NAMES_EMPTY_TEXT;
    if (engine_make_string(engine, span_of(text), &word) && !map_insert(&engine->literals, word))
        fault_no_memory(engine);
    return builder_constant(builder, word);
}

static bool can_emit(const struct builder *builder)
{
    return !builder->is_unreachable && !builder->engine->has_failed;
}

void builder_emit(struct builder *builder, struct op op)
{
    struct engine *engine = builder->engine;
    if (!can_emit(builder))
        return;
    op.site = builder->site;
    if (++engine->op_count > MAX_OPS) {
        error_begin(&engine->error, 0,
                    "the program is too large: over all the probes that it "
                    "matches, it takes more than %d instructions",
                    MAX_OPS);
        error_add_detail(&engine->error, "use fewer clauses, or descriptions that match less");
        fault_failure(engine);
    } else if (!VECTOR_PUSH(&builder->ops, op)) {
        fault_no_memory(engine);
    }
}

struct operand builder_compute(struct builder *builder, struct op op)
{
    struct operand result = builder_temporary(builder);
    op.result = result.at;
    builder_emit(builder, op);
    return result;
}

static const struct op *run_move(struct engine *engine, const struct op *op)
{
    (void)engine;
    *op->result = *op->left;
    return op + 1;
}

/* The op that was just emitted, if it alone makes the operand. */
static struct op *maker_of(struct builder *builder, struct operand operand)
{
    if (operand.kind != OPERAND_TEMPORARY || builder->ops.count == builder->last_label)
        return NULL;
    struct op *last = &builder->ops.items[builder->ops.count - 1];
    return last->result == operand.at ? last : NULL;
}

void builder_move(struct builder *builder, uint64_t *to, struct operand from)
{
    struct op *maker = maker_of(builder, from);
    if (maker)
        maker->result = to;
    else
        builder_emit(builder, (struct op){.run = run_move, .result = to, .left = from.at});
}

void builder_fill(struct builder *builder, uint64_t *to, struct operand from)
{
    if (from.kind == OPERAND_CONSTANT)
        *to = *from.at;
    else
        builder_move(builder, to, from);
}

struct operand builder_keep(struct builder *builder, struct operand operand)
{
    if (operand.kind != OPERAND_VARIABLE)
        return operand;
    return builder_compute(builder, (struct op){.run = run_move, .left = operand.at});
}

void builder_branch(struct builder *builder, struct op op, struct op_label *label)
{
    op.jump = label->last_jump;
    builder_emit(builder, op);
    if (can_emit(builder))
        label->last_jump = (uint32_t)builder->ops.count;
}

static const struct op *run_jump(struct engine *engine, const struct op *op)
{
    (void)engine;
    return op + op->jump;
}

void builder_jump(struct builder *builder, struct op_label *label)
{
    builder_branch(builder, (struct op){.run = run_jump}, label);
    builder->is_unreachable = true;
}

/* A jump to the very next op is taken back, so that a clause that cannot run here costs nothing. */
static void drop_idle_jump(struct builder *builder, struct op_label *label)
{
    size_t count = builder->ops.count;
    if (label->last_jump == count && builder->last_label < count &&
        builder->ops.items[count - 1].run == run_jump) {
        label->last_jump = builder->ops.items[count - 1].jump;
        builder->ops.count--;
        builder->engine->op_count--;
    }
}

void builder_place(struct builder *builder, struct op_label *label)
{
    if (label->last_jump == 0)
        return;
    drop_idle_jump(builder, label);
    builder->is_unreachable = false;
    builder->last_label = builder->ops.count;
    while (label->last_jump != 0) {
        uint32_t index = label->last_jump - 1;
        label->last_jump = builder->ops.items[index].jump;
        builder->ops.items[index].jump = (uint32_t)builder->ops.count - index;
    }
}

static const struct op *run_skip(struct engine *engine, const struct op *op)
{
    return op_next_if(fault_not_taken(engine, op->data), engine, op);
}

struct operand builder_skip(struct builder *builder, const char *missing_fact)
{
    return builder_compute(builder, (struct op){.run = run_skip, .data = missing_fact});
}

static const struct op *run_fault(struct engine *engine, const struct op *op)
{
    return op_fault(engine, op, (enum fault_kind)op->number, 0);
}

struct operand builder_fault(struct builder *builder, enum fault_kind kind)
{
    return builder_compute(builder, (struct op){.run = run_fault, .number = kind});
}

void builder_need_memory(struct builder *builder, enum capture_field_kind kind)
{
    for (uint32_t i = 0; i < builder->probe->field_count; i++) {
        const struct capture_field *field = &builder->probe->fields[i];
        if (field->kind == kind) {
            capture_need_field(builder->need, i);
            capture_need_field(builder->need, field->address_field);
        }
    }
}

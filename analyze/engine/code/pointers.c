/* Values in memory. D's layout is little-endian on every machine. */
#include "analyze/engine/code/compile.h"
#include "analyze/engine/storage/access.h"

/* Which bits of the bytes at an address hold a number. */
struct bits {
    uint8_t size, offset, width;
    bool is_signed;
};

static uint64_t decode(const char *bytes, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value |= (uint64_t)(unsigned char)bytes[i] << (8 * i);
    return value;
}

static const struct op *run_load_number(struct engine *engine, const struct op *op)
{
    const struct bits *bits = op->data;
    const char *bytes = access_read(engine, op, *op->left, bits->size);
    if (!bytes)
        return fault_abandon(engine, op);
    unsigned unused = 64U - bits->width;
    uint64_t value = decode(bytes, bits->size) >> bits->offset << unused;
    *op->result = bits->is_signed ? (uint64_t)((int64_t)value >> unused) : value >> unused;
    return op + 1;
}

static const struct op *run_store_number(struct engine *engine, const struct op *op)
{
    const struct bits *bits = op->data;
    char *bytes = access_write(engine, *op->left, bits->size);
    if (!bytes)
        return fault_abandon(engine, op);
    uint64_t mask = UINT64_MAX >> (64 - bits->width) << bits->offset;
    uint64_t value = (decode(bytes, bits->size) & ~mask) | (*op->right << bits->offset & mask);
    for (size_t i = 0; i < bits->size; i++)
        bytes[i] = (char)(value >> (8 * i));
    return op + 1;
}

static const struct op *run_load_string(struct engine *engine, const struct op *op)
{
    return op_next_if(access_string(engine, op, *op->left, op->number, op->result), engine, op);
}

/* The rest is zeroed, so that equal structs are equal keys. NULL is stored as "". */
static const struct op *run_store_string(struct engine *engine, const struct op *op)
{
    char *bytes = access_write(engine, *op->left, op->number);
    if (!bytes)
        return fault_abandon(engine, op);
    struct span text = engine_span(engine, *op->right != 0 ? *op->right : NAMES_EMPTY_TEXT);
    memset(bytes, 0, op->number);
    memcpy(bytes, text.bytes, MIN_OF(text.size, op->number));
    return op + 1;
}

static const struct op *run_copy(struct engine *engine, const struct op *op)
{
    return op_next_if(access_copy(engine, op, *op->left, *op->right, op->number), engine, op);
}

/* Handles have no form in memory, where a program could forge one. */
static bool is_number(const struct d_type *type, struct d_access access)
{
    return (d_type_is_scalar(type) || type->kind == D_TYPE_FLOAT) && type->size > 0 &&
           access.bit_offset < 64 && access.bit_width <= 64;
}

static const struct bits *bits_of(struct builder *builder, const struct d_type *type,
                                  struct d_access access)
{
    struct bits *bits = BUILDER_NEW(builder, struct bits);
    uint8_t size = (uint8_t)MIN_OF(type->size, 8);
    uint8_t width = access.bit_width > 0 ? access.bit_width : (uint8_t)(8 * size);
    if (bits)
        *bits = (struct bits){size, access.bit_offset, width, type->is_signed};
    return bits;
}

struct operand compile_load(struct builder *builder, const struct d_type *type,
                            struct d_access access, struct operand address)
{
    if (type_is_addressed(type))
        return address;
    if (type->kind == D_TYPE_STRING)
        return builder_compute(
            builder, (struct op){.run = run_load_string, .left = address.at, .number = type->size});
    if (!is_number(type, access))
        return builder_fault(builder, FAULT_ILLEGAL_OPERATION);
    return builder_compute(builder, (struct op){.run = run_load_number,
                                                .left = address.at,
                                                .data = bits_of(builder, type, access)});
}

void compile_store(struct builder *builder, const struct d_type *type, struct d_access access,
                   struct operand address, struct operand value)
{
    struct op op = {.left = address.at, .right = value.at, .number = type->size};
    if (type_is_addressed(type)) {
        op.run = run_copy;
    } else if (type->kind == D_TYPE_STRING) {
        op.run = run_store_string;
    } else if (is_number(type, access)) {
        op.run = run_store_number;
        op.data = bits_of(builder, type, access);
    } else {
        builder_fault(builder, FAULT_ILLEGAL_OPERATION);
        return;
    }
    builder_emit(builder, op);
}

static const struct op *run_offset(struct engine *engine, const struct op *op)
{
    (void)engine;
    *op->result = *op->left + op->number;
    return op + 1;
}

struct operand compile_offset(struct builder *builder, struct operand address, uint64_t offset)
{
    if (offset == 0)
        return address;
    if (address.kind == OPERAND_CONSTANT)
        return builder_constant(builder, *address.at + offset);
    return builder_compute(builder,
                           (struct op){.run = run_offset, .left = address.at, .number = offset});
}

/* A string takes all of strsize in memory, as it does in DTrace, and a NUL. */
static bool place_string(struct engine *engine, enum region region, uint64_t word,
                         uint64_t *address)
{
    struct span text = engine_span(engine, word);
    if (!access_allocate(engine, region, engine->string_size + 1, address))
        return false;
    size_t room;
    memcpy(memory_find(&engine->memory, *address, &room), text.bytes, text.size);
    return true;
}

/* A literal keeps its address, so that a pointer to it outlives the clause. */
static const struct op *run_string_address(struct engine *engine, const struct op *op)
{
    uint64_t word = *op->left;
    if (word == 0) {
        *op->result = 0;
        return op + 1;
    }
    struct map_entry *literal = map_find(&engine->literals, word);
    if (!literal)
        return op_next_if(place_string(engine, REGION_STRING, word, op->result), engine, op);
    if (literal->number == 0 && !place_string(engine, REGION_LITERAL, word, &literal->number))
        return fault_abandon(engine, op);
    *op->result = literal->number;
    return op + 1;
}

struct operand compile_string_address(struct builder *builder, struct operand string)
{
    builder->allocates = true;
    return builder_compute(builder, (struct op){.run = run_string_address, .left = string.at});
}

struct operand compile_to_string(struct builder *builder, const struct d_node *node)
{
    const struct d_node *from = node->children[0];
    struct operand value = compile_value(builder, from);
    if (from->type->kind == D_TYPE_STRING)
        return value;
    bool is_bounded = from->type->kind == D_TYPE_ARRAY && from->type->size > 0;
    builder_need_memory(builder, FIELD_KERNEL_MEMORY);
    return builder_compute(builder,
                           (struct op){.run = run_load_string,
                                       .left = value.at,
                                       .number = is_bounded ? from->type->size : UINT64_MAX});
}

static const struct op *run_allocate_temporary(struct engine *engine, const struct op *op)
{
    return op_next_if(access_allocate(engine, REGION_TEMPORARY, op->number, op->result), engine,
                      op);
}

struct operand compile_compose(struct builder *builder, const struct d_node *node)
{
    builder->allocates = true;
    struct operand whole = builder_compute(
        builder, (struct op){.run = run_allocate_temporary, .number = node->type->size});
    for (uint32_t i = 0; i < node->child_count; i++) {
        const struct d_member *member = &node->type->members[i];
        struct d_access access = {member->offset, member->bit_offset, member->bit_width};
        struct operand value = compile_value(builder, node->children[i]);
        compile_store(builder, member->type, access, compile_offset(builder, whole, member->offset),
                      value);
    }
    return whole;
}

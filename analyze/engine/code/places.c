/* What can be read and assigned. A place is worked out once, even where `+=` uses it twice. */
#include "analyze/engine/code/compile.h"

struct place {
    enum {
        PLACE_REGISTER,
        PLACE_DYNAMIC,
        PLACE_MEMORY,
    } kind;
    const struct d_type *type;
    struct variable *variable;
    const uint64_t *key;
    struct operand at; /* the register, or the address */
    struct d_access access;

    /* For a character of a string that is not in memory, the place is that of the whole string. */
    bool is_character;
    struct operand index;
};

static struct place place_of(struct builder *builder, const struct d_node *node, bool will_write);
static struct operand read_place(struct builder *builder, const struct place *place);

static const struct op *run_check_index(struct engine *engine, const struct op *op)
{
    if (UNLIKELY(*op->left >= op->number))
        return op_fault(engine, op, FAULT_BAD_INDEX, *op->left);
    *op->result = *op->left;
    return op + 1;
}

static const struct op *run_index(struct engine *engine, const struct op *op)
{
    (void)engine;
    *op->result = *op->left + *op->right * op->number;
    return op + 1;
}

static const struct op *run_read_character(struct engine *engine, const struct op *op)
{
    struct span text = engine_span(engine, *op->left);
    *op->result = *op->right < text.size ? (unsigned char)text.bytes[*op->right] : 0;
    return op + 1;
}

/* `data` is the register of the new character. One beyond the NUL is no part of the string. */
static const struct op *run_replace_character(struct engine *engine, const struct op *op)
{
    struct span text = engine_span(engine, *op->left);
    struct buffer *copy = &engine->text;
    copy->size = 0;
    buffer_add(copy, text.bytes, text.size);
    buffer_add_char(copy, '\0');
    if (*op->right < copy->size)
        copy->data[*op->right] = (char)*(const uint64_t *)op->data;
    struct span changed = span_of(buffer_text(copy));
    return op_next_if(copy->failed ? fault_no_memory(engine)
                                   : engine_make_string(engine, changed, op->result),
                      engine, op);
}

static struct place memory_place(const struct d_type *type, struct operand address)
{
    return (struct place){.kind = PLACE_MEMORY, .type = type, .at = address};
}

static struct place variable_place(struct builder *builder, const struct d_node *node)
{
    struct variable *variable = variables_find(&builder->engine->variables, node->variable);
    const struct d_type *type = node->variable->type;
    if (variable_is_dynamic(node->variable))
        return (struct place){.kind = PLACE_DYNAMIC,
                              .type = type,
                              .variable = variable,
                              .key = compile_element_key(builder, node)};
    if (type_is_addressed(type))
        return memory_place(type, builder_constant(builder, variable->word));
    return (struct place){
        .kind = PLACE_REGISTER, .type = type, .at = {&variable->word, OPERAND_VARIABLE}};
}

static struct operand address_of(struct builder *builder, const struct place *place,
                                 bool will_write)
{
    if (place->kind == PLACE_MEMORY)
        return place->at;
    if (place->type->kind == D_TYPE_STRING) {
        struct place whole = *place;
        whole.is_character = false;
        struct operand start = compile_string_address(builder, read_place(builder, &whole));
        if (!place->is_character)
            return start;
        return builder_compute(
            builder,
            (struct op){.run = run_index, .left = start.at, .right = place->index.at, .number = 1});
    }
    if (!type_is_addressed(place->type))
        return builder_fault(builder, FAULT_ILLEGAL_OPERATION);
    if (place->kind == PLACE_DYNAMIC && will_write)
        return compile_dynamic_claim(builder, place->variable, place->key);
    return read_place(builder, place);
}

static struct place member_place(struct builder *builder, const struct d_node *node,
                                 struct operand base)
{
    struct place place =
        memory_place(node->type, compile_offset(builder, base, node->access.offset));
    place.access = node->access;
    return place;
}

static struct place element_place(struct builder *builder, const struct d_node *node,
                                  bool will_write)
{
    const struct d_type *type = node->children[0]->type;
    bool is_string = type->kind == D_TYPE_STRING;
    struct place whole = place_of(builder, node->children[0], will_write);
    struct operand index = compile_value(builder, node->children[1]);
    uint64_t count = is_string ? type->size : type->element_count;
    if (is_string && whole.kind != PLACE_MEMORY)
        count++; /* its NUL */
    index = builder_compute(builder, (struct op){.run = run_check_index,
                                                 .left = index.at,
                                                 .number = count > 0 ? count : UINT64_MAX});
    if (is_string && whole.kind != PLACE_MEMORY) {
        whole.is_character = true;
        whole.index = index;
        return whole;
    }
    struct operand base = address_of(builder, &whole, will_write);
    struct op op = {
        .run = run_index, .left = base.at, .right = index.at, .number = node->type->size};
    return memory_place(node->type, builder_compute(builder, op));
}

/* Any other expression is a place too, that of a temporary. */
static struct place place_of(struct builder *builder, const struct d_node *node, bool will_write)
{
    if (node->kind == D_NODE_VARIABLE)
        return variable_place(builder, node);
    if (node->kind == D_NODE_ELEMENT)
        return element_place(builder, node, will_write);
    if (node->kind == D_NODE_MEMBER) {
        struct place whole = place_of(builder, node->children[0], will_write);
        return member_place(builder, node, address_of(builder, &whole, will_write));
    }
    if (node->kind == D_NODE_LOAD) {
        builder_need_memory(builder, FIELD_KERNEL_MEMORY);
        return member_place(builder, node,
                            builder_keep(builder, compile_value(builder, node->children[0])));
    }
    struct operand value = builder_keep(builder, compile_value(builder, node));
    return (struct place){.kind = PLACE_REGISTER, .type = node->type, .at = value};
}

static struct operand read_whole(struct builder *builder, const struct place *place)
{
    if (place->kind == PLACE_REGISTER)
        return place->at;
    if (place->kind == PLACE_DYNAMIC)
        return compile_dynamic_load(builder, place->variable, place->key);
    return compile_load(builder, place->type, place->access, place->at);
}

static struct operand read_place(struct builder *builder, const struct place *place)
{
    struct operand value = read_whole(builder, place);
    if (!place->is_character)
        return value;
    value = compile_not_null(builder, value);
    return builder_compute(
        builder,
        (struct op){.run = run_read_character, .left = value.at, .right = place->index.at});
}

/* Gives the value that the place then has. */
static struct operand write_place(struct builder *builder, const struct place *place,
                                  struct operand value)
{
    struct operand stored = value;
    if (place->is_character) {
        struct operand old = compile_not_null(builder, read_whole(builder, place));
        stored = builder_compute(builder, (struct op){.run = run_replace_character,
                                                      .left = old.at,
                                                      .right = place->index.at,
                                                      .data = value.at});
    }
    if (place->kind == PLACE_REGISTER) {
        builder_move(builder, place->at.at, stored);
        return place->is_character ? value : place->at;
    }
    if (place->kind == PLACE_DYNAMIC)
        compile_dynamic_store(builder, place->variable, place->key, stored);
    else
        compile_store(builder, place->type, place->access, place->at, stored);
    return place->access.bit_width > 0 ? read_place(builder, place) : value;
}

static struct operand read_as(struct builder *builder, const struct place *place,
                              const struct d_type *type)
{
    struct operand value = read_place(builder, place);
    return place->is_character ? compile_wrap(builder, NULL, type, value) : value;
}

struct operand compile_read(struct builder *builder, const struct d_node *node)
{
    struct place place = place_of(builder, node, false);
    return read_as(builder, &place, node->type);
}

struct operand compile_address(struct builder *builder, const struct d_node *node)
{
    struct place place = place_of(builder, node->children[0], true);
    return address_of(builder, &place, true);
}

struct operand compile_assign(struct builder *builder, const struct d_node *node)
{
    struct operand value = compile_value_before(builder, node->children[1], node->children[0]);
    struct place place = place_of(builder, node->children[0], true);
    return write_place(builder, &place, value);
}

struct operand compile_update(struct builder *builder, const struct d_node *node)
{
    const struct d_type *type = node->children[0]->type;
    const struct d_node *operand = node->children[1];
    struct place place = place_of(builder, node->children[0], true);
    struct operand old = read_as(builder, &place, type);
    if (node->yields_old_value || operand->child_count > 0)
        old = builder_keep(builder, old);
    struct operand left = compile_wrap(builder, type, operand->type, old);
    struct operand right = compile_value(builder, operand);
    struct operand value = compile_arithmetic(builder, node->operation, operand->type, left, right);
    value = write_place(builder, &place, compile_wrap(builder, operand->type, type, value));
    return node->yields_old_value ? old : value;
}

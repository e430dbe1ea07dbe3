/* self-> variables and associative arrays. A self-> number has short ops of its own. */
#include "analyze/engine/code/compile.h"
#include "analyze/engine/storage/access.h"

static bool is_thread_number(const struct d_variable *definition)
{
    return definition->storage == D_THREAD && definition->key_count == 0 &&
           d_type_is_scalar(definition->type);
}

static uint64_t thread_number(struct engine *engine, const struct op *op)
{
    const struct cell *cell = &engine->now.thread->locals->cells[op->number];
    if (UNLIKELY(cell->time < engine->gap_end) && cell->value != 0)
        fault_count_stale_read(engine, op);
    return cell->value;
}

static const struct op *run_load_thread_number(struct engine *engine, const struct op *op)
{
    *op->result = thread_number(engine, op);
    return op + 1;
}

static const struct op *run_if_thread_number(struct engine *engine, const struct op *op)
{
    return thread_number(engine, op) != 0 ? op + op->jump : op + 1;
}

static const struct op *run_unless_thread_number(struct engine *engine, const struct op *op)
{
    return thread_number(engine, op) == 0 ? op + op->jump : op + 1;
}

/* `right` holds the size of the variable's type. */
static const struct op *run_store_thread_number(struct engine *engine, const struct op *op)
{
    struct cell *cell = &engine->now.thread->locals->cells[op->number];
    uint64_t value = *op->left;
    uint64_t change = (uint64_t)((value != 0) - (cell->value != 0));
    uint64_t used = engine->variables.used + change * *op->right;
    if (UNLIKELY(used > engine->variables.limit)) {
        engine->clauses[op->site->clause].counts.drops++;
        return op + 1;
    }
    engine->variables.used = used;
    *cell = (struct cell){value, engine->now.time};
    return op + 1;
}

/* In the ops below, `object` is the variable and `right` is the key. */
static const struct op *run_load(struct engine *engine, const struct op *op)
{
    *op->result = variable_load(engine, op, op->object, op->right);
    return op + 1;
}

static const struct op *run_store(struct engine *engine, const struct op *op)
{
    return op_next_if(variable_store(engine, op, op->object, op->right, *op->left), engine, op);
}

static const struct op *run_load_block(struct engine *engine, const struct op *op)
{
    uint64_t address = variable_load(engine, op, op->object, op->right);
    *op->result = address != 0 ? address : *op->left;
    return op + 1;
}

static const struct op *run_claim(struct engine *engine, const struct op *op)
{
    return op_next_if(variable_claim(engine, op, op->object, op->right, op->result), engine, op);
}

/* The source is tried first, so that a fault leaves no new element behind. */
static const struct op *run_store_block(struct engine *engine, const struct op *op)
{
    struct variable *variable = op->object;
    uint32_t size = variable->definition->type->size;
    uint64_t address;
    if (memory_region_of(*op->left) == REGION_ZERO)
        return op_next_if(variable_store(engine, op, variable, op->right, 0), engine, op);
    return op_next_if(access_read(engine, op, *op->left, size) &&
                          variable_claim(engine, op, variable, op->right, &address) &&
                          access_copy(engine, op, address, *op->left, size),
                      engine, op);
}

/* Counts a look-up that fails only because `result`, a word of its key, is a thread's own name. */
static const struct op *run_check_name_key(struct engine *engine, const struct op *op)
{
    const uint64_t *facts = engine->now.thread->facts;
    if (facts[THREAD_EXECNAME] == facts[THREAD_PROCNAME] || !facts[THREAD_PROCNAME] ||
        variable_load(engine, op, op->object, op->right))
        return op + 1;
    *op->result = facts[THREAD_PROCNAME];
    if (variable_load(engine, op, op->object, op->right))
        fault_count_doubt(engine, op, DOUBT_OTHER_THREAD);
    *op->result = facts[THREAD_EXECNAME];
    return op + 1;
}

static bool is_execname(const struct d_node *node)
{
    return node->kind == D_NODE_BUILTIN && node->builtin == D_VAR_EXECNAME;
}

struct array_key {
    const struct d_variable *array;
    uint32_t position;
};

static bool stores_no_thread_name(void *context, const struct d_node *node)
{
    const struct array_key *key = context;
    if (node->kind != D_NODE_ASSIGN && node->kind != D_NODE_UPDATE)
        return true;
    const struct d_node *place = node->children[0];
    while (place->kind != D_NODE_VARIABLE && place->child_count > 0)
        place = place->children[0];
    return place->kind != D_NODE_VARIABLE || place->variable != key->array ||
           !is_execname(place->children[key->position]);
}

/* An array that the program fills by execname is about threads, and not a list of wanted names. */
static bool tests_thread_name(const struct d_program *program, const struct d_node *element,
                              uint32_t position)
{
    struct array_key key = {element->variable, position};
    bool is_test =
        is_execname(element->children[position]) && !program->options.is_set[D_OPTION_EXECNAME];
    for (uint32_t i = 0; is_test && i < program->clause_count; i++) {
        const struct d_clause *clause = &program->clauses[i];
        is_test =
            (!clause->predicate || d_node_walk(clause->predicate, stores_no_thread_name, &key)) &&
            d_node_walk(clause->body, stores_no_thread_name, &key);
    }
    return is_test;
}

const uint64_t *compile_element_key(struct builder *builder, const struct d_node *node)
{
    if (node->child_count == 0)
        return NULL;
    uint64_t *key = builder_registers(builder, node->child_count + 1);
    if (!key)
        return NULL;
    for (uint32_t i = 0; i < node->child_count; i++)
        builder_fill(builder, &key[i], compile_word(builder, node->children[i]));
    if (node->variable->storage == D_THREAD)
        builder_fill(builder, &key[node->child_count],
                     compile_thread_fact(builder, THREAD_INCARNATION));
    struct variable *array = variables_find(&builder->engine->variables, node->variable);
    for (uint32_t i = 0; i < node->child_count; i++)
        if (tests_thread_name(builder->engine->program, node, i))
            builder_emit(builder, (struct op){.run = run_check_name_key,
                                              .result = &key[i],
                                              .right = key,
                                              .object = array});
    return key;
}

struct operand compile_dynamic_load(struct builder *builder, struct variable *variable,
                                    const uint64_t *key)
{
    const struct d_variable *definition = variable->definition;
    if (is_thread_number(definition))
        return builder_compute(
            builder, (struct op){.run = run_load_thread_number, .number = definition->index});
    struct op op = {.run = run_load, .right = key, .object = variable};
    if (type_is_addressed(definition->type)) {
        op.run = run_load_block;
        op.left = compile_zeros(builder, definition->type).at;
    }
    return builder_compute(builder, op);
}

void compile_dynamic_store(struct builder *builder, struct variable *variable, const uint64_t *key,
                           struct operand value)
{
    const struct d_variable *definition = variable->definition;
    struct op op = {.run = run_store, .left = value.at, .right = key, .object = variable};
    if (is_thread_number(definition)) {
        op.run = run_store_thread_number;
        op.right = builder_constant(builder, definition->type->size).at;
        op.number = definition->index;
    } else if (type_is_addressed(definition->type)) {
        op.run = run_store_block;
        builder->allocates = true;
    }
    builder_emit(builder, op);
}

struct operand compile_dynamic_claim(struct builder *builder, struct variable *variable,
                                     const uint64_t *key)
{
    builder->allocates = true;
    return builder_compute(builder,
                           (struct op){.run = run_claim, .right = key, .object = variable});
}

bool compile_thread_local_branch(struct builder *builder, const struct d_node *node, bool when,
                                 struct op_label *label)
{
    if (node->kind != D_NODE_VARIABLE || !is_thread_number(node->variable))
        return false;
    op_function *run = when ? run_if_thread_number : run_unless_thread_number;
    builder_branch(builder, (struct op){.run = run, .number = node->variable->index}, label);
    return true;
}

#include "analyze/engine/code/compile.h"
#include "analyze/engine/probes.h"
#include "analyze/engine/storage/access.h"
#include "analyze/engine/storage/recorded.h"
#include "analyze/engine/unfinished.h"

static const struct op *run_finish(struct engine *engine, const struct op *op)
{
    (void)engine;
    (void)op;
    return NULL;
}

static const struct op *run_select_cpu(struct engine *engine, const struct op *op)
{
    return engine->now.cpu == op->number ? op + 1 : NULL;
}

static const struct op *run_release_scratch(struct engine *engine, const struct op *op)
{
    memory_end_clause(&engine->memory);
    return op + 1;
}

/* `number` is 1 to keep all that has been allocated, and 0 to give up what was kept. */
static const struct op *run_keep_scratch(struct engine *engine, const struct op *op)
{
    struct memory *memory = &engine->memory;
    memory->kept_scratch = op->number ? memory->regions[REGION_SCRATCH].size : 0;
    return run_release_scratch(engine, op);
}

static const struct op *run_clear_block(struct engine *engine, const struct op *op)
{
    memset(access_write(engine, *op->left, op->number), 0, op->number);
    return op + 1;
}

/* `number` says whether the probe ends its thread. */
static const struct op *run_note_thread(struct engine *engine, const struct op *op)
{
    const struct thread_state *thread = engine->now.thread;
    return unfinished_note_event(engine, thread->locals, engine->segment, thread->id, op->number)
               ? op + 1
               : NULL;
}

static void begin_site(struct builder *builder, struct d_location where, uint32_t action)
{
    struct op_origin *site = BUILDER_NEW(builder, struct op_origin);
    uint32_t clause = builder->clause ? builder->clause->index : 0;
    if (site)
        *site = (struct op_origin){builder->probe, where, clause, action, builder->derivations};
    builder->site = site;
}

static void compile_if(struct builder *builder, const struct d_node *node)
{
    struct op_label otherwise = {0};
    struct op_label end = {0};
    compile_branch(builder, node->children[0], false, &otherwise);
    compile_statement(builder, node->children[1]);
    builder_jump(builder, &end);
    builder_place(builder, &otherwise);
    compile_statement(builder, node->children[2]);
    builder_place(builder, &end);
}

void compile_statement(struct builder *builder, const struct d_node *node)
{
    if (builder->is_unreachable)
        return;
    if (node->action_number > 0)
        begin_site(builder, node->where, node->action_number);
    if (node->kind == D_NODE_BLOCK)
        for (uint32_t i = 0; i < node->child_count; i++)
            compile_statement(builder, node->children[i]);
    else if (node->kind == D_NODE_IF)
        compile_if(builder, node);
    else if (node->kind == D_NODE_ACTION)
        compile_action(builder, node);
    else if (node->kind == D_NODE_AGGREGATE)
        compile_aggregate(builder, node);
    else
        compile_value(builder, node);
}

static bool stores_no_local_pointer(void *context, const struct d_node *node)
{
    (void)context;
    const struct d_node *place = node->kind == D_NODE_ASSIGN ? node->children[0] : NULL;
    return !place || place->kind != D_NODE_VARIABLE || place->variable->storage != D_CLAUSE ||
           place->type->kind != D_TYPE_POINTER;
}

/* A this-> pointer from copyin() or alloca() stays good for the probe's later clauses. */
static void compile_scratch_release(struct builder *builder, const struct d_clause *clause)
{
    /* ERROR fires in the middle of another firing, whose scratch it must leave alone. */
    bool keeps =
        builder->probe != engine_own_probe(builder->engine, OWN_ERROR) &&
        !((!clause->predicate || d_node_walk(clause->predicate, stores_no_local_pointer, NULL)) &&
          d_node_walk(clause->body, stores_no_local_pointer, NULL));
    builder->keeps_scratch |= keeps;
    builder_emit(builder,
                 (struct op){.run = keeps ? run_keep_scratch : run_release_scratch, .number = 1});
}

static void compile_clause(struct builder *builder, const struct d_clause *clause)
{
    size_t first = builder->ops.count;
    struct op_label end = {0};
    builder->clause = clause;
    builder->action_count = 0;
    builder->allocates = false;
    if (clause->predicate) {
        begin_site(builder, clause->predicate->where, 0);
        compile_branch(builder, clause->predicate, false, &end);
    } else {
        begin_site(builder, clause->where, 1);
    }
    compile_statement(builder, clause->body);
    compile_clause_end(builder);
    builder_place(builder, &end);
    if (builder->allocates)
        compile_scratch_release(builder, clause);
    for (size_t i = first; i < builder->ops.count; i++)
        builder->ops.items[i].to_clause_end = (uint32_t)(builder->ops.count - i);
}

static bool reset_local(void *context, const struct d_node *node)
{
    struct builder *builder = context;
    if (node->kind != D_NODE_VARIABLE || node->variable->storage != D_CLAUSE ||
        variable_is_dynamic(node->variable))
        return true;
    struct variable *variable = variables_find(&builder->engine->variables, node->variable);
    if (variable->reset_by == builder->probe)
        return true;
    variable->reset_by = builder->probe;
    const struct d_type *type = node->variable->type;
    if (!type_is_addressed(type))
        builder_move(builder, &variable->word,
                     builder_constant(builder, variable_first_word(node->variable)));
    else if (type->size > 0)
        builder_emit(
            builder,
            (struct op){.run = run_clear_block, .left = &variable->word, .number = type->size});
    return true;
}

/*
 * DTrace leaves this-> variables as some earlier firing left them. Starting them afresh makes the
 * result the same however events are shared among engines.
 */
static void reset_locals(struct builder *builder)
{
    const struct d_program *program = builder->engine->program;
    const struct capture_probe *error = engine_own_probe(builder->engine, OWN_ERROR);
    if (builder->probe == error || program->variable_counts[D_CLAUSE] == 0)
        return;
    for (uint32_t i = 0; i < program->clause_count; i++) {
        const struct d_clause *clause = &program->clauses[i];
        if (!engine_clause_matches(clause, builder->probe) && !engine_clause_matches(clause, error))
            continue;
        if (clause->predicate)
            d_node_walk(clause->predicate, reset_local, builder);
        d_node_walk(clause->body, reset_local, builder);
    }
}

static void compile_prologue(struct builder *builder)
{
    int64_t cpu = builder->engine->program->options.values[D_OPTION_CPU];
    if (cpu >= 0 && !engine_probe_is_own(builder->probe))
        builder_emit(builder, (struct op){.run = run_select_cpu, .number = (uint64_t)cpu});
    if (builder->engine->has_unfinished && !engine_probe_is_own(builder->probe))
        builder_emit(builder, (struct op){.run = run_note_thread,
                                          .number = capture_probe_ends_thread(builder->probe)});
    reset_locals(builder);
    compile_derived_prologue(builder);
}

static void compile_clauses(struct builder *builder)
{
    const struct d_program *program = builder->engine->program;
    for (uint32_t i = 0; i < program->clause_count; i++) {
        if (!engine_clause_matches(&program->clauses[i], builder->probe))
            continue;
        if (!builder->need->events)
            compile_prologue(builder);
        builder->need->events = true;
        compile_clause(builder, &program->clauses[i]);
    }
    if (builder->keeps_scratch)
        builder_emit(builder, (struct op){.run = run_keep_scratch, .number = 0});
    compile_derived_epilogue(builder);
}

static void compile_sampling(struct builder *builder)
{
    builder->need->events = true;
    builder_need_memory(builder, FIELD_KERNEL_MEMORY);
    builder_emit(builder, (struct op){.run = recorded_keep_sample});
}

bool compile_probe(struct engine *engine, struct compiled_probe *compiled)
{
    struct builder builder = {.engine = engine, .probe = compiled->probe, .need = &compiled->need};
    compiled->need.time = compiled->need.thread = true;
    begin_site(&builder, (struct d_location){0}, 0);
    if (engine_is_sample_probe(compiled->probe))
        compile_sampling(&builder);
    else
        compile_clauses(&builder);
    builder_emit(&builder, (struct op){.run = run_finish});

    compiled->code = builder_allocate(&builder, builder.ops.count, sizeof(struct op));
    if (compiled->code)
        memcpy(compiled->code, builder.ops.items, builder.ops.count * sizeof(struct op));
    VECTOR_FREE(&builder.ops);
    return compiled->code != NULL;
}

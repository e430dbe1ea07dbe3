#include "analyze/engine/actions.h"

#include "analyze/engine/command.h"

static struct print_value value_of(const struct engine *engine, const struct d_type *type,
                                   uint64_t word)
{
    if (!d_type_is_block(type))
        return (struct print_value){.type = type, .word = word};
    struct span text = engine_span(engine, word);
    return (struct print_value){.type = type, .bytes = text.bytes, .size = text.size};
}

static const struct print_value *values_of(const struct engine *engine, const struct action *action)
{
    for (uint32_t i = 0, count = action->node->child_count; i < count; i++) {
        const struct d_node *operand = action->node->children[i];
        struct print_value *value = &action->values[i];
        uint64_t word = action->words[i];
        struct span text = d_type_is_block(operand->type) ? engine_span(engine, word) : NO_SPAN;
        /* Member by member: copying a struct that was just put together stalls the processor. */
        value->is_literal = operand->kind == D_NODE_STRING || operand->kind == D_NODE_INTEGER;
        value->type = operand->type;
        value->word = word;
        value->bytes = text.bytes;
        value->size = text.size;
    }
    return action->values;
}

static int64_t optional(const struct action *action, uint32_t index, int64_t otherwise)
{
    return index < action->node->child_count ? (int64_t)action->words[index] : otherwise;
}

static void report(struct engine *engine, const struct action *action, const char *text)
{
    if (!engine->is_muted)
        fault_report(engine, action->site, text);
}

static void perform_trace(struct engine *engine, const struct action *action)
{
    printer_trace(engine->setup.printer, values_of(engine, action));
}

static void perform_printf(struct engine *engine, const struct action *action)
{
    printer_printf(engine->setup.printer, action->node->format, values_of(engine, action),
                   action->node->child_count);
}

static void perform_tracemem(struct engine *engine, const struct action *action)
{
    struct span bytes = engine_span(engine, action->words[action->node->child_count]);
    printer_tracemem(engine->setup.printer, bytes.bytes, bytes.size);
}

static void perform_print(struct engine *engine, const struct action *action)
{
    const struct d_type *type = action->node->children[0]->type;
    bool follows = actions_print_follows(type);
    struct print_value value = follows ? value_of(engine, type->target, action->words[1])
                                       : value_of(engine, type, action->words[0]);
    printer_print(engine->setup.printer, &value, follows ? action->words : NULL);
}

static void perform_printa(struct engine *engine, const struct action *action)
{
    printer_printa(engine->setup.printer, action->node->format, action->aggregations,
                   action->node->child_count);
}

static void perform_clear(struct engine *engine, const struct action *action)
{
    (void)engine;
    aggregation_clear(action->aggregations[0]);
}

static void perform_trunc(struct engine *engine, const struct action *action)
{
    if (!aggregation_truncate(action->aggregations[0], optional(action, 1, 0), &engine->error))
        fault_failure(engine);
}

static void perform_normalize(struct engine *engine, const struct action *action)
{
    int64_t divisor = optional(action, 1, 1);
    if (divisor == 0)
        report(engine, action, "normalize() by zero");
    else
        aggregation_normalize(action->aggregations[0], divisor);
}

static void perform_exit(struct engine *engine, const struct action *action)
{
    engine->has_exited = true;
    engine->exit_status = (int)action->words[0];
    engine->is_stopped |= !engine->is_ending;
}

static void perform_setopt(struct engine *engine, const struct action *action)
{
    const char *name = engine_span(engine, action->words[0]).bytes;
    bool has_value = action->node->child_count > 1;
    const char *value = has_value ? engine_span(engine, action->words[1]).bytes : NULL;
    struct d_options changed = *engine->setup.options;
    struct error error;
    if (d_options_set(&changed, name, value, &error)) {
        if (d_option_is_dynamic(name)) {
            *engine->setup.options = changed;
            return;
        }
        error_begin(&error, 0, "it cannot be changed while the program runs");
    }
    error_add_context(&error, "couldn't set option \"%s\" to \"%s\"", name,
                      has_value ? value : "1");
    report(engine, action, error.message);
}

/* Gives what `engine->text` holds, once all earlier output is written. NULL after a failure. */
static const char *take_text(struct engine *engine)
{
    const char *text = buffer_text(&engine->text);
    if (engine->text.failed)
        fault_no_memory(engine);
    else if (!printer_flush(engine->setup.printer, &engine->error))
        fault_failure(engine);
    return engine->has_failed ? NULL : text;
}

static void perform_system(struct engine *engine, const struct action *action)
{
    const struct engine_hooks *hooks = &engine->setup.hooks;
    if (!hooks->run_command)
        return;
    engine->text.size = 0;
    command_compose(engine->setup.printer, action->node, values_of(engine, action), &engine->text);
    const char *command = take_text(engine);
    struct error error;
    if (command && !hooks->run_command(hooks->context, command, &error))
        report(engine, action, error.message);
}

static void perform_freopen(struct engine *engine, const struct action *action)
{
    const struct engine_hooks *hooks = &engine->setup.hooks;
    if (!hooks->reopen_output)
        return;
    engine->text.size = 0;
    printer_expand(engine->setup.printer, action->node->format, values_of(engine, action),
                   action->node->child_count, &engine->text);
    const char *path = take_text(engine);
    struct error error;
    if (path && !hooks->reopen_output(hooks->context, path, &error))
        report(engine, action, error.message);
}

static void perform_ftruncate(struct engine *engine, const struct action *action)
{
    const struct engine_hooks *hooks = &engine->setup.hooks;
    struct error error;
    if (hooks->truncate_output && take_text(engine) &&
        !hooks->truncate_output(hooks->context, &error))
        report(engine, action, error.message);
}

static void perform_snapshot(struct engine *engine, const struct action *action)
{
    (void)action;
    const struct engine_hooks *hooks = &engine->setup.hooks;
    if (hooks->snapshot)
        hooks->snapshot(hooks->context, engine->now.time);
}

static void perform_commit_or_discard(struct engine *engine, const struct action *action)
{
    const struct buffer *held = speculations_held(&engine->speculations, action->words[0]);
    if (!held)
        return;
    if (action->node->action == D_ACTION_COMMIT && !engine->is_muted)
        printer_commit(engine->setup.printer, held);
    account_remove(&engine->account, held->capacity);
    speculations_end(&engine->speculations, action->words[0]);
}

/* Actions that would alter the traced system have no row: there is nothing left to alter. */
static const struct {
    void (*perform)(struct engine *engine, const struct action *action);
    bool is_output; /* so muting stops it */
} performers[D_ACTION_COUNT] = {
    [D_ACTION_TRACE] = {perform_trace, true},
    [D_ACTION_TRACEMEM] = {perform_tracemem, true},
    [D_ACTION_PRINT] = {perform_print, true},
    [D_ACTION_PRINTF] = {perform_printf, true},
    [D_ACTION_PRINTA] = {perform_printa, true},
    [D_ACTION_SYSTEM] = {perform_system, true},
    [D_ACTION_SNAPSHOT] = {perform_snapshot, false},
    [D_ACTION_EXIT] = {perform_exit, false},
    [D_ACTION_CLEAR] = {perform_clear, false},
    [D_ACTION_TRUNC] = {perform_trunc, false},
    [D_ACTION_NORMALIZE] = {perform_normalize, false},
    [D_ACTION_DENORMALIZE] = {perform_normalize, false},
    [D_ACTION_SETOPT] = {perform_setopt, false},
    [D_ACTION_FREOPEN] = {perform_freopen, false},
    [D_ACTION_FTRUNCATE] = {perform_ftruncate, false},
    [D_ACTION_COMMIT] = {perform_commit_or_discard, false},
    [D_ACTION_DISCARD] = {perform_commit_or_discard, false},
};

static struct print_event event_of(const struct engine *engine, const struct op *op)
{
    uint32_t thread = engine->now.thread->id;
    return (struct print_event){
        .probe = op_probe(op),
        .cpu = (uint32_t)engine->now.cpu,
        .time = engine->now.time + engine->clock_shift,
        .wall_offset = (int64_t)((uint64_t)engine->wall_offset - engine->clock_shift),
        .segment = engine->segment,
        .thread = thread != 0 ? &engine->segment->threads[thread] : NULL,
        .values = engine->now.values,
        .is_held = engine->speculations.current != 0,
        .origin = engine->visited ? engine->setup.info : NULL,
        .salt = engine->threads.salt,
    };
}

static bool hold_clause(struct engine *engine, uint64_t id)
{
    struct speculations *speculations = &engine->speculations;
    struct buffer *held = speculations_held(speculations, id);
    if (!held) { /* the clause discarded its own speculation */
        engine->text.size = 0;
        held = &engine->text;
    }
    size_t before = held->size, old_capacity = held->capacity;
    if (!printer_hold_clause(engine->setup.printer, held, &engine->error))
        return false;
    if (held != &engine->text && !account_change(&engine->account, old_capacity, held->capacity))
        return error_no_memory(&engine->error);
    if (held->size > speculations->most_bytes) {
        held->size = before;
        speculations->drops++;
    }
    return true;
}

/* A muted clause still speculates, as the commit may come when it no longer is. */
const struct op *actions_perform(struct engine *engine, const struct op *op)
{
    uint64_t speculation = engine->speculations.current;
    bool shows = !engine->is_muted || speculation != 0;
    bool has_line = speculation != 0 || (shows && op->number);
    struct print_event event = event_of(engine, op);
    if (has_line)
        printer_begin_clause(engine->setup.printer, &event);

    for (size_t i = 0; i < engine->recorded.count && !engine->has_failed; i++) {
        const struct action *action = engine->recorded.items[i];
        enum d_action kind = action->node->action;
        if (performers[kind].perform && (shows || !performers[kind].is_output))
            performers[kind].perform(engine, action);
    }
    engine->recorded.count = 0;
    engine->speculations.current = 0;

    if (has_line && !(speculation != 0 ? hold_clause(engine, speculation)
                                       : printer_end_clause(engine->setup.printer, &engine->error)))
        fault_failure(engine);
    return engine->is_stopped ? NULL : op + 1;
}

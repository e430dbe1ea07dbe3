#include "analyze/engine/share.h"

#include "analyze/engine/subroutines/subroutines.h"
#include "analyze/engine/unfinished.h"
#include "format/thread.h"

uint64_t engine_global(const struct engine *engine, const struct d_variable *variable)
{
    return variables_find(&engine->variables, variable)->word;
}

void engine_set_global(struct engine *engine, const struct d_variable *variable, uint64_t word)
{
    variables_find(&engine->variables, variable)->word = word;
}

bool engine_allows_sharing(const struct engine *engine, uint64_t time)
{
    return time >= engine->gap_end && engine->variables.used <= engine->variables.limit / 2;
}

bool engine_load_thread(const struct engine *engine, uint64_t incarnation, uint64_t *words)
{
    const struct map_entry *entry = map_find(&engine->threads.locals, incarnation);
    const struct thread_locals *locals = entry ? entry->pointer : NULL;
    for (size_t i = 0; i < engine->threads.cell_count; i++) {
        words[i] = locals ? locals->cells[i].value : 0;
        if (words[i] != 0 && locals->cells[i].time < engine->gap_end)
            return false;
    }
    return true;
}

bool engine_store_thread(struct engine *engine, struct engine_thread thread, const uint64_t *words,
                         uint64_t time)
{
    uint64_t incarnation = thread.segment->threads[thread.id].incarnation;
    struct thread_locals *locals = thread_locals_use(&engine->threads, incarnation);
    if (!locals)
        return false;
    for (size_t i = 0; i < engine->threads.cell_count; i++) {
        const struct d_variable *definition = engine->program->variables[D_THREAD][i];
        engine->variables.used += variable_cost(engine, definition, NULL, words[i]) -
                                  variable_cost(engine, definition, NULL, locals->cells[i].value);
        locals->cells[i] = (struct cell){words[i], time};
    }
    bool ok = !engine->has_unfinished || thread_locals_are_empty(&engine->threads, locals) ||
              unfinished_note_event(engine, locals, thread.segment, thread.id, thread.has_exited);
    thread_locals_release(&engine->threads, locals);
    return ok;
}

bool engine_call(struct engine *engine, const struct d_node *node, const uint64_t *operands,
                 uint64_t *result)
{
    struct call call = {.engine = engine, .node = node, .operands = operands};
    *result = 0;
    for (uint32_t i = 0; i < node->child_count; i++) {
        if (node->children[i]->type->kind != D_TYPE_STRING)
            continue;
        if (operands[i] == 0)
            return true;
        call.texts[i] = engine_span(engine, operands[i]);
    }
    if (!subroutines[node->subroutine].run(&call))
        return false;
    *result = call.result;
    return true;
}

bool engine_is_thread_variable(enum d_builtin_variable variable)
{
    return thread_facts[variable] != THREAD_INCARNATION;
}

uint64_t engine_thread_number(const struct capture_thread *thread, enum d_builtin_variable variable)
{
    return capture_thread_number(thread, thread_facts[variable]);
}

struct span engine_thread_text(const struct capture_thread *thread,
                               enum d_builtin_variable variable)
{
    return thread_text(thread, thread_facts[variable]);
}

#include "analyze/engine/storage/exits.h"

#include "analyze/engine/state.h"
#include "base/probe_names.h"
#include "format/probes.h"

enum {
    ROWS_PER_EXIT = 256 /* how much of the arrays a sweep may go through for each exited thread */
};

static bool avoids_self(void *context, const struct d_node *node)
{
    (void)context;
    return node->kind != D_NODE_VARIABLE || node->variable->storage != D_THREAD;
}

/* BEGIN, END and ticks have a thread of their own. */
static bool is_silent_after_exit(const struct d_description *description)
{
    const char *provider = description->provider, *name = description->name;
    return (capture_probe_flags(provider, name) & PROBE_IS_SYSTEM_CALL) ||
           strcmp(provider, "census") == 0 || probe_is_in_process(provider) ||
           strcmp(name, "BEGIN") == 0 || strcmp(name, "END") == 0 ||
           slice_tick_period(description) > 0;
}

static bool may_use_self_after_exit(const struct d_clause *clause)
{
    if ((!clause->predicate || d_node_walk(clause->predicate, avoids_self, NULL)) &&
        d_node_walk(clause->body, avoids_self, NULL))
        return false;
    for (uint32_t i = 0; i < clause->description_count; i++)
        if (!is_silent_after_exit(&clause->descriptions[i]))
            return true;
    return false;
}

void thread_exits_init(struct thread_exits *exits, const struct d_program *program)
{
    *exits = (struct thread_exits){.are_final = program->variable_counts[D_THREAD] > 0};
    for (uint32_t i = 0; i < program->clause_count && exits->are_final; i++)
        exits->are_final = !may_use_self_after_exit(&program->clauses[i]);
}

void thread_exits_free(struct thread_exits *exits)
{
    map_free(&exits->pending);
}

bool thread_exits_at(const struct engine *engine, const struct capture_probe *probe)
{
    return engine->exits.are_final && capture_probe_is(probe, PROBE_IS_SYSTEM_CALL) &&
           capture_probe_ends_thread(probe);
}

static void release_value(struct variable *variable, uint64_t word)
{
    if (word != 0 && type_is_addressed(variable->definition->type))
        (void)VECTOR_PUSH(&variable->free_blocks, word);
}

/* Removing a row moves others back and may shrink the table, so the same place is looked at again.
 */
static void sweep(struct variable *variable, const struct map *exited)
{
    struct table *table = &variable->table;
    for (size_t i = 0; i < table->capacity;) {
        const struct table_row *row = table_row_at(table, i);
        if (row->cell.value == 0 || !map_find(exited, row->key[table->key_words - 1])) {
            i++;
            continue;
        }
        size_t capacity = table->capacity;
        release_value(variable, table_search(table, row->key)->value);
        table_remove_found(table);
        if (table->capacity != capacity)
            i = 0;
    }
}

static void forget_cells(struct engine *engine, uint64_t incarnation)
{
    struct thread_locals *locals = thread_locals_use(&engine->threads, incarnation);
    if (!locals)
        return;
    for (size_t i = 0; i < engine->threads.cell_count; i++) {
        release_value(&engine->variables.all[D_THREAD][i], locals->cells[i].value);
        locals->cells[i].value = 0;
    }
    thread_locals_release(&engine->threads, locals);
}

void thread_exits_forget(struct engine *engine, uint64_t incarnation)
{
    struct variable *variables = engine->variables.all[D_THREAD];
    struct map *pending = &engine->exits.pending;
    size_t capacity = 0;

    forget_cells(engine, incarnation);
    for (size_t i = 0; i < engine->threads.cell_count; i++)
        capacity += variables[i].table.capacity;
    if (capacity == 0 || !map_insert(pending, incarnation + engine->threads.salt) ||
        pending->count < capacity / ROWS_PER_EXIT)
        return;
    for (size_t i = 0; i < engine->threads.cell_count; i++)
        sweep(&variables[i], pending);
    map_free(pending);
}

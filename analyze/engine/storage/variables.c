#include "analyze/engine/storage/variables.h"

#include "analyze/engine/storage/access.h"
#include "base/units.h"

/* DTrace lets a cast pointer read on past a global array's end. */
#define STATIC_SLACK (4 * KIB)

static bool refuse_size(struct engine *engine, const struct d_variable *definition)
{
    d_error_begin(&engine->error, definition->where, NULL,
                  "'%s' does not fit: structs and arrays may take %s in all", definition->name,
                  units_size_text(engine->memory.limits[REGION_STATIC]).text);
    return fault_failure(engine);
}

/* A string counts its NUL here, and its characters as it comes and goes. */
static uint64_t fixed_size(const struct d_type *type)
{
    return type->kind == D_TYPE_STRING ? 1 : MAX_OF(type->size, 1);
}

static bool prepare_dynamic(struct variable *variable, struct account *account)
{
    const struct d_variable *definition = variable->definition;
    variable->fixed_cost = fixed_size(definition->type);
    for (uint32_t i = 0; i < definition->key_count; i++) {
        variable->fixed_cost += fixed_size(definition->key_types[i]);
        variable->has_string_key |= definition->key_types[i]->kind == D_TYPE_STRING;
    }
    return definition->key_count == 0 ||
           table_init(&variable->table, definition->key_count + (definition->storage == D_THREAD),
                      account);
}

static bool place(struct engine *engine, struct variable *variable)
{
    const struct d_variable *definition = variable->definition;
    if (definition->type->size > engine->memory.limits[REGION_STATIC])
        return refuse_size(engine, definition);
    if (variable_is_dynamic(definition))
        return prepare_dynamic(variable, &engine->account) || fault_no_memory(engine);
    variable->word = variable_first_word(definition);
    if (!type_is_addressed(definition->type) ||
        access_allocate(engine, REGION_STATIC, definition->type->size, &variable->word))
        return true;
    return !engine->has_failed && refuse_size(engine, definition);
}

bool variables_open(struct engine *engine)
{
    const struct d_program *program = engine->program;
    struct variables *variables = &engine->variables;
    variables->limit = (uint64_t)program->options.values[D_OPTION_DYNVARSIZE];
    for (size_t storage = 0; storage < D_STORAGE_COUNT; storage++) {
        uint32_t count = program->variable_counts[storage];
        variables->all[storage] = arena_array(&engine->arena, count + 1, sizeof(struct variable));
        if (!variables->all[storage])
            return fault_no_memory(engine);
        variables->counts[storage] = count;
        for (uint32_t i = 0; i < count; i++) {
            variables->all[storage][i].definition = program->variables[storage][i];
            if (!place(engine, &variables->all[storage][i]))
                return false;
        }
    }
    if (engine->memory.regions[REGION_STATIC].size > 0)
        memory_allocate(&engine->memory, REGION_STATIC, STATIC_SLACK);
    return true;
}

void variables_close(struct variables *variables)
{
    for (size_t storage = 0; storage < D_STORAGE_COUNT; storage++) {
        for (uint32_t i = 0; i < variables->counts[storage]; i++) {
            table_free(&variables->all[storage][i].table);
            VECTOR_FREE(&variables->all[storage][i].free_blocks);
        }
    }
}

static void mark_variable(const struct variable *variable, struct names *names)
{
    const struct d_variable *definition = variable->definition;
    names_mark(names, variable->word);
    for (size_t i = 0; i < variable->table.capacity; i++) {
        const struct table_row *row = table_row_at(&variable->table, i);
        if (row->cell.value == 0)
            continue;
        if (!d_type_is_scalar(definition->type))
            names_mark(names, row->cell.value);
        for (uint32_t j = 0; j < definition->key_count; j++)
            if (!d_type_is_scalar(definition->key_types[j]))
                names_mark(names, row->key[j]);
    }
}

void variables_mark(const struct variables *variables, struct names *names)
{
    for (size_t storage = 0; storage < D_STORAGE_COUNT; storage++)
        for (uint32_t i = 0; i < variables->counts[storage]; i++)
            mark_variable(&variables->all[storage][i], names);
}

static uint64_t length_of(const struct engine *engine, const struct d_type *type, uint64_t word)
{
    return type->kind == D_TYPE_STRING && word != 0 ? engine_span(engine, word).size : 0;
}

static uint64_t key_length(const struct engine *engine, const struct d_variable *definition,
                           const uint64_t *key)
{
    uint64_t length = 0;
    for (uint32_t i = 0; i < definition->key_count; i++)
        length += length_of(engine, definition->key_types[i], key[i]);
    return length;
}

/* No more than DTrace would count, so that a dynvarsize that was enough there is enough here. */
static inline uint64_t cost_change(const struct engine *engine, const struct variable *variable,
                                   const uint64_t *key, uint64_t old, uint64_t word)
{
    const struct d_variable *definition = variable->definition;
    uint64_t change =
        length_of(engine, definition->type, word) - length_of(engine, definition->type, old);
    if ((old == 0) == (word == 0))
        return change;
    uint64_t cost = variable->fixed_cost;
    if (variable->has_string_key)
        cost += key_length(engine, definition, key);
    return word != 0 ? change + cost : change - cost;
}

uint64_t variable_cost(const struct engine *engine, const struct d_variable *definition,
                       const uint64_t *key, uint64_t word)
{
    return cost_change(engine, variables_find(&engine->variables, definition), key, 0, word);
}

static inline struct cell *find_cell(const struct engine *engine, struct variable *variable,
                                     const uint64_t *key)
{
    if (variable->table.key_words > 0)
        return table_find(&variable->table, key);
    return &engine->now.thread->locals->cells[variable->definition->index];
}

uint64_t variable_load(struct engine *engine, const struct op *op, struct variable *variable,
                       const uint64_t *key)
{
    const struct cell *cell = find_cell(engine, variable, key);
    if (UNLIKELY(cell->time < engine->gap_end) && cell->value != 0 &&
        variable->definition->storage == D_THREAD)
        fault_count_stale_read(engine, op);
    return cell->value;
}

/* Accounts for the change from one word to another, unless there is no room for it. */
static inline bool charge(struct engine *engine, const struct op *op,
                          const struct variable *variable, const uint64_t *key, uint64_t old,
                          uint64_t word)
{
    struct variables *variables = &engine->variables;
    uint64_t used = variables->used + cost_change(engine, variable, key, old, word);
    if (UNLIKELY(used > variables->limit)) {
        /* Counted even while muted: the variable is missed later on. */
        engine->clauses[op->site->clause].counts.drops++;
        return false;
    }
    variables->used = used;
    return true;
}

/* `cell` is the one that was just found. */
static inline bool put(struct engine *engine, struct variable *variable, const uint64_t *key,
                       struct cell *cell, uint64_t word)
{
    if (variable->table.key_words == 0 || (cell->value != 0 && word != 0))
        *cell = (struct cell){word, engine->now.time};
    else if (word == 0)
        table_remove_found(&variable->table);
    else if (!table_fill_found(&variable->table, key, word, engine->now.time))
        return fault_no_memory(engine);
    return true;
}

bool variable_store(struct engine *engine, const struct op *op, struct variable *variable,
                    const uint64_t *key, uint64_t word)
{
    struct cell *cell = find_cell(engine, variable, key);
    uint64_t old = cell->value;
    if ((old == 0 && word == 0) || !charge(engine, op, variable, key, old, word))
        return true;
    if (old != 0 && type_is_addressed(variable->definition->type) &&
        !VECTOR_PUSH(&variable->free_blocks, old))
        return fault_no_memory(engine);
    return put(engine, variable, key, cell, word);
}

static bool new_block(struct engine *engine, struct variable *variable, uint64_t *address)
{
    uint32_t size = MAX_OF(variable->definition->type->size, 1);
    if (variable->free_blocks.count == 0)
        return access_allocate(engine, REGION_DYNAMIC, size, address);
    *address = variable->free_blocks.items[--variable->free_blocks.count];
    memset(access_write(engine, *address, size), 0, size);
    return true;
}

bool variable_claim(struct engine *engine, const struct op *op, struct variable *variable,
                    const uint64_t *key, uint64_t *address)
{
    struct cell *cell = find_cell(engine, variable, key);
    if (cell->value != 0) {
        cell->time = engine->now.time;
        *address = cell->value;
        return true;
    }
    if (!charge(engine, op, variable, key, 0, memory_base(REGION_DYNAMIC)))
        return access_allocate(engine, REGION_TEMPORARY, variable->definition->type->size, address);
    return new_block(engine, variable, address) && put(engine, variable, key, cell, *address);
}

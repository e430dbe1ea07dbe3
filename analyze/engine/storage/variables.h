/*
 * Where variables live. A global or this-> variable is one word in a fixed place. The others are
 * dynamic: they exist while they are not 0, and their keys and values count against dynvarsize.
 */
#ifndef ANALYZE_ENGINE_STORAGE_VARIABLES_H
#define ANALYZE_ENGINE_STORAGE_VARIABLES_H

#include "analyze/engine/storage/table.h"
#include "analyze/names/names.h"
#include "base/vector.h"
#include "dlang/program.h"

struct engine;
struct op;

struct variable {
    const struct d_variable *definition;
    uint64_t word;       /* unless it is dynamic */
    struct table table;  /* of an associative array; with self->, the incarnation ends each key */
    uint64_t fixed_cost; /* of one element, against dynvarsize */
    bool has_string_key;
    VECTOR(uint64_t) free_blocks; /* addresses in REGION_DYNAMIC */
    const void *reset_by;         /* the last probe that gave a this-> variable its first value */
};

struct variables {
    struct variable *all[D_STORAGE_COUNT];
    uint32_t counts[D_STORAGE_COUNT];
    uint64_t used, limit;
};

/* Whether the word of such a value is the address of its bytes. */
static inline bool type_is_addressed(const struct d_type *type)
{
    return type->kind == D_TYPE_ARRAY || d_type_is_record(type);
}

static inline bool variable_is_dynamic(const struct d_variable *definition)
{
    return definition->storage == D_THREAD || definition->key_count > 0;
}

static inline struct variable *variables_find(const struct variables *variables,
                                              const struct d_variable *definition)
{
    return &variables->all[definition->storage][definition->index];
}

/* What a global or this-> variable that is not addressed holds before it is assigned. */
static inline uint64_t variable_first_word(const struct d_variable *definition)
{
    return definition->type->kind == D_TYPE_STRING ? NAMES_EMPTY_TEXT : 0;
}

/* Functions that take an engine report faults as fault.h says. */
bool variables_open(struct engine *engine);
void variables_close(struct variables *variables);
void variables_mark(const struct variables *variables, struct names *names);

/* These are for dynamic variables. `key` is ignored unless the variable is an associative array. */

/* What holding `word` counts against dynvarsize. */
uint64_t variable_cost(const struct engine *engine, const struct d_variable *definition,
                       const uint64_t *key, uint64_t word);

uint64_t variable_load(struct engine *engine, const struct op *op, struct variable *variable,
                       const uint64_t *key);

/* A store that dynvarsize has no room for is counted and dropped, and is no fault. */
bool variable_store(struct engine *engine, const struct op *op, struct variable *variable,
                    const uint64_t *key, uint64_t word);

/* The address of a struct or array, which is made if need be. After a drop, it is a stand-in's. */
bool variable_claim(struct engine *engine, const struct op *op, struct variable *variable,
                    const uint64_t *key, uint64_t *address);

#endif

/*
 * A mergeable program's events only aggregate and keep state that belongs to their host. BEGIN runs
 * before each recording, so what events read of it must not depend on where or when it runs.
 */
#include "analyze/fleet/order.h"

#include "analyze/replay/traits.h"
#include "base/hash.h"
#include "format/wire/bytes.h"

enum role {
    IN_BEGIN = 1 << 0,
    IN_END = 1 << 1,
    IN_TICK = 1 << 2,
    IN_EVENT = 1 << 3, /* or in ERROR */
};

static unsigned roles_of(const struct d_clause *clause)
{
    unsigned roles = 0;
    for (uint32_t i = 0; i < clause->description_count; i++) {
        const struct d_description *description = &clause->descriptions[i];
        bool is_begin = catalog_matches(description, &catalog_builtin_probes[CATALOG_BEGIN]);
        bool is_end = catalog_matches(description, &catalog_builtin_probes[CATALOG_END]);
        bool is_exact = description->id != 0 || strcmp(description->name, "BEGIN") == 0 ||
                        strcmp(description->name, "END") == 0;
        roles |= (is_begin ? IN_BEGIN : 0) | (is_end ? IN_END : 0);
        if (strncmp(description->name, "tick-", 5) == 0)
            roles |= IN_TICK;
        else if (!is_exact || !(is_begin || is_end))
            roles |= IN_EVENT;
    }
    return roles;
}

/* As d_node_walk(), over the clauses that have one of the roles. */
static bool walk(const struct d_program *program, unsigned roles,
                 bool (*visit)(void *context, const struct d_node *node), void *context)
{
    for (uint32_t i = 0; i < program->clause_count; i++)
        if ((roles_of(&program->clauses[i]) & roles) &&
            !replay_walk_clause(&program->clauses[i], visit, context))
            return false;
    return true;
}

static bool is_builtin(const struct d_node *node, enum d_builtin_variable variable)
{
    return node->kind == D_NODE_BUILTIN && node->builtin == variable;
}

static bool is_global(const struct d_node *node)
{
    return node->kind == D_NODE_VARIABLE && node->variable->storage == D_GLOBAL;
}

struct census {
    const struct d_variable *variable;
    size_t uses, uses_by_host;
};

static bool count_use(void *context, const struct d_node *node)
{
    struct census *census = context;
    if (node->kind != D_NODE_VARIABLE || node->variable != census->variable)
        return true;
    census->uses++;
    census->uses_by_host += node->child_count > 0 && is_builtin(node->children[0], D_VAR_HOSTNAME);
    return true;
}

static struct census take_census(const struct d_program *program, unsigned roles,
                                 const struct d_variable *variable)
{
    struct census census = {.variable = variable};
    walk(program, roles, count_use, &census);
    return census;
}

/* An array whose first key is always `hostname`, and that only events use. */
static bool belongs_to_host(const struct d_program *program, const struct d_variable *variable)
{
    struct census census = take_census(program, IN_EVENT, variable);
    return census.uses > 0 && census.uses == census.uses_by_host &&
           take_census(program, IN_BEGIN | IN_END, variable).uses == 0;
}

static bool has_hidden_state(const struct d_node *node)
{
    return node->kind == D_NODE_CALL && node->subroutine != D_SUB_ALLOCA &&
           (d_node_builtin(node)->traits & D_HAS_EFFECT);
}

struct inquiry {
    const struct d_program *program;
    const struct d_node *offence;
    const char *reason, *remedy;
    size_t varying_count; /* values in BEGIN that differ from run to run, and may reach events */
};

static bool count_varying(void *context, const struct d_node *node)
{
    struct inquiry *inquiry = context;
    inquiry->varying_count +=
        node->kind == D_NODE_BUILTIN || node->kind == D_NODE_LOAD || has_hidden_state(node);
    /* `start = timestamp`, kept for END, as a statement of its own. */
    for (uint32_t i = 0; node->kind == D_NODE_BLOCK && i < node->child_count; i++) {
        const struct d_node *store = node->children[i];
        if (store->kind != D_NODE_ASSIGN || !is_global(store->children[0]))
            continue;
        const struct d_node *value = store->children[1];
        while (value->kind == D_NODE_CONVERT)
            value = value->children[0];
        const struct d_variable *variable = store->children[0]->variable;
        inquiry->varying_count -=
            value->kind == D_NODE_BUILTIN &&
            take_census(inquiry->program, IN_BEGIN | IN_EVENT, variable).uses == 1;
    }
    return true;
}

static bool object(struct inquiry *inquiry, const struct d_node *node, const char *reason,
                   const char *remedy)
{
    inquiry->offence = node;
    inquiry->reason = reason;
    inquiry->remedy = remedy;
    return false;
}

static bool check_store(struct inquiry *inquiry, const struct d_node *node)
{
    const struct d_variable *variable = replay_assigned_variable(node);
    if (!variable)
        return object(inquiry, node, "stores through a pointer", "use a this-> variable");
    if (variable->storage != D_GLOBAL || belongs_to_host(inquiry->program, variable))
        return true;
    if (variable->key_count > 0)
        return object(inquiry, node, "stores to an array that all hosts share",
                      "use self->, or make hostname the array's first key and leave it to events");
    return object(inquiry, node, "stores to a global variable", "use count(), sum() or self->");
}

static bool check_node(void *context, const struct d_node *node)
{
    struct inquiry *inquiry = context;
    if (node->kind == D_NODE_ACTION)
        return object(inquiry, node, "takes an action on an event",
                      "aggregate on events, and act in END");
    if (has_hidden_state(node))
        return object(inquiry, node, "calls a subroutine that keeps state", "do without it");
    if (node->kind == D_NODE_ASSIGN || node->kind == D_NODE_UPDATE)
        return check_store(inquiry, node);
    if (is_global(node) && inquiry->varying_count > 0 &&
        take_census(inquiry->program, IN_BEGIN, node->variable).uses > 0)
        return object(inquiry, node, "reads a variable that BEGIN may set differently on each host",
                      "give it a constant, or use walltimestamp");
    return true;
}

static bool refuse(const struct d_clause *clause, struct d_location where, const char *reason,
                   const char *remedy, struct error *error)
{
    d_error_begin(error, where, NULL,
                  "the result depends on order across captures: the clause for %s %s",
                  clause->descriptions[0].text, reason);
    return error_hint(error, "%s; or give all the captures to one dtanalyze", remedy);
}

bool fleet_is_mergeable(const struct d_program *program, struct error *error)
{
    struct inquiry inquiry = {.program = program};
    walk(program, IN_BEGIN, count_varying, &inquiry);
    for (uint32_t i = 0; i < program->clause_count; i++) {
        const struct d_clause *clause = &program->clauses[i];
        unsigned roles = roles_of(clause);
        if (roles & IN_TICK)
            return refuse(clause, clause->where, "fires between the events of all hosts",
                          "use a key such as walltimestamp / 1000000000, or --to", error);
        if (!(roles & IN_EVENT))
            continue;
        if (!replay_walk_clause(clause, check_node, &inquiry))
            return refuse(clause, inquiry.offence->where, inquiry.reason, inquiry.remedy, error);
        if (clause->records_data)
            return refuse(clause, clause->where, "prints a line for each event", "aggregate",
                          error);
    }
    return true;
}

static bool stores_nothing_lasting(void *context, const struct d_node *node)
{
    (void)context;
    const struct d_variable *variable = replay_assigned_variable(node);
    return !variable || variable->storage == D_CLAUSE;
}

bool fleet_keeps_state(const struct d_program *program)
{
    return !walk(program, IN_EVENT, stores_nothing_lasting, NULL);
}

static void mix(uint64_t *hash, uint64_t value)
{
    uint8_t bytes[8];
    store_u64(bytes, value);
    *hash = hash_bytes(bytes, sizeof bytes, *hash);
}

static void mix_type(uint64_t *hash, const struct d_type *type)
{
    mix(hash, type->kind);
    mix(hash, type->size);
    mix(hash, type->is_signed);
}

static bool mix_node(void *context, const struct d_node *node)
{
    uint64_t *hash = context;
    mix(hash, node->kind);
    mix(hash, node->integer);
    mix_type(hash, node->type);
    if (node->kind == D_NODE_STRING)
        *hash = hash_bytes(node->text, strlen(node->text), *hash);
    if (node->kind == D_NODE_MEMBER || node->kind == D_NODE_LOAD)
        mix(hash, (uint64_t)node->access.offset << 16 | (uint64_t)node->access.bit_offset << 8 |
                      node->access.bit_width);
    return true;
}

uint64_t fleet_meaning_of(const struct d_program *program)
{
    uint64_t hash = fleet_shape_of(program);
    for (uint32_t i = 0; i < program->clause_count; i++) {
        const struct d_clause *clause = &program->clauses[i];
        for (uint32_t j = 0; j < clause->description_count; j++)
            hash = hash_bytes(clause->descriptions[j].text, strlen(clause->descriptions[j].text),
                              hash);
        replay_walk_clause(clause, mix_node, &hash);
    }
    return hash;
}

uint64_t fleet_shape_of(const struct d_program *program)
{
    uint64_t hash = 0;
    for (uint32_t i = 0; i < program->aggregation_count; i++) {
        const struct d_aggregation *item = program->aggregations[i];
        const int64_t numbers[] = {
            item->function,       item->key_count,       item->linear.low,
            item->linear.high,    item->linear.step,     item->log_linear.factor,
            item->log_linear.low, item->log_linear.high, item->log_linear.steps};
        for (size_t j = 0; j < COUNT_OF(numbers); j++)
            mix(&hash, (uint64_t)numbers[j]);
        for (uint32_t j = 0; j < item->key_count; j++)
            mix_type(&hash, item->key_types[j]);
    }
    return hash;
}

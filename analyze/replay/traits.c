#include "analyze/replay/traits.h"

struct search {
    enum d_action action;
    const struct d_node *found;
};

bool replay_walk_clause(const struct d_clause *clause,
                        bool (*visit)(void *context, const struct d_node *node), void *context)
{
    return (!clause->predicate || d_node_walk(clause->predicate, visit, context)) &&
           d_node_walk(clause->body, visit, context);
}

static bool is_action(const struct d_node *node, enum d_action action)
{
    return node->kind == D_NODE_ACTION && node->action == action;
}

static bool is_assignment(const struct d_node *node)
{
    return node->kind == D_NODE_ASSIGN || node->kind == D_NODE_UPDATE;
}

const struct d_variable *replay_assigned_variable(const struct d_node *node)
{
    if (!is_assignment(node))
        return NULL;
    const struct d_node *place = node->children[0];
    while (place->kind == D_NODE_MEMBER || place->kind == D_NODE_ELEMENT)
        place = place->children[0];
    return place->kind == D_NODE_VARIABLE ? place->variable : NULL;
}

static bool look_for_action(void *context, const struct d_node *node)
{
    struct search *search = context;
    if (is_action(node, search->action))
        search->found = node;
    return !search->found;
}

const struct d_node *replay_find_action(const struct d_program *program, enum d_action action)
{
    struct search search = {.action = action};
    for (uint32_t i = 0; i < program->clause_count && !search.found; i++)
        d_node_walk(program->clauses[i].body, look_for_action, &search);
    return search.found;
}

static bool has_hidden_effect(const struct d_node *node)
{
    return node->kind == D_NODE_CALL && d_node_builtin(node)->traits & D_HAS_EFFECT;
}

static bool leaves_no_trace(void *context, const struct d_node *node)
{
    (void)context;
    return !is_action(node, D_ACTION_EXIT) && !is_action(node, D_ACTION_SETOPT) &&
           !has_hidden_effect(node);
}

bool replay_is_stateless(const struct d_program *program)
{
    if (program->variable_counts[D_GLOBAL] > 0 || program->variable_counts[D_THREAD] > 0)
        return false;
    for (uint32_t i = 0; i < program->clause_count; i++)
        if (!replay_walk_clause(&program->clauses[i], leaves_no_trace, NULL))
            return false;
    return true;
}

/* BEGIN, END and ticks have a thread of their own, so only globals can reach them from events. */
static bool decides_nothing(void *context, const struct d_node *node)
{
    (void)context;
    const struct d_variable *variable = replay_assigned_variable(node);
    if (is_assignment(node))
        return variable && variable->storage != D_GLOBAL;
    return !is_action(node, D_ACTION_EXIT) && !is_action(node, D_ACTION_SNAPSHOT) &&
           !has_hidden_effect(node);
}

static bool follows_events(const struct d_clause *clause, const struct catalog *catalog)
{
    if (catalog_clause_matches(clause, &catalog_builtin_probes[CATALOG_ERROR]))
        return true;
    for (uint32_t i = 0; i < catalog_probe_count(catalog); i++)
        if (catalog_clause_matches(clause, catalog_probe(catalog, i)))
            return true;
    return false;
}

bool replay_decides_by_events(const struct d_program *program, const struct catalog *catalog)
{
    /* Under -Z, a clause may match a probe that is still to come. */
    bool may_match_later = program->options.values[D_OPTION_ZDEFS];
    for (uint32_t i = 0; i < program->clause_count; i++) {
        const struct d_clause *clause = &program->clauses[i];
        if (!replay_walk_clause(clause, decides_nothing, NULL) &&
            (may_match_later || follows_events(clause, catalog)))
            return true;
    }
    return false;
}

/* What a program's text tells about how it can be run. */
#ifndef ANALYZE_REPLAY_TRAITS_H
#define ANALYZE_REPLAY_TRAITS_H

#include "analyze/replay/catalog.h"

/* The program's first use of an action, or NULL. */
const struct d_node *replay_find_action(const struct d_program *program, enum d_action action);

/* Whether a muted firing leaves no trace, so that what comes before --from need not be read. */
bool replay_is_stateless(const struct d_program *program);

/* Whether events can bear on when exit() and snapshot() are called, or only the clock does. */
bool replay_decides_by_events(const struct d_program *program, const struct catalog *catalog);

/* As d_node_walk(), over the predicate and then the body. */
bool replay_walk_clause(const struct d_clause *clause,
                        bool (*visit)(void *context, const struct d_node *node), void *context);

/* The variable that an assignment changes all or part of. NULL for any other node or place. */
const struct d_variable *replay_assigned_variable(const struct d_node *node);

#endif

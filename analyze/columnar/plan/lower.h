/*
 * Turns one probe's clauses into steps, by running them on symbols rather than on numbers.
 *
 * Both arms of every branch are taken. `guard` says for which events the code at hand really runs,
 * and an assignment becomes a choice between the new value and the old one. So each variable is at
 * all times one step, and `this->` variables leave no trace.
 */
#ifndef ANALYZE_COLUMNAR_PLAN_LOWER_H
#define ANALYZE_COLUMNAR_PLAN_LOWER_H

#include "analyze/columnar/plan/plan.h"

struct lowering {
    struct columnar_plan *plan;
    const struct capture_probe *probe;
    const struct capture_info *info;
    struct columnar_probe *result;
    struct graph graph;
    uint32_t guard;
    uint32_t *variables[D_STORAGE_COUNT]; /* their steps by index; NO_PLACE until first used */
    struct update *updates;               /* by self-> variable */
    bool may_print, is_out_of_memory;
    bool is_particular; /* more of the probe mattered than its clauses and its arguments' fields */
    struct columnar_obstacle *obstacle;
};

/* These give a step. After an obstacle or a failure it means nothing. */

/* lower.c */

void lower_clause(struct lowering *lowering, const struct d_clause *clause);
/* After the last clause. */
void lower_updates(struct lowering *lowering);
uint32_t lower_value(struct lowering *lowering, const struct d_node *node);
/* As lower_value(), but NULL becomes the empty string or stack. */
uint32_t lower_key(struct lowering *lowering, const struct d_node *node);
uint32_t lower_obstacle(struct lowering *lowering, const struct d_node *node, const char *what);
uint32_t lower_literal(struct lowering *lowering, const char *text);
/* The value as a scalar of this type holds it. */
uint32_t lower_wrap(struct lowering *lowering, const struct d_type *type, uint32_t value);
/* The events at hand are troubled where `truth` is 1. */
void lower_fault(struct lowering *lowering, uint32_t truth);

/* lines.c */

uint32_t lower_action(struct lowering *lowering, const struct d_node *node);
/* Ends a clause, which ran where `guard` is 1. */
void lower_line(struct lowering *lowering, const struct d_clause *clause, uint32_t guard);

/* facts.c */

uint32_t lower_builtin(struct lowering *lowering, const struct d_node *node);
/* For a value that is only a key or printed, and so gains nothing from being a constant. */
uint32_t lower_final_value(struct lowering *lowering, const struct d_node *node);
uint32_t lower_argument(struct lowering *lowering, const struct d_node *node);
uint32_t lower_fact(struct lowering *lowering, const struct d_node *node);
uint32_t lower_file_fact(struct lowering *lowering, const struct d_node *node);
uint32_t lower_call(struct lowering *lowering, const struct d_node *node);

#endif

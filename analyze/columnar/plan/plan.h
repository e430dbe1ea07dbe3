/* What the workers run. A plan does not change once it is made. */
#ifndef ANALYZE_COLUMNAR_PLAN_PLAN_H
#define ANALYZE_COLUMNAR_PLAN_PLAN_H

#include "analyze/columnar/columnar.h"
#include "analyze/columnar/plan/graph.h"
#include "base/arena.h"
#include "base/vector.h"

/* @aggregation[keys] = function(value, increment), for the events where `guard` is 1. */
struct effect {
    uint32_t aggregation;
    uint32_t guard, value, increment;
    const uint32_t *keys;
};

struct printed_operand {
    const struct d_type *type;
    uint32_t shown;
    bool is_string, is_literal;
};

/* printf() or trace(). Here and in a line, steps go by their position among those `shown`. */
struct printing {
    const struct d_node *node;
    const struct printed_operand *operands;
    uint32_t guard;
};

/* A clause that records data. */
struct line {
    uint32_t guard;
    uint32_t first_action, end_action; /* among the printings */
};

/*
 * What an event does to one self-> variable: the old word goes to the place `loaded`, if there is
 * one, and the variable becomes (old & kept) + added. That covers an assignment, one under a
 * predicate and an addition, with no computation from event to event.
 */
struct exchange {
    uint32_t variable;
    uint32_t loaded, kept, added; /* places */
};

/* The steps for `kept` and `added`. Both are NO_PLACE where no clause uses the variable. */
struct update {
    uint32_t kept, added;
};

/* An arithmetic step or a lookup, on the places of one event. */
struct computation {
    uint32_t step, place;
    uint32_t operands[STEP_OPERANDS];
};

/*
 * All that an event does to its thread's variables, which is the only work that must go event by
 * event. The steps that it needs and that read no variable are `prepared` as columns beforehand.
 */
struct transition {
    VECTOR(uint32_t) prepared;
    VECTOR(struct exchange) exchanges;
    VECTOR(struct computation) computations; /* after all loads, and before all stores */
    bool has_loose_exchanges;                /* none stores what another loads or is computed */
};

#define NO_PLACE UINT32_MAX

struct columnar_probe {
    struct step *steps;
    uint32_t step_count;
    uint32_t fault; /* 1 for an event that the engine must run */
    uint32_t slot;  /* a key that may be a slot of time, or STEP_ZERO */
    VECTOR(struct effect) effects;
    VECTOR(struct effect) tallies; /* of count(), where a thread's events all do the same */
    bool needs_roster;             /* see worker.h */
    struct transition transition;
    VECTOR(struct line) lines;
    VECTOR(struct printing) printings;
    VECTOR(uint32_t) shown; /* the steps that these read */

    /* A batch gives a place to each leaf that is read, and to each step of the transition. */
    VECTOR(uint32_t) places;                /* their steps */
    uint32_t *place_of;                     /* by step, or NO_PLACE */
    uint32_t decoded_count, computed_count; /* of columns, with a word for each event */
};

struct columnar_plan {
    const struct d_program *program;
    struct columnar_probe **probes;           /* by probe index; NULL where events do nothing */
    VECTOR(struct columnar_probe *) distinct; /* several probes may have the same */
    struct capture_need *needs;
    struct capture_selection selection;
    struct columnar_summary summary;

    /* The texts that constants stand for. Copied in order into a new table, they keep their words.
     */
    struct names *literals;
    uint64_t last_literal;

    VECTOR(const struct d_node *) calls; /* of subroutines */
    bool *reads_global;                  /* by the variable's index */
    bool reads_any_global;
    uint32_t most_steps, most_keys, most_operands;
    struct arena arena;
};

static inline const char *probe_name_part(const struct capture_probe *probe, uint64_t variable)
{
    const char *parts[] = {probe->provider, probe->module, probe->function, probe->name};

    return parts[variable - D_VAR_PROBEPROV];
}

static inline bool columnar_probe_has_transition(const struct columnar_probe *probe)
{
    return probe->transition.exchanges.count > 0;
}

/* Whether the order of its events matters. */
static inline bool columnar_probe_takes_turns(const struct columnar_probe *probe)
{
    return columnar_probe_has_transition(probe) || probe->lines.count > 0;
}

/* schedule.c: fills in the rest of a probe's plan. There is an update for each self-> variable. */
bool columnar_probe_schedule(struct columnar_plan *plan, struct columnar_probe *probe,
                             const struct update *updates, struct capture_need *need);

#endif

/*
 * What a probe's clauses compute, as a graph of steps without branches or variables.
 *
 * A step gives one word for each event. Every step is total: where D would fault, it gives some
 * harmless word, and another step says that the event is troubled. Equal steps are one step, and
 * a step's operands have lower numbers than it has.
 */
#ifndef ANALYZE_COLUMNAR_PLAN_GRAPH_H
#define ANALYZE_COLUMNAR_PLAN_GRAPH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

enum step_kind {
    /* Leaves. */
    STEP_CONSTANT, /* `immediate` */
    STEP_TIME,
    STEP_THREAD, /* its id in the segment */
    STEP_CPU,
    STEP_WALL_OFFSET,
    STEP_PROBE_NAME, /* the part of it that `immediate`, an enum d_builtin_variable, stands for */
    STEP_FIELD,      /* number `immediate` of the probe */
    STEP_GLOBAL,     /* the variable with index `immediate` */
    STEP_LOCAL,      /* likewise for self->, as it was when the event came */

    /* Arithmetic on operands a, b and c. Comparisons give 0 or 1. */
    STEP_ADD,
    STEP_SUBTRACT,
    STEP_MULTIPLY,
    STEP_DIVIDE,
    STEP_DIVIDE_SIGNED,
    STEP_REMAINDER,
    STEP_REMAINDER_SIGNED,
    STEP_AND,
    STEP_OR,
    STEP_XOR,
    STEP_SHIFT_LEFT,
    STEP_SHIFT_RIGHT,
    STEP_SHIFT_RIGHT_SIGNED,
    STEP_EQUAL,
    STEP_NOT_EQUAL,
    STEP_LESS,
    STEP_LESS_SIGNED,
    STEP_EXTEND, /* the bits b of a, whose sign is the bit c */
    STEP_CHOOSE, /* a ? b : c, where a is 0 or 1 */

    /* Lookups in the segment and in `names`. Those that take an id give 0 for one that is none. */
    STEP_THREAD_NUMBER, /* a thread id; `immediate` is an enum d_builtin_variable */
    STEP_THREAD_TEXT,   /* likewise; 0 if it was not taken, or is in doubt */
    STEP_BLOB,          /* a blob id: at most `immediate` characters */
    STEP_BLOB_LACKS,    /* a blob id: whether the capture has fewer of those than there were */
    STEP_STACK,         /* a stack id: at most `immediate` frames */
    STEP_STACK_LACKS,   /* a stack id: likewise for frames */
    STEP_STACK_DEPTH,   /* a stack id */
    STEP_SYMBOL,        /* address, thread id or 0 for the kernel, time; an enum names_detail */
    STEP_TEXT_LESS,     /* two texts, of which NULL is the least */
    STEP_SUBROUTINE,    /* its operands; `immediate` indexes the calls of the plan */
    STEP_KIND_COUNT,

    STEP_FIRST_ARITHMETIC = STEP_ADD,
    STEP_FIRST_LOOKUP = STEP_THREAD_NUMBER,
    STEP_LAST_BY_ID = STEP_STACK_DEPTH,
};

enum {
    STEP_ZERO, /* the first two steps of every graph; STEP_ZERO also fills unused operands */
    STEP_ONE,
    STEP_OPERANDS = 3,
    GRAPH_MAX_STEPS = 1024,
};

/* It has no padding, as its bytes identify it. */
struct step {
    uint64_t immediate;
    uint32_t operands[STEP_OPERANDS];
    uint8_t kind;
    bool is_boolean;
    bool reads_locals;
    bool reads_event; /* otherwise it is the same for all of a thread's events in a batch */
};

/* Once it is too large, the functions that make a step give STEP_ZERO. */
struct graph {
    struct step steps[GRAPH_MAX_STEPS];
    uint32_t count;
    uint16_t slots[2 * GRAPH_MAX_STEPS]; /* a step's number plus 1, or 0 */
    bool is_too_large;
};

void graph_reset(struct graph *graph);

static inline const struct step *graph_step(const struct graph *graph, uint32_t number)
{
    return &graph->steps[number];
}

static inline bool graph_is_constant(const struct graph *graph, uint32_t number)
{
    return graph_step(graph, number)->kind == STEP_CONSTANT;
}

/* These simplify where they can, so the step that they give may be of another kind. */
uint32_t graph_add(struct graph *graph, enum step_kind kind, uint64_t immediate, uint32_t a,
                   uint32_t b, uint32_t c);
uint32_t graph_leaf(struct graph *graph, enum step_kind kind, uint64_t immediate);
uint32_t graph_constant(struct graph *graph, uint64_t value);
uint32_t graph_binary(struct graph *graph, enum step_kind kind, uint32_t a, uint32_t b);
uint32_t graph_choose(struct graph *graph, uint32_t truth, uint32_t then, uint32_t otherwise);
uint32_t graph_truth(struct graph *graph, uint32_t value);
uint32_t graph_not(struct graph *graph, uint32_t value);

#endif

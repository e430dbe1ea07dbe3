#include "analyze/columnar/plan/graph.h"

#include <string.h>

#include "analyze/columnar/run/kernels.h"
#include "base/hash.h"

#define NO_STEP UINT32_MAX

static uint32_t intern(struct graph *graph, const struct step *step)
{
    const uint32_t *operands = step->operands; /* each has ten bits */
    uint64_t shape =
        (uint64_t)step->kind << 30 | operands[0] << 20 | operands[1] << 10 | operands[2];
    size_t slot = hash_integer(step->immediate ^ shape << 24) % COUNT_OF(graph->slots);

    for (; graph->slots[slot]; slot = (slot + 1) % COUNT_OF(graph->slots)) {
        if (memcmp(&graph->steps[graph->slots[slot] - 1], step, sizeof(*step)) == 0)
            return graph->slots[slot] - 1U;
    }
    if (graph->count == GRAPH_MAX_STEPS) {
        graph->is_too_large = true;
        return STEP_ZERO;
    }
    graph->steps[graph->count++] = *step;
    graph->slots[slot] = (uint16_t)graph->count;
    return graph->count - 1;
}

uint32_t graph_leaf(struct graph *graph, enum step_kind kind, uint64_t immediate)
{
    return intern(graph, &(struct step){.immediate = immediate,
                                        .kind = (uint8_t)kind,
                                        .is_boolean = kind == STEP_CONSTANT && immediate <= 1,
                                        .reads_locals = kind == STEP_LOCAL,
                                        .reads_event = kind == STEP_LOCAL || kind == STEP_TIME ||
                                                       kind == STEP_FIELD});
}

uint32_t graph_constant(struct graph *graph, uint64_t value)
{
    return graph_leaf(graph, STEP_CONSTANT, value);
}

void graph_reset(struct graph *graph)
{
    graph->count = 0;
    graph->is_too_large = false;
    memset(graph->slots, 0, sizeof(graph->slots));
    graph_constant(graph, 0);
    graph_constant(graph, 1);
}

static bool is_boolean(const struct graph *graph, uint32_t number)
{
    return graph_step(graph, number)->is_boolean;
}

static uint32_t fold(struct graph *graph, enum step_kind kind, const uint32_t *operands)
{
    struct kernel_operand values[STEP_OPERANDS];
    uint64_t result;

    for (size_t i = 0; i < STEP_OPERANDS; i++) {
        if (!graph_is_constant(graph, operands[i]))
            return NO_STEP;
        values[i] = (struct kernel_operand){&graph_step(graph, operands[i])->immediate, 0};
    }
    kernels_portable.run[kind](&result, values, 1);
    return graph_constant(graph, result);
}

static uint32_t simplify_choice(const struct graph *graph, uint32_t truth, uint32_t then,
                                uint32_t otherwise)
{
    const struct step *test = graph_step(graph, truth);

    if (truth == STEP_ZERO)
        return otherwise;
    if (truth == STEP_ONE || then == otherwise)
        return then;
    /* `/self->t/ { self->t = 0; }` leaves 0 either way. */
    if (then == STEP_ZERO && test->kind == STEP_NOT_EQUAL && test->operands[0] == otherwise &&
        test->operands[1] == STEP_ZERO)
        return STEP_ZERO;
    return NO_STEP;
}

/* Guards are built of these. */
static uint32_t simplify_logic(const struct graph *graph, enum step_kind kind, uint32_t a,
                               uint32_t b)
{
    uint32_t low = MIN_OF(a, b), high = MAX_OF(a, b);

    if (low == high)
        return low;
    if (low == STEP_ZERO)
        return kind == STEP_AND ? STEP_ZERO : high;
    if (low == STEP_ONE && is_boolean(graph, high))
        return kind == STEP_AND ? high : STEP_ONE;
    return NO_STEP;
}

static uint32_t simplify(struct graph *graph, enum step_kind kind, const uint32_t *operands)
{
    uint32_t simpler = NO_STEP;

    if (kind == STEP_CHOOSE)
        simpler = simplify_choice(graph, operands[0], operands[1], operands[2]);
    else if (kind == STEP_AND || kind == STEP_OR)
        simpler = simplify_logic(graph, kind, operands[0], operands[1]);
    else if (kind == STEP_NOT_EQUAL && operands[1] == STEP_ZERO && is_boolean(graph, operands[0]))
        simpler = operands[0];
    return simpler == NO_STEP && kind < STEP_FIRST_LOOKUP ? fold(graph, kind, operands) : simpler;
}

static bool yields_boolean(const struct graph *graph, enum step_kind kind, const uint32_t *operands)
{
    if (kind == STEP_AND || kind == STEP_OR || kind == STEP_XOR)
        return is_boolean(graph, operands[0]) && is_boolean(graph, operands[1]);
    return (kind >= STEP_EQUAL && kind <= STEP_LESS_SIGNED) || kind == STEP_BLOB_LACKS ||
           kind == STEP_STACK_LACKS || kind == STEP_TEXT_LESS;
}

uint32_t graph_add(struct graph *graph, enum step_kind kind, uint64_t immediate, uint32_t a,
                   uint32_t b, uint32_t c)
{
    struct step step = {.immediate = immediate, .operands = {a, b, c}, .kind = (uint8_t)kind};

    uint32_t simpler = simplify(graph, kind, step.operands);
    if (simpler != NO_STEP)
        return simpler;
    step.is_boolean = yields_boolean(graph, kind, step.operands);
    for (size_t i = 0; i < STEP_OPERANDS; i++) {
        step.reads_locals |= graph_step(graph, step.operands[i])->reads_locals;
        step.reads_event |= graph_step(graph, step.operands[i])->reads_event;
    }
    return intern(graph, &step);
}

uint32_t graph_binary(struct graph *graph, enum step_kind kind, uint32_t a, uint32_t b)
{
    return graph_add(graph, kind, 0, a, b, STEP_ZERO);
}

uint32_t graph_choose(struct graph *graph, uint32_t truth, uint32_t then, uint32_t otherwise)
{
    return graph_add(graph, STEP_CHOOSE, 0, truth, then, otherwise);
}

uint32_t graph_truth(struct graph *graph, uint32_t value)
{
    return graph_binary(graph, STEP_NOT_EQUAL, value, STEP_ZERO);
}

uint32_t graph_not(struct graph *graph, uint32_t value)
{
    return graph_binary(graph, STEP_EQUAL, value, STEP_ZERO);
}

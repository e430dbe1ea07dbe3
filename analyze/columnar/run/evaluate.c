/*
 * Evaluates steps a vector of events at a time, on demand: a key is not computed where no event
 * passes the guard. A vector whose words are all equal is computed once, and that is common, as a
 * thread keeps its CPU for thousands of events.
 */
#include "analyze/columnar/run/worker.h"

#include "analyze/aggregate/table.h"

static struct vector evaluate(struct worker *worker, uint32_t number);

static uint64_t *register_of(const struct worker *worker, size_t number)
{
    return worker->registers + number * VECTOR_SIZE;
}

static void fill(uint64_t *words, uint64_t word, size_t count)
{
    /* Registers are whole multiples of this, which lets the compiler use wide stores. */
    for (size_t i = 0; i < count; i += 8)
        for (size_t j = 0; j < 8; j++)
            words[i + j] = word;
}

/* All words of an evaluated step, constant or not. */
static const uint64_t *spread(struct worker *worker, uint32_t number)
{
    const struct vector *vector = &worker->vectors[number];

    if (!vector->is_constant)
        return vector->words;
    fill(register_of(worker, number), vector->words[0], worker->count);
    return register_of(worker, number);
}

static struct vector read_leaf(const struct worker *worker, uint32_t number)
{
    const struct columnar_probe *plan = worker->frame->plan;

    if (plan->steps[number].kind == STEP_CONSTANT)
        return (struct vector){.words = &plan->steps[number].immediate, .is_constant = true};

    const struct place *place = &worker->frame->places[plan->place_of[number]];
    return (struct vector){.words = place->words + (worker->first & place->mask),
                           .is_constant = place->is_constant};
}

/* The step that this one is equal to, given that its first operand is this word throughout. */
static uint32_t shortcut(const struct step *step, uint64_t first)
{
    if (step->kind == STEP_CHOOSE)
        return step->operands[first ? 1 : 2];
    if (step->kind == STEP_AND && (first == 0 || step->is_boolean))
        return first ? step->operands[1] : STEP_ZERO;
    if (step->kind == STEP_OR && (first == 0 || step->is_boolean))
        return first ? STEP_ONE : step->operands[1];
    return NO_PLACE;
}

static struct vector compute(struct worker *worker, uint32_t number)
{
    const struct step *step = &worker->frame->plan->steps[number];
    bool is_lookup = step->kind >= STEP_FIRST_LOOKUP;
    size_t operand_count = is_lookup ? STEP_OPERANDS : kernel_operand_count(step->kind);
    struct vector first = evaluate(worker, step->operands[0]);
    uint32_t same = first.is_constant ? shortcut(step, first.words[0]) : NO_PLACE;

    if (same != NO_PLACE)
        return evaluate(worker, same);

    bool is_constant = true;
    for (size_t i = 0; i < operand_count; i++)
        is_constant &= evaluate(worker, step->operands[i]).is_constant;

    const uint64_t *operands[STEP_OPERANDS] = {NULL};
    for (size_t i = 0; i < operand_count; i++)
        operands[i] = is_constant ? worker->vectors[step->operands[i]].words
                                  : spread(worker, step->operands[i]);

    uint64_t *out = register_of(worker, number);
    size_t count = is_constant ? 1 : worker->count;
    if (is_lookup)
        lookups_run(&worker->lookups, step, out, operands, count);
    else
        worker->kernels->run[step->kind](out, operands[0], operands[1], operands[2], count);
    return (struct vector){.words = out, .is_constant = is_constant};
}

static bool is_uniform(const uint64_t *words, size_t count)
{
    return words[0] == words[count - 1] &&
           memcmp(words, words + 1, (count - 1) * sizeof(*words)) == 0;
}

/* Tests mostly go one way, threads share their names, and a quotient is often a slot of time. */
static bool is_often_uniform(const struct step *step)
{
    return step->kind == STEP_THREAD || step->kind == STEP_FIELD || step->is_boolean ||
           step->kind == STEP_THREAD_TEXT || step->kind == STEP_BLOB || step->kind == STEP_DIVIDE;
}

static struct vector evaluate(struct worker *worker, uint32_t number)
{
    struct vector *vector = &worker->vectors[number];
    const struct step *step = &worker->frame->plan->steps[number];

    if (vector->stamp != worker->stamp) {
        *vector = step->kind < STEP_FIRST_ARITHMETIC ? read_leaf(worker, number)
                                                     : compute(worker, number);
        vector->stamp = worker->stamp;
        if (is_often_uniform(step))
            vector->is_constant = vector->is_constant || is_uniform(vector->words, worker->count);
    }
    return *vector;
}

static void enter_vector(struct worker *worker, const struct frame *frame, size_t first)
{
    worker->frame = frame;
    worker->first = first;
    worker->count = MIN_OF(frame->count - first, VECTOR_SIZE);
    worker->stamp++;
}

void evaluate_column(struct worker *worker, const struct frame *frame, uint32_t step, uint64_t *out)
{
    for (size_t first = 0; first < frame->count; first += VECTOR_SIZE) {
        enter_vector(worker, frame, first);
        evaluate(worker, step);
        memcpy(out + first, spread(worker, step), worker->count * sizeof(*out));
    }
}

bool evaluate_any(struct worker *worker, const struct frame *frame, uint32_t step)
{
    for (size_t first = 0; first < frame->count; first += VECTOR_SIZE) {
        enter_vector(worker, frame, first);
        struct vector vector = evaluate(worker, step);
        if (vector.words[0] || (!vector.is_constant && !is_uniform(vector.words, worker->count)))
            return true;
    }
    return false;
}

/* How many events pass the guard. Unless that is all of them, `chosen` lists them. */
static size_t choose_events(struct worker *worker, uint32_t guard)
{
    struct vector vector = evaluate(worker, guard);

    if (vector.is_constant)
        return vector.words[0] ? worker->count : 0;
    return worker->kernels->select(worker->chosen, vector.words, worker->count);
}

/* A step's words for the chosen events. `spare` numbers a register to put them in. */
static const uint64_t *gather(struct worker *worker, uint32_t step, size_t count, size_t spare)
{
    struct vector vector = evaluate(worker, step);
    uint64_t *out = register_of(worker, worker->plan->most_steps + spare);

    if (vector.is_constant || count == worker->count)
        return spread(worker, step);
    for (size_t i = 0; i < count; i++)
        out[i] = vector.words[worker->chosen[i]];
    return out;
}

/* Fills in `key` if all events share one. */
static bool has_one_key(struct worker *worker, const struct effect *effect, uint32_t key_count)
{
    for (uint32_t i = 0; i < key_count; i++) {
        struct vector vector = evaluate(worker, effect->keys[i]);
        if (!vector.is_constant)
            return false;
        worker->key[i] = vector.words[0];
    }
    return true;
}

static bool add_to_rows(struct worker *worker, const struct effect *effect,
                        struct aggregation *aggregation, size_t count)
{
    struct aggregate_updates updates = {.rows = worker->rows, .count = count};

    if (aggregation->definition->function != D_AGG_COUNT)
        updates.values = (const int64_t *)gather(worker, effect->value, count, 0);
    if (effect->increment != STEP_ONE)
        updates.increments = (const int64_t *)gather(worker, effect->increment, count, 1);
    return aggregation_add_many(aggregation, &updates);
}

static bool add_to_one_row(struct worker *worker, const struct effect *effect,
                           struct aggregation *aggregation, size_t count)
{
    uint32_t row = aggregation_find_row(aggregation, worker->key);

    if (row == AGGREGATE_NO_ROW)
        return false;
    if (aggregation->definition->function == D_AGG_COUNT)
        return aggregation_merge_state(aggregation, row, &(uint64_t){count});
    for (size_t i = 0; i < count; i += 8)
        for (size_t j = 0; j < 8; j++)
            worker->rows[i + j] = row;
    return add_to_rows(worker, effect, aggregation, count);
}

static bool run_effect(struct worker *worker, const struct effect *effect, size_t count)
{
    struct aggregation *aggregation = aggregates_get(worker->aggregates, effect->aggregation);

    if (has_one_key(worker, effect, aggregation->key_count))
        return add_to_one_row(worker, effect, aggregation, count);
    for (uint32_t i = 0; i < aggregation->key_count; i++)
        worker->key_columns[i] = gather(worker, effect->keys[i], count, i);
    return aggregation_find_rows(aggregation, worker->key_columns, count, worker->rows) &&
           add_to_rows(worker, effect, aggregation, count);
}

bool evaluate_effects(struct worker *worker, const struct frame *frame)
{
    for (size_t first = 0; first < frame->count; first += VECTOR_SIZE) {
        uint32_t guard = NO_PLACE;
        size_t count = 0;
        enter_vector(worker, frame, first);
        VECTOR_EACH(effect, &frame->plan->effects) {
            if (effect->guard != guard)
                count = choose_events(worker, guard = effect->guard);
            if (count > 0 && !run_effect(worker, effect, count))
                return false;
        }
    }
    return !worker->lookups.is_out_of_memory;
}

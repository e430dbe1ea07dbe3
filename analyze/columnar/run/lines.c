/* Prints a staged round's lines, in the order of its turns, through the worker's own printer. */
#include "analyze/columnar/run/worker.h"

static uint64_t word_at(const struct place *place, size_t event)
{
    return place->words[event & place->mask];
}

static void fill_shown(struct worker *worker, const struct frame *frame)
{
    const struct columnar_probe *plan = frame->plan;

    for (size_t i = 0; i < plan->shown.count; i++) {
        uint32_t number = plan->shown.items[i];
        const struct step *step = &plan->steps[number];
        struct place *place = &frame->shown[i];
        if (step->kind == STEP_CONSTANT) {
            *place = (struct place){.words = &place->single, .single = step->immediate};
        } else if (step->kind < STEP_FIRST_ARITHMETIC) {
            *place = frame->places[plan->place_of[number]];
        } else {
            *place =
                (struct place){.words = worker_take_column(worker, frame->count), .mask = SIZE_MAX};
            evaluate_column(worker, frame, number, place);
        }
    }
}

/* Lines read from more columns at once than the processor can follow by itself. */
static ALWAYS_INLINE void prefetch_columns(const struct frame *frame, size_t event)
{
    enum {
        WORDS_PER_CACHE_LINE = 8,
        DISTANCE = 16
    };

    if (event % WORDS_PER_CACHE_LINE != 0 || event + DISTANCE >= frame->count)
        return;
    __builtin_prefetch(frame->times + event + DISTANCE);
    for (size_t i = 0; i < frame->plan->shown.count; i++)
        __builtin_prefetch(frame->shown[i].words + ((event + DISTANCE) & frame->shown[i].mask));
}

static void print_action(struct worker *worker, const struct frame *frame,
                         const struct printing *action, size_t event)
{
    const struct d_node *node = action->node;
    struct print_value *values = worker->values;

    for (uint32_t i = 0, count = node->child_count; i < count; i++) {
        const struct printed_operand operand = action->operands[i];
        uint64_t word = word_at(&frame->shown[operand.shown], event);
        struct names_text text = {0};
        if (operand.is_string)
            text = names_text(worker->lookups.names, word);
        values[i].type = operand.type;
        values[i].is_literal = operand.is_literal;
        values[i].word = word;
        values[i].bytes = text.bytes;
        values[i].size = text.size;
    }
    if (node->action == D_ACTION_PRINTF)
        printer_printf(worker->printer, node->format, values, node->child_count);
    else
        printer_trace(worker->printer, values);
}

static bool print_line(struct worker *worker, const struct capture_round *round,
                       const struct line *line, const struct frame *frame, uint32_t number,
                       struct error *error)
{
    uint32_t thread = worker->turns.by_id.items[operand_at(frame->threads, number)] - 1;
    const struct print_event event = {
        .probe = frame->probe,
        .cpu = frame->cpu,
        .time = frame->times[number],
        .wall_offset = round->wall_offset,
        .segment = round->segment,
        .thread = &round->segment->threads[worker->turns.threads.items[thread].id],
    };

    printer_begin_clause(worker->printer, &event);
    for (uint32_t i = line->first_action; i < line->end_action; i++) {
        const struct printing *action = &frame->plan->printings.items[i];
        if (word_at(&frame->shown[action->guard], number))
            print_action(worker, frame, action, number);
    }
    return printer_end_clause(worker->printer, error);
}

static bool print_turn(struct worker *worker, const struct capture_round *round,
                       struct capture_position turn, struct error *error)
{
    const struct frame *frame = &worker->frames.items[turn.batch];

    if (frame->plan->lines.count == 0)
        return true;
    prefetch_columns(frame, turn.event);
    VECTOR_EACH(line, &frame->plan->lines) {
        if (word_at(&frame->shown[line->guard], turn.event) &&
            !print_line(worker, round, line, frame, turn.event, error))
            return false;
    }
    return true;
}

bool worker_print(struct worker *worker, const struct capture_round *round, struct error *error)
{
    for (size_t i = 0; i < worker->frames.count; i++)
        fill_shown(worker, &worker->frames.items[i]);
    if (worker->lookups.is_out_of_memory)
        return error_no_memory(error);
    turns_rewind(&worker->turns);
    VECTOR_EACH(run, &worker->turns.runs) {
        struct chunk_turns *chunk = &worker->turns.chunks.items[run->chunk];
        for (size_t i = 0; i < run->count; i++)
            if (!print_turn(worker, round, chunk->positions[chunk->next++], error))
                return false;
    }
    return printer_flush(worker->printer, error);
}

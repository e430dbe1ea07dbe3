/*
 * One table, whose columns the program's text decides before it runs: its aggregations if it has
 * any, and else a row for each firing that prints.
 */
#include "analyze/formats/formats.h"
#include "analyze/formats/values.h"
#include "analyze/print/text.h"
#include "analyze/replay/traits.h"
#include "base/escape.h"
#include "format/probes.h"

struct csv_state {
    bool has_heading;
    bool holds_events, has_times, has_buckets;
    size_t width; /* the columns of keys, or of values */

    struct buffer values; /* of the open clause, each after a comma */
    size_t value_count;
    bool has_data; /* one of them is not a string constant */
    struct buffer text, escaped;
};

static void choose_columns(const struct d_program *program, struct csv_state *state)
{
    state->holds_events = program->aggregation_count == 0;
    for (uint32_t i = 0; state->holds_events && i < program->clause_count; i++)
        state->width = MAX_OF(state->width, values_in_clause(&program->clauses[i]));
    for (uint32_t i = 0; i < program->aggregation_count; i++) {
        state->width = MAX_OF(state->width, program->aggregations[i]->key_count);
        state->has_buckets |= result_is_distribution(program->aggregations[i]->function);
    }
    state->has_times = replay_find_action(program, D_ACTION_PRINTA) != NULL;
}

static void show_heading(struct print_context *context)
{
    struct csv_state *state = context->state;
    struct buffer *out = context->out;

    if (state->has_heading)
        return;
    state->has_heading = true;
    choose_columns(context->owner, state);
    if (state->holds_events)
        buffer_add_string(out, "timestamp,cpu,pid,tid,execname,probe");
    else
        buffer_add_string(out, state->has_times ? "timestamp,aggregation" : "aggregation");
    for (size_t i = 1; i <= state->width; i++)
        buffer_printf(out, ",%s%zu", state->holds_events ? "value" : "key", i);
    if (!state->holds_events)
        buffer_add_string(out, state->has_buckets ? ",low,high,value" : ",value");
    buffer_add_char(out, '\n');
}

/* A spreadsheet takes a cell for a formula by its first character, quoted or not. */
static bool looks_like_formula(const char *text)
{
    char first = text[strspn(text, " ")];

    return first != '\0' && strchr("=+-@", first);
}

/* Appends what was put in `state->text` as a quoted field, and empties it. */
static void take_text(struct csv_state *state, struct buffer *out)
{
    escape_line(&state->escaped, state->text.data, state->text.size);

    const char *text = buffer_text(&state->escaped);
    buffer_add_string(out, looks_like_formula(text) ? "\"'" : "\"");
    for (const char *quote; (quote = strchr(text, '"')); text = quote + 1) {
        buffer_add(out, text, (size_t)(quote - text));
        buffer_add_string(out, "\"\"");
    }
    buffer_add_string(out, text);
    buffer_add_char(out, '"');
    out->failed |= state->text.failed || state->escaped.failed;
    state->text.size = state->escaped.size = 0;
}

static void add_value(struct print_context *context, const struct print_value *value,
                      struct buffer *out)
{
    struct csv_state *state = context->state;
    bool is_number = d_type_is_scalar(value->type);

    buffer_add_char(out, ',');
    value_text(context->names, value, is_number ? out : &state->text);
    if (!is_number)
        take_text(state, out);
}

static void add_number(int64_t number, bool is_present, struct buffer *out)
{
    buffer_add_char(out, ',');
    if (is_present)
        text_signed(out, number, text_left(0));
}

static void keep_value(struct print_context *context, const struct print_value *value)
{
    struct csv_state *state = context->state;

    if (!state->holds_events)
        return;
    add_value(context, value, &state->values);
    state->value_count++;
    state->has_data |= !value->is_literal || value->type->kind != D_TYPE_STRING;
}

static void keep_text(struct csv_state *state)
{
    buffer_add_char(&state->values, ',');
    take_text(state, &state->values);
    state->value_count++;
}

static void keep_formatted(struct print_context *context, const struct d_format *format,
                           const struct print_value *values, size_t count)
{
    struct csv_state *state = context->state;

    for (size_t i = 0; i < count; i++)
        keep_value(context, &values[i]);
    if (count > 0 || !state->holds_events)
        return;
    for (uint32_t i = 0; i < format->piece_count; i++)
        buffer_add(&state->text, format->pieces[i].text, format->pieces[i].text_size);
    while (state->text.size > 0 && state->text.data[state->text.size - 1] == '\n')
        state->text.size--;
    keep_text(state);
}

static void keep_memory(struct print_context *context, const void *bytes, size_t size)
{
    struct csv_state *state = context->state;

    if (!state->holds_events)
        return;
    value_hex(bytes, size, &state->text);
    keep_text(state);
    state->has_data = true;
}

static void keep_typed(struct print_context *context, const struct print_value *value,
                       const uint64_t *address)
{
    (void)address;
    keep_value(context, value);
}

static void add_event_row(const struct print_context *context)
{
    struct csv_state *state = context->state;
    struct buffer *out = context->out;
    const struct print_event *event = context->event;
    const struct capture_thread *thread = event->thread;

    text_unsigned(out, event->time, 'u', text_left(0));
    add_number(event->cpu, event_has_cpu(context), out);
    add_number(thread ? thread->pid : 0, thread != NULL, out);
    add_number(thread ? thread->tid : 0, thread != NULL, out);
    buffer_add_char(out, ',');
    buffer_add_string(&state->text, thread ? thread->execname : "");
    take_text(state, out);
    buffer_add_char(out, ',');
    value_probe(event->probe, &state->text);
    take_text(state, out);
    buffer_add(out, state->values.data, state->values.size);
    buffer_fill(out, ',', state->width - MIN_OF(state->width, state->value_count));
    buffer_add_char(out, '\n');
    out->failed |= state->values.failed;
}

/* Constant text from BEGIN or END is a heading for people, and would spoil the columns' types. */
static void end_clause(struct print_context *context)
{
    struct csv_state *state = context->state;
    bool is_caption =
        !state->has_data && capture_probe_is(context->event->probe, PROBE_IS_OF_TRACER);

    if (state->holds_events && !is_caption)
        add_event_row(context);
    state->values.size = state->value_count = 0;
    state->has_data = false;
}

static void add_keys(struct print_context *context, const struct aggregate_snapshot *snapshot,
                     const uint64_t *keys, const struct aggregate_cell *cell)
{
    const struct csv_state *state = context->state;
    struct buffer *out = context->out;

    if (context->event)
        text_unsigned(out, context->event->time, 'u', text_left(0));
    buffer_printf(out, "%s\"%s\"", state->has_times ? "," : "",
                  aggregation_definition(cell->aggregation)->name);
    for (uint32_t i = 0; i < snapshot->key_count; i++) {
        struct print_value key = print_key_value(snapshot->names, snapshot->key_types[i], keys[i]);
        add_value(context, &key, out);
    }
    buffer_fill(out, ',', state->width - snapshot->key_count);
}

static void add_cell(struct print_context *context, const struct aggregate_snapshot *snapshot,
                     const uint64_t *keys, const struct aggregate_cell *cell)
{
    const struct csv_state *state = context->state;
    uint32_t bucket_count = aggregation_bucket_count(cell->aggregation);
    struct buffer *out = context->out;

    if (bucket_count == 0) {
        add_keys(context, snapshot, keys, cell);
        buffer_add_string(out, state->has_buckets ? ",," : "");
        add_number(aggregate_cell_value(cell), true, out);
        buffer_add_char(out, '\n');
    }
    COUNTS_EACH(i, aggregate_cell_counts(cell)) {
        struct aggregate_bucket bucket = aggregation_bucket(cell->aggregation, i);
        add_keys(context, snapshot, keys, cell);
        add_number(bucket.low, bucket.low != INT64_MIN, out);
        add_number(bucket.high, bucket.high != INT64_MAX, out);
        add_number(aggregate_cell_shown_count(cell, i), true, out);
        buffer_add_char(out, '\n');
    }
}

static void show_table(struct print_context *context, const struct d_format *format,
                       const struct aggregate_snapshot *snapshot)
{
    (void)format;
    for (size_t i = 0; i < snapshot->row_count; i++) {
        const struct aggregate_row *row = aggregate_snapshot_row(snapshot, i);
        for (size_t column = 0; column < snapshot->column_count; column++)
            if (row->cells[column].state)
                add_cell(context, snapshot, row->keys, &row->cells[column]);
        context->spill(context);
    }
}

static void close_csv(struct print_context *context)
{
    struct csv_state *state = context->state;

    buffer_free(&state->values);
    buffer_free(&state->text);
    buffer_free(&state->escaped);
}

const struct print_style format_csv_style = {
    .state_size = sizeof(struct csv_state),
    .heading = show_heading,
    .end_clause = end_clause,
    .formatted = keep_formatted,
    .value = keep_value,
    .memory = keep_memory,
    .typed = keep_typed,
    .table = show_table,
    .end_clauses = show_heading,
    .close = close_csv,
};

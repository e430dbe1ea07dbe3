/* JSON Lines: an object for each firing that prints, and for each key of an aggregation. */
#include "analyze/formats/formats.h"
#include "analyze/formats/values.h"
#include "analyze/print/text.h"

struct json_state {
    struct json_record record;
    bool has_table; /* in the open clause, which then needs no line just to say that it ran */
};

static void add_number(const char *prefix, int64_t number, struct buffer *out)
{
    buffer_add_string(out, prefix);
    text_signed(out, number, text_left(0));
}

static void end_clause(struct print_context *context)
{
    struct json_state *state = context->state;
    const struct print_event *event = context->event;
    struct buffer *out = context->out;
    bool has_table = state->has_table;

    state->has_table = false;
    if (has_table && state->record.text.size + state->record.values.size == 0)
        return;
    add_number("{\"type\":\"event\",\"timestamp\":", (int64_t)event->time, out);
    if (event_has_cpu(context))
        add_number(",\"cpu\":", event->cpu, out);
    if (event->thread) {
        add_number(",\"pid\":", event->thread->pid, out);
        add_number(",\"tid\":", event->thread->tid, out);
        buffer_add_string(out, ",\"execname\":");
        json_string(event->thread->execname, out);
    }
    buffer_add_string(out, ",\"probe\":");
    value_probe(event->probe, &state->record.scratch);
    json_take(&state->record.scratch, out);
    json_record_take(&state->record, out);
    buffer_add_string(out, "}\n");
}

static void add_buckets(const struct aggregate_cell *cell, struct buffer *out)
{
    const char *separator = "";

    buffer_add_string(out, ",\"buckets\":[");
    COUNTS_EACH(i, aggregate_cell_counts(cell)) {
        struct aggregate_bucket bucket = aggregation_bucket(cell->aggregation, i);
        buffer_add_string(out, separator);
        add_number("{\"count\":", aggregate_cell_shown_count(cell, i), out);
        if (bucket.low != INT64_MIN)
            add_number(",\"low\":", bucket.low, out);
        if (bucket.high != INT64_MAX)
            add_number(",\"high\":", bucket.high, out);
        buffer_add_char(out, '}');
        separator = ",";
    }
    buffer_add_char(out, ']');
}

static void add_cell(struct print_context *context, const struct aggregate_snapshot *snapshot,
                     const uint64_t *keys, const struct aggregate_cell *cell)
{
    const struct d_aggregation *definition = aggregation_definition(cell->aggregation);
    struct json_state *state = context->state;
    struct buffer *out = context->out;

    buffer_add_string(out, "{\"type\":\"aggregation\"");
    if (context->event)
        add_number(",\"timestamp\":", (int64_t)context->event->time, out);
    buffer_add_string(out, ",\"name\":");
    json_string(definition->name, out);
    buffer_add_string(out, ",\"function\":");
    json_string(aggregating_function_name(definition->function), out);
    buffer_add_string(out, ",\"keys\":[");
    for (uint32_t i = 0; i < snapshot->key_count; i++) {
        struct print_value key = print_key_value(snapshot->names, snapshot->key_types[i], keys[i]);
        buffer_add_string(out, i ? "," : "");
        json_value(snapshot->names, &key, &state->record.scratch, out);
    }
    add_number("],\"value\":", aggregate_cell_value(cell), out);
    if (aggregation_bucket_count(cell->aggregation) > 0)
        add_buckets(cell, out);
    buffer_add_string(out, "}\n");
}

static void show_table(struct print_context *context, const struct d_format *format,
                       const struct aggregate_snapshot *snapshot)
{
    (void)format;
    ((struct json_state *)context->state)->has_table = true;
    for (size_t i = 0; i < snapshot->row_count; i++) {
        const struct aggregate_row *row = aggregate_snapshot_row(snapshot, i);
        for (size_t column = 0; column < snapshot->column_count; column++)
            if (row->cells[column].state)
                add_cell(context, snapshot, row->keys, &row->cells[column]);
        context->spill(context);
    }
}

static void close_json(struct print_context *context)
{
    json_record_free(context->state);
}

const struct print_style format_json_style = {
    .state_size = sizeof(struct json_state),
    .end_clause = end_clause,
    .formatted = json_record_formatted,
    .value = json_record_value,
    .memory = json_record_memory,
    .typed = json_record_typed,
    .table = show_table,
    .close = close_json,
};

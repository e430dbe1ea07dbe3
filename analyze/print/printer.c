#include "analyze/print/style.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "analyze/aggregate/table.h"
#include "base/file.h"

enum {
    WRITE_SIZE = 64 << 10
};

struct printer {
    const struct print_style *style;
    struct print_sink sink;
    struct print_context context;
    struct buffer out;
    uint64_t last_time; /* of the latest clause's event */
    bool has_heading, has_failed;
    struct error failure;
};

static bool write_to_fd(void *context, const void *bytes, size_t size, struct error *error)
{
    return file_write_all(*(int *)context, bytes, size) ||
           error_system(error, errno, "cannot write the output");
}

struct print_sink print_sink_for_fd(int *fd)
{
    return (struct print_sink){write_to_fd, fd, isatty(*fd) == 1};
}

static void spill(struct print_context *context);

struct printer *printer_open(const struct printer_setup *setup, struct error *error)
{
    const struct print_style *style = setup->style ? setup->style : &print_style_text;
    struct printer *printer = calloc(1, sizeof(*printer));
    void *state = calloc(1, MAX_OF(style->state_size, 1));

    if (!printer || !state) {
        free(printer);
        free(state);
        error_begin_no_memory(error);
        return NULL;
    }
    printer->style = style;
    printer->sink = setup->sink;
    printer->context = (struct print_context){
        .out = &printer->out,
        .names = setup->names,
        .options = setup->options,
        .info = setup->info,
        .is_terminal = setup->sink.is_terminal,
        .spill = spill,
        .state = state,
        .owner = style->owner,
    };
    return printer;
}

void printer_close(struct printer *printer)
{
    if (!printer)
        return;
    if (printer->style->close)
        printer->style->close(&printer->context);
    free(printer->context.state);
    buffer_free(&printer->out);
    free(printer);
}

static bool check(const struct printer *printer, struct error *error)
{
    if (UNLIKELY(printer->has_failed)) {
        *error = printer->failure;
        return false;
    }
    return !printer->out.failed || error_no_memory(error);
}

static void write_out(struct printer *printer)
{
    struct buffer *out = &printer->out;

    if (out->size > 0 && !out->failed && !printer->has_failed)
        printer->has_failed =
            !printer->sink.write(printer->sink.context, out->data, out->size, &printer->failure);
    out->size = printer->context.clause_start = 0;
    printer->context.writes++;
}

static void spill(struct print_context *context)
{
    struct printer *printer =
        (struct printer *)(void *)((char *)context - offsetof(struct printer, context));

    if (printer->out.size >= WRITE_SIZE && !(context->event && context->event->is_held))
        write_out(printer);
}

static void show_heading(struct printer *printer)
{
    size_t size = printer->out.size;

    if (printer->has_heading || !printer->style->heading)
        return;
    printer->style->heading(&printer->context);
    printer->has_heading = printer->out.size > size;
}

void printer_begin_clause(struct printer *printer, const struct print_event *event)
{
    /* The clauses of one event are written together, so that a style may edit the earlier ones. */
    if (printer->out.size >= WRITE_SIZE && event->time != printer->last_time)
        write_out(printer);
    printer->last_time = event->time;
    show_heading(printer);
    printer->context.event = event;
    printer->context.clause_start = printer->out.size;
    if (printer->style->begin_clause)
        printer->style->begin_clause(&printer->context);
}

bool printer_end_clause(struct printer *printer, struct error *error)
{
    if (printer->style->end_clause)
        printer->style->end_clause(&printer->context);
    printer->context.event = NULL;
    return check(printer, error);
}

bool printer_hold_clause(struct printer *printer, struct buffer *held, struct error *error)
{
    size_t start = printer->context.clause_start;

    if (!printer_end_clause(printer, error))
        return false;
    if (printer->out.size > start)
        buffer_add(held, printer->out.data + start, printer->out.size - start);
    printer->out.size = start;
    printer->context.writes++;
    return !held->failed || error_no_memory(error);
}

void printer_commit(struct printer *printer, const struct buffer *held)
{
    struct buffer *out = &printer->out;

    if (out->size >= WRITE_SIZE && !printer->context.event)
        write_out(printer);
    if (held->size == 0 || !buffer_reserve(out, held->size))
        return;

    size_t at = printer->context.event ? printer->context.clause_start : out->size;
    memmove(out->data + at + held->size, out->data + at, out->size - at);
    memcpy(out->data + at, held->data, held->size);
    out->size += held->size;
    printer->context.clause_start = at + held->size;
    printer->context.writes++;
}

void printer_printf(struct printer *printer, const struct d_format *format,
                    const struct print_value *values, size_t count)
{
    if (printer->style->formatted)
        printer->style->formatted(&printer->context, format, values, count);
}

void printer_expand(struct printer *printer, const struct d_format *format,
                    const struct print_value *values, size_t count, struct buffer *out)
{
    struct print_context context = printer->context;

    context.out = out;
    context.is_terminal = false;
    context.spill = NULL;
    print_formatted(&context, format, values, count);
}

void printer_trace(struct printer *printer, const struct print_value *value)
{
    if (printer->style->value)
        printer->style->value(&printer->context, value);
}

void printer_tracemem(struct printer *printer, const void *bytes, size_t size)
{
    if (printer->style->memory)
        printer->style->memory(&printer->context, bytes, size);
}

void printer_print(struct printer *printer, const struct print_value *value,
                   const uint64_t *address)
{
    if (printer->style->typed)
        printer->style->typed(&printer->context, value, address);
}

void printer_printa(struct printer *printer, const struct d_format *format,
                    struct aggregation *const *aggregations, size_t count)
{
    struct aggregate_snapshot snapshot;

    if (printer->has_failed)
        return;
    printer->has_failed = !aggregate_snapshot_take(&snapshot, aggregations, count,
                                                   printer->context.options, &printer->failure);
    if (printer->has_failed)
        return;
    if (printer->style->table)
        printer->style->table(&printer->context, format, &snapshot);
    for (size_t i = 0; i < count; i++)
        aggregations[i]->was_shown |= snapshot.row_count > 0;
    aggregate_snapshot_free(&snapshot);
}

bool printer_flush(struct printer *printer, struct error *error)
{
    write_out(printer);
    return check(printer, error);
}

bool printer_redirect(struct printer *printer, struct print_sink sink, struct error *error)
{
    bool ok = printer_flush(printer, error);
    printer->sink = sink;
    printer->context.is_terminal = sink.is_terminal;
    return ok;
}

struct printer *printer_fork(const struct printer *parent, struct names *names,
                             struct print_sink sink, struct error *error)
{
    sink.is_terminal = parent->sink.is_terminal;

    struct printer_setup setup = {sink, parent->style, names, parent->context.options,
                                  parent->context.info};
    struct printer *printer = printer_open(&setup, error);
    if (printer)
        printer->has_heading = true;
    return printer;
}

bool printer_relay(struct printer *printer, const void *bytes, size_t size, struct error *error)
{
    if (size == 0)
        return true;
    show_heading(printer);
    write_out(printer);
    if (!printer->has_failed)
        printer->has_failed =
            !printer->sink.write(printer->sink.context, bytes, size, &printer->failure);
    return check(printer, error);
}

bool printer_finish(struct printer *printer, const struct aggregates *aggregates,
                    struct error *error)
{
    const struct print_style *style = printer->style;
    bool is_reversed = printer->context.options->values[D_OPTION_AGGSORTREV];

    if (style->end_clauses)
        style->end_clauses(&printer->context);
    for (uint32_t i = 0; i < aggregates->count; i++) {
        struct aggregation *aggregation =
            aggregates_get(aggregates, is_reversed ? aggregates->count - 1 - i : i);
        if (!aggregation->was_shown && aggregation->row_count > 0)
            printer_printa(printer, NULL, &aggregation, 1);
    }
    return check(printer, error) && (!style->finish || style->finish(&printer->context, error)) &&
           printer_flush(printer, error);
}

struct print_value print_key_value(const struct names *names, const struct d_type *type,
                                   uint64_t word)
{
    struct print_value value = {.type = type, .word = word};

    if (d_type_is_block(type)) {
        struct names_text text = names_text(names, word);
        value.bytes = text.bytes;
        value.size = text.size;
    }
    return value;
}

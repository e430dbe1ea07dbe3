/*
 * An output format. The printer hands it typed records and sorted snapshots, and it appends bytes
 * to `context->out`. Buffering and speculation are the printer's concern.
 */
#ifndef ANALYZE_PRINT_STYLE_H
#define ANALYZE_PRINT_STYLE_H

#include "analyze/aggregate/snapshot.h"
#include "analyze/print/printer.h"

struct print_context {
    struct buffer *out; /* set its `failed` when memory runs out */
    struct names *names;
    const struct d_options *options;
    const struct capture_info *info; /* may be NULL */
    const struct print_event *event; /* NULL outside a clause */
    bool is_terminal;
    /* While `writes` stays the same, offsets into `out` hold, and what stands there may be edited.
     */
    uint64_t writes;
    size_t clause_start; /* where the open clause begins in `out`; move it if you edit before it */
    void (*spill)(
        struct print_context *context); /* may write `out`, if it is large, and empty it */
    void *state;                        /* the style's own: `state_size` bytes, zeroed at first */
    void *owner;                        /* the style's */
};

/* Any function may be NULL. */
struct print_style {
    size_t state_size;
    void *owner;       /* for a style that is made at run time */
    bool reads_fields; /* all that an event holds, whether or not the program does */

    void (*begin_clause)(struct print_context *context);
    void (*end_clause)(struct print_context *context);
    /* Appends what must stand once before any clause. It is called until it appends something. */
    void (*heading)(struct print_context *context);

    void (*formatted)(struct print_context *context, const struct d_format *format,
                      const struct print_value *values, size_t count);
    void (*value)(struct print_context *context, const struct print_value *value);
    void (*memory)(struct print_context *context, const void *bytes, size_t size);
    void (*typed)(struct print_context *context, const struct print_value *value,
                  const uint64_t *address);
    /* `format` may be NULL. For what is left at the end, `context->event` is NULL too. */
    void (*table)(struct print_context *context, const struct d_format *format,
                  const struct aggregate_snapshot *snapshot);

    /* After the last clause, and then after the last table. */
    void (*end_clauses)(struct print_context *context);
    bool (*finish)(struct print_context *context, struct error *error);
    void (*close)(struct print_context *context);
};

/* What dtrace(8) prints. */
extern const struct print_style print_style_text;

/* The value that a key's word stands for. */
struct print_value print_key_value(const struct names *names, const struct d_type *type,
                                   uint64_t word);

/* Appends what printf() prints. */
void print_formatted(struct print_context *context, const struct d_format *format,
                     const struct print_value *values, size_t count);

#endif

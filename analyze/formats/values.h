/* What actions record, as data rather than as DTrace lays it out. */
#ifndef ANALYZE_FORMATS_VALUES_H
#define ANALYZE_FORMATS_VALUES_H

#include "analyze/print/style.h"
#include "format/lacks.h"

static inline bool type_is_stack(const struct d_type *type)
{
    return type->kind == D_TYPE_STACK || type->kind == D_TYPE_USER_STACK;
}

static inline bool event_has_cpu(const struct print_context *context)
{
    const struct capture_info *origin = context->event->origin;
    return !capture_lacks(origin ? origin : context->info, LACKS_CPU);
}

/* "count", "quantize". */
const char *aggregating_function_name(enum d_aggregating_function function);

/* The most values that one firing gives to printf(), trace(), print() and tracemem(). */
size_t values_in_clause(const struct d_clause *clause);

/* Whether it runs only for BEGIN and END. */
bool clause_is_at_edge(const struct d_clause *clause);

/*
 * Unescaped: a number in decimal, a string or symbol as it is, other bytes in hex, and a stack's
 * frames from the outermost, with ; between them.
 */
void value_text(const struct names *names, const struct print_value *value, struct buffer *out);
void value_hex(const void *bytes, size_t size, struct buffer *out);

/* provider:module:function:name, unescaped. */
void value_probe(const struct capture_probe *probe, struct buffer *out);

/* Appends what was put in `scratch` as a JSON string, and empties it. */
void json_take(struct buffer *scratch, struct buffer *out);
void json_string(const char *text, struct buffer *out);

/* Gathers one clause's output for a JSON object. Zeroed, it is empty. */
struct json_record {
    struct buffer text;   /* what printf() printed */
    struct buffer values; /* JSON, with commas between */
    struct buffer scratch;
};

/* A number, a string, or a stack as an array of frames from the innermost. */
void json_value(const struct names *names, const struct print_value *value, struct buffer *scratch,
                struct buffer *out);

/* A print style's functions, for one whose state begins with a struct json_record. */
void json_record_formatted(struct print_context *context, const struct d_format *format,
                           const struct print_value *values, size_t count);
void json_record_value(struct print_context *context, const struct print_value *value);
void json_record_memory(struct print_context *context, const void *bytes, size_t size);
void json_record_typed(struct print_context *context, const struct print_value *value,
                       const uint64_t *address);

/* Appends ,"text":... and ,"values":[...] where there are any, and empties the record. */
void json_record_take(struct json_record *record, struct buffer *out);
void json_record_free(struct json_record *record);

#endif

#include "analyze/formats/values.h"

#include "analyze/print/text.h"
#include "base/escape.h"

const char *aggregating_function_name(enum d_aggregating_function function)
{
    static const char *const names[D_AGG_FUNCTION_COUNT] = {
        [D_AGG_COUNT] = "count",
        [D_AGG_SUM] = "sum",
        [D_AGG_AVG] = "avg",
        [D_AGG_MIN] = "min",
        [D_AGG_MAX] = "max",
        [D_AGG_STDDEV] = "stddev",
        [D_AGG_QUANTIZE] = "quantize",
        [D_AGG_LQUANTIZE] = "lquantize",
        [D_AGG_LLQUANTIZE] = "llquantize",
        [D_AGG_PERCENTILE] = "percentile",
    };
    return names[function];
}

static bool count_values(void *count, const struct d_node *node)
{
    if (node->kind != D_NODE_ACTION)
        return true;
    if (node->action == D_ACTION_PRINTF)
        *(size_t *)count += MAX_OF(node->child_count, 1);
    else if (node->action == D_ACTION_TRACE || node->action == D_ACTION_TRACEMEM ||
             node->action == D_ACTION_PRINT)
        *(size_t *)count += 1;
    return true;
}

size_t values_in_clause(const struct d_clause *clause)
{
    size_t count = 0;
    d_node_walk(clause->body, count_values, &count);
    return count;
}

bool clause_is_at_edge(const struct d_clause *clause)
{
    for (uint32_t i = 0; i < clause->description_count; i++) {
        const char *name = clause->descriptions[i].name;
        if (strcmp(name, "BEGIN") != 0 && strcmp(name, "END") != 0)
            return false;
    }
    return true;
}

void value_hex(const void *bytes, size_t size, struct buffer *out)
{
    for (size_t i = 0; i < size; i++)
        text_unsigned(out, ((const unsigned char *)bytes)[i], 'x',
                      (struct text_field){.precision = 2});
}

static void add_frame(const struct names *names, struct names_stack stack, uint32_t index,
                      struct buffer *out)
{
    if (index < stack.depth)
        names_write_frame(names, names_frame(names, stack.frames[index]), NAMES_OFFSET, out);
    else
        buffer_add_string(out, NAMES_BROKEN_FRAME);
}

static void add_stack(const struct names *names, struct names_stack stack, struct buffer *out)
{
    for (uint32_t i = stack.depth + stack.is_broken; i-- > 0;) {
        add_frame(names, stack, i, out);
        if (i > 0)
            buffer_add_char(out, ';');
    }
}

void value_text(const struct names *names, const struct print_value *value, struct buffer *out)
{
    const struct d_type *type = value->type;

    if (type_is_stack(type)) {
        add_stack(names, names_stack(names, value->word), out);
    } else if (d_type_is_handle(type)) {
        struct names_text text = names_text(names, value->word);
        buffer_add(out, text.bytes, text.size);
    } else if (type->kind == D_TYPE_STRING) {
        buffer_add(out, value->bytes, value->size);
    } else if (type->kind == D_TYPE_ARRAY && type->target->is_character) {
        buffer_add(out, value->bytes, value->size ? strnlen(value->bytes, value->size) : 0);
    } else if (d_type_is_block(type)) {
        value_hex(value->bytes, value->size, out);
    } else if (type->is_signed) {
        text_signed(out, (int64_t)value->word, text_left(0));
    } else {
        text_unsigned(out, value->word, 'u', text_left(0));
    }
}

void value_probe(const struct capture_probe *probe, struct buffer *out)
{
    const char *const parts[] = {probe->provider, probe->module, probe->function, probe->name};

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (i > 0)
            buffer_add_char(out, ':');
        buffer_add_string(out, parts[i]);
    }
}

void json_take(struct buffer *scratch, struct buffer *out)
{
    escape_json(out, scratch->data, scratch->size);
    out->failed |= scratch->failed;
    scratch->size = 0;
}

void json_string(const char *text, struct buffer *out)
{
    escape_json(out, text, strlen(text));
}

void json_value(const struct names *names, const struct print_value *value, struct buffer *scratch,
                struct buffer *out)
{
    if (d_type_is_scalar(value->type)) {
        value_text(names, value, out);
    } else if (type_is_stack(value->type)) {
        struct names_stack stack = names_stack(names, value->word);
        buffer_add_char(out, '[');
        for (uint32_t i = 0; i < stack.depth + stack.is_broken; i++) {
            buffer_add_string(out, i ? "," : "");
            add_frame(names, stack, i, scratch);
            json_take(scratch, out);
        }
        buffer_add_char(out, ']');
    } else {
        value_text(names, value, scratch);
        json_take(scratch, out);
    }
}

static struct buffer *next_value(struct json_record *record)
{
    if (record->values.size > 0)
        buffer_add_char(&record->values, ',');
    return &record->values;
}

void json_record_value(struct print_context *context, const struct print_value *value)
{
    struct json_record *record = context->state;

    json_value(context->names, value, &record->scratch, next_value(record));
}

static struct print_context aside(const struct print_context *context, struct buffer *out)
{
    struct print_context copy = *context;

    copy.out = out;
    copy.is_terminal = false;
    copy.spill = NULL;
    return copy;
}

void json_record_formatted(struct print_context *context, const struct d_format *format,
                           const struct print_value *values, size_t count)
{
    struct print_context text = aside(context, &((struct json_record *)context->state)->text);

    print_formatted(&text, format, values, count);
    for (size_t i = 0; i < count; i++)
        json_record_value(context, &values[i]);
}

void json_record_memory(struct print_context *context, const void *bytes, size_t size)
{
    struct json_record *record = context->state;

    value_hex(bytes, size, &record->scratch);
    json_take(&record->scratch, next_value(record));
}

void json_record_typed(struct print_context *context, const struct print_value *value,
                       const uint64_t *address)
{
    struct json_record *record = context->state;
    struct print_context text = aside(context, &record->scratch);

    text_typed(&text, value, address);
    json_take(&record->scratch, next_value(record));
}

void json_record_take(struct json_record *record, struct buffer *out)
{
    out->failed |= record->text.failed || record->values.failed;
    if (record->text.size > 0) {
        buffer_add_string(out, ",\"text\":");
        json_take(&record->text, out);
    }
    if (record->values.size > 0) {
        buffer_add_string(out, ",\"values\":[");
        buffer_add(out, record->values.data, record->values.size);
        buffer_add_char(out, ']');
        record->values.size = 0;
    }
}

void json_record_free(struct json_record *record)
{
    buffer_free(&record->text);
    buffer_free(&record->values);
    buffer_free(&record->scratch);
}

/* DTrace's text: the line that a clause makes, and the values that trace() puts on it. */
#include "analyze/print/text.h"

#include "base/map.h"
#include "format/probes.h"

enum {
    PROBE_COLUMNS = 32,
    FLOW_COLUMNS = 41,
    FLOW_STEP = 2,
    MAX_FLOW_INDENT = 1024, /* entries whose returns never come must not widen lines for ever */
    STRING_COLUMNS = 33,
    SYMBOL_COLUMNS = 50,
};

enum flow {
    FLOW_NONE,
    FLOW_ENTRY,
    FLOW_RETURN,
};

/* The latest line under flowindent. Of one event's clauses, only the outermost has an arrow. */
struct flow_line {
    const struct capture_probe *probe;
    uint64_t time, thread, writes;
    size_t start, label_end;
};

struct text_state {
    struct map indents; /* by thread, where not 0 */
    struct flow_line last;
    bool is_flow_line;
};

static bool is_on(const struct print_context *context, enum d_option option)
{
    return context->options->values[option] != 0;
}

static void show_heading(struct print_context *context)
{
    if (is_on(context, D_OPTION_FLOWINDENT))
        buffer_printf(context->out, "CPU %-*s\n", FLOW_COLUMNS, "FUNCTION");
    else if (!is_on(context, D_OPTION_QUIET))
        buffer_printf(context->out, "CPU     ID %*s\n", PROBE_COLUMNS, "FUNCTION:NAME");
}

static void add_name(struct print_context *context, const char *name)
{
    text_traced(context, name, strlen(name), text_left(0));
}

static void add_probe_label(struct print_context *context)
{
    const struct capture_probe *probe = context->event->probe;
    struct buffer *out = context->out;

    text_signed(out, context->event->cpu, text_right(3));
    buffer_add_char(out, ' ');
    text_signed(out, probe->id, text_right(6));
    buffer_add_char(out, ' ');

    size_t start = out->size;
    add_name(context, probe->function);
    buffer_add_char(out, ':');
    add_name(context, probe->name);
    text_pad(out, start, text_right(PROBE_COLUMNS));
    buffer_add_char(out, ' ');
}

static enum flow flow_of(const struct capture_probe *probe)
{
    const char *dash = strrchr(probe->name, '-');
    const char *last_word = dash ? dash + 1 : probe->name;

    if (strcmp(last_word, "entry") == 0)
        return FLOW_ENTRY;
    return strcmp(last_word, "return") == 0 ? FLOW_RETURN : FLOW_NONE;
}

static void add_flow_label(struct print_context *context, enum flow flow, size_t indent)
{
    static const char *const marks[][2] = {
        [FLOW_NONE] = {" | ", " | "},
        [FLOW_ENTRY] = {" -> ", " => "},
        [FLOW_RETURN] = {" <- ", " <= "},
    };
    const struct capture_probe *probe = context->event->probe;
    struct buffer *out = context->out;

    text_signed(out, context->event->cpu, text_right(3));
    buffer_add_char(out, ' ');

    size_t start = out->size;
    buffer_fill(out, ' ', MIN_OF(indent, MAX_FLOW_INDENT));
    buffer_add_string(out, marks[flow][capture_probe_is(probe, PROBE_IS_SYSTEM_CALL)]);
    add_name(context, probe->function);
    if (flow == FLOW_NONE) {
        buffer_add_char(out, ':');
        add_name(context, probe->name);
    }
    text_pad(out, start, text_left(FLOW_COLUMNS));
    buffer_add_char(out, ' ');
}

static size_t get_indent(const struct text_state *state, uint64_t thread)
{
    const struct map_entry *entry = map_find(&state->indents, thread);

    return entry ? entry->number : 0;
}

static void set_indent(struct print_context *context, uint64_t thread, size_t indent)
{
    struct text_state *state = context->state;
    struct map_entry *entry = map_insert(&state->indents, thread);

    if (!entry)
        context->out->failed = true;
    else if (indent > 0)
        entry->number = indent;
    else
        map_remove(&state->indents, thread);
}

/* An earlier clause of this return gives up its arrow. Its text is what `out` ends with. */
static void demote_last_line(struct print_context *context, size_t indent)
{
    const struct flow_line *last = &((struct text_state *)context->state)->last;
    struct buffer *out = context->out, rest = {0};

    if (last->writes != context->writes || out->failed)
        return;
    buffer_add(&rest, out->data + last->label_end, out->size - last->label_end);
    out->size = last->start;
    add_flow_label(context, FLOW_NONE, indent + FLOW_STEP);
    buffer_add(out, rest.data, rest.size);
    out->failed |= rest.failed;
    buffer_free(&rest);
    context->clause_start = out->size;
}

static void begin_flow_line(struct print_context *context)
{
    struct text_state *state = context->state;
    const struct print_event *event = context->event;
    uint64_t thread = event->thread ? event->thread->incarnation + event->salt : 0;
    bool is_same_event = state->last.probe == event->probe && state->last.time == event->time &&
                         state->last.thread == thread;
    enum flow flow = flow_of(event->probe);
    size_t indent = get_indent(state, thread);

    if (flow == FLOW_ENTRY && is_same_event)
        flow = FLOW_NONE;
    else if (flow == FLOW_RETURN && is_same_event)
        demote_last_line(context, indent);
    else if (flow == FLOW_RETURN)
        indent -= MIN_OF(indent, FLOW_STEP);
    add_flow_label(context, flow, indent);
    state->last = (struct flow_line){event->probe,    event->time,           thread,
                                     context->writes, context->clause_start, context->out->size};
    set_indent(context, thread, flow == FLOW_ENTRY ? indent + FLOW_STEP : indent);
}

static void begin_clause(struct print_context *context)
{
    struct text_state *state = context->state;

    state->is_flow_line = is_on(context, D_OPTION_FLOWINDENT);
    if (state->is_flow_line)
        begin_flow_line(context);
    else if (!is_on(context, D_OPTION_QUIET))
        add_probe_label(context);
}

static void end_clause(struct print_context *context)
{
    const struct text_state *state = context->state;
    struct buffer *out = context->out;

    /* The next label needs a line of its own, even under quiet. */
    if (!is_on(context, D_OPTION_QUIET) ||
        (state->is_flow_line && out->size > 0 && out->data[out->size - 1] != '\n'))
        buffer_add_char(out, '\n');
}

/* Whether the bytes are printable text, followed by nothing but NULs. */
static bool looks_like_text(const struct print_value *value)
{
    size_t length = value->size ? strnlen(value->bytes, value->size) : 0;

    for (size_t i = 0; i < value->size; i++) {
        char c = value->bytes[i];
        if (i < length ? (c < ' ' || c > '~') && (c < '\a' || c > '\r') : c != '\0')
            return false;
    }
    return true;
}

void text_datum(struct print_context *context, const struct print_value *value, size_t width)
{
    enum d_type_kind kind = value->type->kind;

    if (kind == D_TYPE_STACK || kind == D_TYPE_USER_STACK) {
        text_stack(context, value->word, (size_t)context->options->values[D_OPTION_STACKINDENT],
                   text_left(0));
    } else if (d_type_is_handle(value->type)) {
        struct names_text text = names_text(context->names, value->word);
        buffer_add_string(context->out, "  ");
        text_traced(context, text.bytes, text.size, text_left(SYMBOL_COLUMNS));
    } else if (!is_on(context, D_OPTION_RAWBYTES) &&
               (kind == D_TYPE_STRING || (kind == D_TYPE_ARRAY && looks_like_text(value)))) {
        buffer_add_string(context->out, width ? "  " : "");
        text_string(context, value, text_left(width));
    } else {
        text_hex_dump(context, value->bytes, value->size);
    }
}

/* Nearly the most digits that the type can need. */
static size_t traced_width(const struct d_type *type)
{
    static const uint8_t widths[] = {[1] = 3, [2] = 5, [4] = 10};

    if (type->size < COUNT_OF(widths))
        return widths[type->size];
    return type->is_signed ? 19 : 20;
}

static void show_value(struct print_context *context, const struct print_value *value)
{
    bool is_quiet = is_on(context, D_OPTION_QUIET);

    if (d_type_is_block(value->type) || d_type_is_handle(value->type)) {
        text_datum(context, value, is_quiet ? 0 : STRING_COLUMNS);
        return;
    }

    struct text_field field = text_right(is_quiet ? 0 : traced_width(value->type));
    if (!is_quiet)
        buffer_add_char(context->out, ' ');
    if (value->type->is_signed)
        text_signed(context->out, (int64_t)value->word, field);
    else
        text_unsigned(context->out, value->word, 'u', field);
}

static void end_clauses(struct print_context *context)
{
    buffer_add_char(context->out, '\n');
}

static void close_text(struct print_context *context)
{
    map_free(&((struct text_state *)context->state)->indents);
}

const struct print_style print_style_text = {
    .state_size = sizeof(struct text_state),
    .begin_clause = begin_clause,
    .end_clause = end_clause,
    .heading = show_heading,
    .formatted = print_formatted,
    .value = show_value,
    .memory = text_hex_dump,
    .typed = text_typed,
    .table = text_table,
    .end_clauses = end_clauses,
    .close = close_text,
};

#include "analyze/views/view.h"

#include "format/probes.h"

enum {
    FULL_OUTPUT = 64 << 10
};

struct viewing {
    struct event_view *view;
    const struct print_sink *sink;
};

bool view_check(const struct event_view *view, const struct analyze_capture *capture,
                struct error *error)
{
    return analyze_reader(capture) || error_set(error, "%s needs a capture", view->flag);
}

bool view_is_recorded(const struct analyze_capture *capture, const char *provider, const char *name)
{
    const struct capture_reader *reader = analyze_reader(capture);
    for (uint32_t i = 0; i < capture_reader_probe_count(reader); i++) {
        const struct capture_probe *probe = capture_reader_probe(reader, i);
        if (strcmp(probe->provider, provider) == 0 && strcmp(probe->name, name) == 0)
            return true;
    }
    return false;
}

uint64_t view_number(const struct capture_event *event, const char *field)
{
    uint32_t index = capture_find_field(event->probe, field, FIELD_INTEGER);
    return index == CAPTURE_NO_FIELD ? 0 : event->values[index];
}

static bool send_output(void *context, struct error *error)
{
    struct viewing *viewing = context;
    struct buffer *out = &viewing->view->out;
    size_t size = out->size;
    out->size = 0;
    if (out->failed)
        return error_no_memory(error);
    return size == 0 || viewing->sink->write(viewing->sink->context, out->data, size, error);
}

static bool visit(void *context, const struct replay_event *event, struct error *error)
{
    struct event_view *view = ((struct viewing *)context)->view;
    view->visit(view->context, event);
    return (view->out.size < FULL_OUTPUT && !view->out.failed) || send_output(context, error);
}

static void choose_fields(void *context, const struct capture_probe *probe,
                          struct capture_need *need)
{
    const struct event_view *view = ((struct viewing *)context)->view;
    if (view->choose_fields)
        view->choose_fields(view->context, probe, need);
    else
        *need = capture_need_all;
}

static void lose(void *context, const struct capture_loss *loss)
{
    const struct event_view *view = ((struct viewing *)context)->view;
    if (view->lose)
        view->lose(view->context, loss);
}

static struct analyze_query *compile(const struct event_view *view, struct analyze_capture *capture,
                                     const struct analyze_options *options, struct error *error)
{
    struct buffer program = {0};
    buffer_add_string(&program, view->needed);
    for (const char *const(*probe)[2] = view->optional; (*probe)[0]; probe++)
        if (view_is_recorded(capture, (*probe)[0], (*probe)[1]))
            buffer_printf(&program, ", %s:::%s", (*probe)[0], (*probe)[1]);
    const struct d_source source = {.flag = 'n', .name = "", .text = buffer_text(&program)};
    const struct d_request request = {.sources = &source, .source_count = 1};
    struct analyze_query *query = NULL;
    if (program.failed)
        error_begin_no_memory(error);
    else
        query = analyze_compile(capture, &request, options, error);
    buffer_free(&program);
    return query;
}

bool view_run(struct event_view *view, struct analyze_capture *capture,
              const struct analyze_options *options, struct analyze_result *result,
              struct error *error)
{
    struct analyze_query *query = compile(view, capture, options, error);
    struct viewing viewing = {view, query ? &query->options.output.sink : NULL};
    if (query)
        query->view = (struct replay_view){visit, send_output, choose_fields, lose, &viewing};
    bool ok =
        ((query && query_prepare(query, NULL, error)) || error_wrap(error, "%s", view->flag)) &&
        query_begin(query, error) && replay_run(query->replay, result, error);
    if (ok)
        view->finish(view->context, result);
    ok = ok && send_output(&viewing, error);
    analyze_query_close(query);
    buffer_free(&view->out);
    return ok;
}

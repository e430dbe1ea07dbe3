/*
 * A view that D cannot say takes the events itself, in place of the engine. It still names its
 * probes as a D program does, and so gets the window, the narrowing, the errors and the warnings of
 * any other question.
 */
#ifndef ANALYZE_VIEWS_VIEW_H
#define ANALYZE_VIEWS_VIEW_H

#include "analyze/query/query.h"

struct event_view {
    const char *flag;                 /* its name in errors */
    const char *needed;               /* probe descriptions with commas between, or whole clauses */
    const char *const (*optional)[2]; /* providers and names, used if recorded; ends with NULLs */
    void (*visit)(void *context, const struct replay_event *event);
    void (*finish)(void *context, const struct analyze_result *result);
    void *context;

    /* Those two write here, and set `failed` when memory runs out. It is sent on as it fills. */
    struct buffer out;

    /* Either may be NULL. Without the first, events come with all their fields. */
    void (*choose_fields)(void *context, const struct capture_probe *probe,
                          struct capture_need *need);
    void (*lose)(void *context, const struct capture_loss *loss);
};

/* Fails without a capture. */
bool view_check(const struct event_view *view, const struct analyze_capture *capture,
                struct error *error);

bool view_run(struct event_view *view, struct analyze_capture *capture,
              const struct analyze_options *options, struct analyze_result *result,
              struct error *error);

bool view_is_recorded(const struct analyze_capture *capture, const char *provider,
                      const char *name);

/* The value of the event's integer field with this name, or 0. */
uint64_t view_number(const struct capture_event *event, const char *field);

#endif

/* What the files that implement analyze.h share. */
#ifndef ANALYZE_QUERY_QUERY_H
#define ANALYZE_QUERY_QUERY_H

#include "analyze/analyze.h"
#include "analyze/replay/replay.h"

struct analyze_capture {
    struct analyze_source source;
    struct debug_library *debug_files; /* NULL unless the source names some */
    /* A feed is read once. The first query borrows this one, and each later one opens its own. */
    struct feed *feed;
    bool is_feed_lent;
};

struct analyze_query {
    struct analyze_capture *capture;
    struct analyze_options options;
    struct d_request request; /* as the caller gave it */
    struct feed *feed;        /* NULL without a capture */
    struct catalog catalog;
    struct buffer record_command;

    const struct d_program *program;
    struct d_program *compiled; /* the same, unless the caller compiled it */
    bool is_own, is_untrusted;

    enum replay_purpose purpose;
    const struct replay_player *player; /* in place of the feed, or NULL */
    struct replay_view view;
    struct replay *replay;
    bool is_used;
};

/* Opens `replay`, so it fails if the capture cannot answer. `style` is NULL for text. */
bool query_prepare(struct analyze_query *query, const struct print_style *style,
                   struct error *error);

/* Tells the caller that results are next. */
bool query_begin(const struct analyze_query *query, struct error *error);

#endif

/*
 * A capture's rounds, decoded and in order, each with the damage that was found on the way to it.
 * For a file, another thread reads and decodes the next round while this one is being run.
 */
#ifndef ANALYZE_REPLAY_FEED_H
#define ANALYZE_REPLAY_FEED_H

#include "base/arena.h"
#include "base/vector.h"
#include "format/merge.h"

struct feed_round {
    const struct capture_round *round; /* NULL at the end of the capture */
    struct capture_merge *events;
    VECTOR(struct capture_damage) damage;
};

struct feed;

/* Takes `paths` as capture_reader_open() does; with none, it reads `fd`. */
struct feed *feed_open(const char *const *paths, size_t path_count, int fd, struct error *error);

/* After the first feed_next(), only a pipe's reader may be asked for more than its probes. */
struct capture_reader *feed_reader(const struct feed *feed);

/* Before the first feed_next(). The selection must outlive the feed, unchanged. */
void feed_select(struct feed *feed, const struct capture_selection *selection);

/* The result lasts until the next call. Do not call again after the end. */
const struct feed_round *feed_next(struct feed *feed, struct error *error);

void feed_close(struct feed *feed);

#endif

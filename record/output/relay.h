/*
 * Passes a capture to a reader in this process, and never waits for it. What the reader has not
 * taken is held, up to a limit. Past that, rounds are left out until it has caught up, and the
 * stream goes on from a new segment.
 */
#ifndef RECORD_OUTPUT_RELAY_H
#define RECORD_OUTPUT_RELAY_H

#include "format/writer.h"

struct relay;

/* The caller reads from `*fd` and closes it. Closing it early discards the rest. */
struct relay *relay_open(size_t most_bytes, int *fd, struct error *error);

/* These two are for the writer's thread. */
bool relay_write(struct relay *relay, const void *bytes, size_t size, struct error *error);
void relay_end_round(struct relay *relay, struct capture_writer *writer);

/* Waits until all is passed on or discarded; then the reader sees the end. Takes NULL. */
void relay_close(struct relay *relay);

#endif

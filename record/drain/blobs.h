/*
 * Turns payloads into blob ids, for one feeder and within one segment. Most requests are put off,
 * so that many blobs are defined in one call to the writer. Short payloads that recur, such as the
 * names of processes, are answered at once from a small cache.
 */
#ifndef RECORD_DRAIN_BLOBS_H
#define RECORD_DRAIN_BLOBS_H

#include "record/bpf/probe.h"

enum {
    BLOBS_PUT_OFF = 128,
    BLOBS_REMEMBERED = 64,
};

struct short_payload {
    uint64_t words[2];
    uint32_t shape; /* its size, and how it is read; 0 if there is none */
    uint32_t id;
};

struct blobs {
    struct capture_writer *writer;
    size_t count;
    struct capture_blob_request requests[BLOBS_PUT_OFF];
    struct short_payload asked[BLOBS_PUT_OFF], remembered[BLOBS_REMEMBERED];
};

/* The blob that a payload stands for, if its fact has no `finish`. */
struct capture_blob blob_of_payload(const struct fact *fact, const struct taken *taken);

void blobs_begin(struct blobs *blobs, struct capture_writer *writer);

/* `*id` is set by the end of the next blobs_settle(). The payload is padded to 8 bytes. */
void blobs_ask(struct blobs *blobs, const struct fact *fact, const struct taken *taken,
               uint64_t *id);

void blobs_settle(struct blobs *blobs);

#endif

/* The writer's state, shared by the files that implement writer.h. */
#ifndef FORMAT_WRITE_STATE_H
#define FORMAT_WRITE_STATE_H

#include "base/interner.h"
#include "format/wire/record.h"
#include "format/write/stream.h"

/* The segment's definitions, and the round's losses. Any thread may add to them. */
struct definitions {
    pthread_mutex_t lock;
    struct interner known[RECORD_KINDS];   /* by kind: whole records, but see define.c for blobs */
    struct buffer unwritten[RECORD_KINDS]; /* by kind: this round's */
    struct buffer scratch;
    uint64_t round_weight, segment_weight;
    struct buffer losses;
    uint64_t loss_reach;
    bool out_of_memory;
    const char *breach;
};

/* The probes as records. */
struct probe_records {
    struct buffer records;
    uint64_t weight;
    uint32_t written_count; /* how many of them the open segment has */
    size_t written_size;    /* how many bytes of `records` those take */
    uint64_t written_weight;
    struct buffer whole; /* the body of a chunk with the first `whole_count` probes */
    uint32_t whole_count;
};

struct index_entry {
    uint64_t offset; /* of a segment in the file */
    uint64_t reach;  /* no earlier event or loss is later than this */
};

struct capture_writer {
    struct capture_sink sink;
    uint64_t marker;
    struct buffer info_body;
    struct probe_records catalog;
    struct arena arena;
    struct definitions definitions;
    struct buffer history;
    struct stream_commons commons;
    struct capture_stream *streams;
    uint32_t stream_count;

    ZSTD_CCtx *zstd;
    struct buffer out, summary, body, records; /* scratch */

    uint64_t segment;
    uint32_t sequence;        /* of the next chunk; 0 until the segment is begun */
    struct chunk_header next; /* what would follow the last chunk that was written */
    uint64_t offset;          /* bytes written to this file */
    uint64_t segment_limit;   /* the offset at which the segment is full */
    uint64_t watermark, reach;
    bool has_rounds;
    VECTOR(struct index_entry) index;
    struct buffer carried; /* borrowed */
    enum {
        WRITER_WORKING,
        WRITER_LOST_ROUND,
        WRITER_SINK_FAILED
    } health;
};

/* One past the last id. */
size_t definitions_id_limit(const struct definitions *definitions, enum record_kind kind);

/* Moves the round's new definitions to `records`, each after those that it names. */
void definitions_take_round(struct definitions *definitions, struct buffer *records);

void definitions_forget_segment(struct definitions *definitions);
void definitions_free(struct definitions *definitions);

#endif

/* A perf.data as a stream of records, unpacked but in the order of the file. */
#ifndef IMPORT_PERF_INPUT_H
#define IMPORT_PERF_INPUT_H

#include "base/buffer.h"
#include "import/importer.h"
#include "import/perf/record.h"

struct perf_input {
    struct perf_header header; /* of a pipe, it is whole by the first sample */
    uint64_t position, size;   /* `size` is 0 for a pipe */
    uint64_t modified;         /* wall-clock nanoseconds */
    bool is_cut_short;

    FILE *file;
    uint64_t end; /* of the records, or UINT64_MAX */
    struct buffer bytes;

    struct ZSTD_DCtx_s *unpacker;
    struct perf_cursor packed; /* what is left of the record in `bytes` */
    bool may_unpack_more;
    struct buffer unpacked;
    size_t unpacked_start;
};

bool perf_input_recognizes(const struct import_stream *stream);

/* The stream must be one that is recognized, and stays the caller's. Close the input either way. */
bool perf_input_open(struct perf_input *input, const struct import_stream *stream,
                     struct error *error);

/* The next of the kernel's records or PERF_ROUND, until the next call. It is empty at the end. */
bool perf_input_next(struct perf_input *input, struct perf_cursor *record, struct error *error);

void perf_input_close(struct perf_input *input);

#endif

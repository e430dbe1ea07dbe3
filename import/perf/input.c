#include "import/perf/input.h"

#include <assert.h>
#include <errno.h>
#include <zstd.h>

enum {
    MAGIC_SIZE = 8,
    PIPE_HEADER_SIZE = 16,
    FILE_HEADER_SIZE = 104,
    SECTION_SIZE = 16,
    MAX_SECTION = 64 << 20,
    UNPACKING_STEP = 128 << 10,
};

static const char little_endian_magic[] = "PERFILE2", big_endian_magic[] = "2ELIFREP";

/* Appends to the buffer, and gives all that it holds. The cursor has failed if bytes are short. */
static struct perf_cursor read_more(struct perf_input *input, struct buffer *out, uint64_t size)
{
    char *room = size <= MAX_SECTION ? buffer_reserve(out, size) : NULL;
    input->header.out_of_memory |= out->failed;
    if (!room || fread(room, 1, size, input->file) != size)
        return (struct perf_cursor){"", 0, true};
    input->position += size;
    out->size += size;
    return (struct perf_cursor){out->data, out->size, false};
}

static struct perf_cursor read_at(struct perf_input *input, struct buffer *out, uint64_t offset,
                                  uint64_t size)
{
    out->size = 0;
    if (offset > input->size || size > input->size - offset ||
        fseeko(input->file, (off_t)offset, SEEK_SET) != 0)
        return (struct perf_cursor){"", 0, true};
    input->position = offset;
    return read_more(input, out, size);
}

static struct perf_cursor read_section(struct perf_input *input, struct buffer *out,
                                       struct perf_cursor *place)
{
    uint64_t offset = perf_u64(place);
    return read_at(input, out, offset, perf_u64(place));
}

static bool read_events(struct perf_input *input, struct perf_cursor *header, struct error *error)
{
    struct buffer table = {0}, ids = {0};
    uint64_t entry_size = perf_u64(header), id_bytes = 0;
    struct perf_cursor entries = read_section(input, &table, header);
    bool ok = entries.left > 0 || error_set(error, "it describes no events");
    while (ok && entries.left > 0) {
        struct perf_cursor attributes = perf_take(&entries, entry_size - SECTION_SIZE);
        struct perf_cursor list = read_section(input, &ids, &entries);
        id_bytes += list.left;
        ok = list.failed || id_bytes > input->size
                 ? error_set(error, "the description of an event is damaged")
                 : perf_header_add_event(&input->header, attributes, list, error);
    }
    buffer_free(&table);
    buffer_free(&ids);
    return ok;
}

/* After the records comes the place of each feature whose bit is set. */
static void read_features(struct perf_input *input, uint64_t features)
{
    struct buffer table = {0}, contents = {0};
    struct perf_cursor places =
        read_at(input, &table, input->end, SECTION_SIZE * (uint64_t)__builtin_popcountll(features));
    for (unsigned feature = 0; feature < 64 && !places.failed; feature++) {
        struct perf_cursor place = perf_take(&places, features >> feature & 1 ? SECTION_SIZE : 0);
        if (place.left > 0 && perf_header_wants_feature(feature))
            perf_header_add_feature(&input->header, feature,
                                    read_section(input, &contents, &place));
    }
    buffer_free(&table);
    buffer_free(&contents);
}

static bool refuse_directory(struct error *error)
{
    error_begin(error, 0, "the directories of perf record --threads and --kcore are not read");
    return error_hint(error, "make one file of it: perf inject -i DIRECTORY -o perf.data");
}

static bool read_file_header(struct perf_input *input, struct error *error)
{
    if (input->size == 0) {
        error_begin(error, 0, "this was written as a file, and cannot be read from a pipe");
        return error_hint(error, "name the file, or pipe from perf record -o -");
    }
    struct perf_cursor header =
        read_more(input, &input->bytes, FILE_HEADER_SIZE - PIPE_HEADER_SIZE);
    if (!read_events(input, &header, error))
        return false;
    uint64_t start = perf_u64(&header), size = perf_u64(&header);
    perf_take(&header, SECTION_SIZE);

    /* perf fills in the size when it stops, so one that was killed leaves 0. */
    input->is_cut_short = size == 0;
    if (size > 0) {
        input->end = start + size;
        read_features(input, perf_u64(&header));
    }
    if (input->header.is_directory)
        return refuse_directory(error);
    return !read_at(input, &input->bytes, start, 0).failed ||
           error_set(error, "it ends before its first record");
}

static bool starts_with(const struct import_stream *stream, const char *magic)
{
    return stream->start_size >= PIPE_HEADER_SIZE && memcmp(stream->start, magic, MAGIC_SIZE) == 0;
}

bool perf_input_recognizes(const struct import_stream *stream)
{
    return stream->is_directory || starts_with(stream, little_endian_magic) ||
           starts_with(stream, big_endian_magic);
}

bool perf_input_open(struct perf_input *input, const struct import_stream *stream,
                     struct error *error)
{
    static_assert(sizeof stream->start == PIPE_HEADER_SIZE, "records follow a pipe's header");
    *input = (struct perf_input){.position = stream->start_size,
                                 .size = stream->size,
                                 .modified = stream->modified,
                                 .file = stream->file,
                                 .end = UINT64_MAX};
    if (stream->is_directory)
        return refuse_directory(error);
    if (starts_with(stream, big_endian_magic))
        return error_set(error, "it is from a big-endian machine, and those are not read");
    struct perf_cursor header_size = {stream->start + MAGIC_SIZE, sizeof(uint64_t), false};
    return perf_u64(&header_size) == PIPE_HEADER_SIZE || read_file_header(input, error);
}

static size_t record_size(const char *header)
{
    return (uint8_t)header[6] | (size_t)(uint8_t)header[7] << 8;
}

static struct perf_cursor read_record(struct perf_input *input)
{
    struct perf_cursor none = {"", 0, false};
    input->bytes.size = 0;
    if (input->position >= input->end)
        return none;
    int next = getc(input->file);
    if (next == EOF && input->end == UINT64_MAX)
        return none;
    ungetc(next, input->file);
    struct perf_cursor record = read_more(input, &input->bytes, PERF_RECORD_HEADER_SIZE);
    if (!record.failed)
        record = read_more(input, &input->bytes, record_size(record.at) - PERF_RECORD_HEADER_SIZE);
    input->is_cut_short |= record.failed;
    return record;
}

/* All compressed records make one zstd stream, and a record inside may straddle two of them. */
static bool unpack_step(struct perf_input *input, struct error *error)
{
    struct buffer *out = &input->unpacked;
    if (input->unpacked_start > 0) {
        out->size -= input->unpacked_start;
        memmove(out->data, out->data + input->unpacked_start, out->size);
        input->unpacked_start = 0;
    }
    if (!input->unpacker)
        input->unpacker = ZSTD_createDCtx();
    ZSTD_inBuffer from = {input->packed.at, input->packed.left, 0};
    ZSTD_outBuffer to = {buffer_reserve(out, UNPACKING_STEP), UNPACKING_STEP, 0};
    if (!input->unpacker || !to.dst)
        return error_no_memory(error);
    size_t result = ZSTD_decompressStream(input->unpacker, &to, &from);
    if (ZSTD_isError(result))
        return error_set(error, "its compressed records are damaged: %s",
                         ZSTD_getErrorName(result));
    perf_take(&input->packed, from.pos);
    out->size += to.pos;
    input->may_unpack_more = input->packed.left > 0 || to.pos == to.size;
    return true;
}

static bool next_unpacked(struct perf_input *input, struct perf_cursor *record, struct error *error)
{
    for (;;) {
        size_t left = input->unpacked.size - input->unpacked_start;
        if (left >= PERF_RECORD_HEADER_SIZE) {
            const char *at = input->unpacked.data + input->unpacked_start;
            if (record_size(at) < PERF_RECORD_HEADER_SIZE)
                return error_set(error, "its compressed records are damaged");
            if (record_size(at) <= left) {
                *record = (struct perf_cursor){at, record_size(at), false};
                input->unpacked_start += record->left;
                return true;
            }
        }
        if (!input->may_unpack_more)
            return true;
        if (!unpack_step(input, error))
            return false;
    }
}

static bool take_own_record(struct perf_input *input, struct perf_record record,
                            struct error *error)
{
    struct perf_cursor *body = &record.body;
    if (record.kind == PERF_COMPRESSED || record.kind == PERF_PADDED_COMPRESSED) {
        input->packed = record.kind == PERF_COMPRESSED ? *body : perf_take(body, perf_u64(body));
        input->may_unpack_more = true;
    } else if (record.kind == PERF_EVENT) {
        struct perf_cursor start = *body;
        struct perf_cursor attributes = perf_take(body, perf_u64(&start) >> 32);
        return perf_header_add_event(&input->header, attributes, *body, error);
    } else if (record.kind == PERF_FEATURE) {
        uint64_t feature = perf_u64(body);
        perf_header_add_feature(&input->header, feature, *body);
    } else if (record.kind == PERF_FORMATS) {
        uint32_t size = perf_u32(body);
        input->bytes.size = 0;
        perf_header_add_formats(&input->header, read_more(input, &input->bytes, size));
    } else if (record.kind == PERF_HARDWARE_TRACE) {
        error_begin(error, 0, "it holds a hardware trace, and those are not read");
        return error_hint(error, "turn it into samples first: perf inject --itrace --strip");
    }
    return true;
}

bool perf_input_next(struct perf_input *input, struct perf_cursor *record, struct error *error)
{
    for (;;) {
        *record = (struct perf_cursor){"", 0, false};
        if (!next_unpacked(input, record, error))
            return false;
        if (record->left > 0)
            return true;
        *record = read_record(input);
        if (input->header.out_of_memory)
            return error_no_memory(error);
        if (record->left == 0) {
            input->is_cut_short |= input->unpacked.size > input->unpacked_start;
            return !ferror(input->file) || error_system(error, errno, "cannot read it");
        }
        struct perf_record parts = perf_record_of(*record);
        if (parts.kind < PERF_EVENT || parts.kind == PERF_ROUND)
            return true;
        if (!take_own_record(input, parts, error))
            return false;
    }
}

void perf_input_close(struct perf_input *input)
{
    ZSTD_freeDCtx(input->unpacker);
    buffer_free(&input->bytes);
    buffer_free(&input->unpacked);
    perf_header_free(&input->header);
}

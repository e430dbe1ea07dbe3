/*
 * Follows the chunks of each file in turn. A segment's ids are implied by the order of its
 * definitions, so after a fault in anything but an event chunk the rest of the segment is passed
 * over. That gap is reported when its end is known: at the next segment, or the end of the file.
 */
#include <inttypes.h>

#include "format/read/state.h"

void walk_leave_segment(struct capture_reader *reader)
{
    store_release(reader->at.store);
    reader->at.store = NULL;
    reader->deferred.count = 0;
}

void walk_break_segment(struct capture_reader *reader, uint64_t offset)
{
    if (!reader->at.in_gap)
        reader->at.gap_offset = offset;
    reader->at.in_gap = true;
    walk_leave_segment(reader);
}

static void close_gap(struct capture_reader *reader, uint64_t until)
{
    struct read_position *at = &reader->at;
    if (!at->in_gap)
        return;
    report_damage(reader, DAMAGE_SEGMENT, at->time, until, "is damaged at byte %" PRIu64,
                  at->gap_offset);
    at->in_gap = at->has_time = false;
}

static void report_restatement(struct capture_reader *reader, const struct chunk *chunk)
{
    if (!reader->input.failure)
        report_damage(reader, DAMAGE_HARMLESS, reader->at.time, reader->at.time,
                      "has a damaged %s at byte %" PRIu64,
                      chunk->header.kind == CHUNK_END ? "index" : "copy of its description",
                      chunk->offset);
}

static enum parse_result on_segment(struct capture_reader *reader, const struct chunk *chunk)
{
    struct read_position *at = &reader->at;
    struct cursor summary = chunk->summary;
    uint64_t start = take_varint(&summary);
    bool had_info = reader->has_info;
    if (chunk->skipped > 0 && start > at->time && chunk->header.segment > 0)
        walk_break_segment(reader, chunk->offset - chunk->skipped);
    else if (chunk->skipped > 0 && !at->in_gap)
        report_stray_bytes(reader, chunk);
    enum parse_result result = summary.failed ? PARSE_MALFORMED : catalog_load_info(reader, chunk);
    if (summary.failed || (result != PARSE_OK && !had_info))
        return result;
    if (!had_info)
        reader->status.start_time = reader->status.end_time = start;
    close_gap(reader, start);
    if (result != PARSE_OK)
        report_restatement(reader, chunk);
    if (!at->has_time)
        at->time = start;

    walk_leave_segment(reader);
    at->store = store_open(++reader->serial);
    at->segment = chunk->header.segment;
    at->sequence = chunk->header.sequence + 1;
    return at->store ? PARSE_OK : PARSE_NO_MEMORY;
}

static enum parse_result on_probes(struct capture_reader *reader, const struct chunk *chunk)
{
    bool are_known;
    enum parse_result result = catalog_load_probes(reader, chunk, &are_known);
    if (result != PARSE_MALFORMED || !are_known)
        return result;
    report_restatement(reader, chunk);
    return PARSE_OK;
}

static enum parse_result on_end(struct capture_reader *reader, const struct chunk *chunk)
{
    struct end_summary end;
    struct cursor index;
    if (catalog_load_end(chunk, &end) != PARSE_OK)
        return PARSE_MALFORMED;
    bool is_first_of_pipe = !reader->status.is_seekable && reader->end.watermark == 0;
    if (is_first_of_pipe && !reader->status.carried && !survey_take_carried(reader, chunk->summary))
        return PARSE_NO_MEMORY;
    close_gap(reader, end.watermark);
    if (!input_body(&reader->input, chunk, &index))
        report_restatement(reader, chunk);
    walk_leave_segment(reader);
    reader->at.part_has_ended = true;
    if (!reader->status.is_seekable) {
        reader->end = end;
        reader->status.end_reason = reader->end.reason;
        reader->status.end_time = MAX_OF(reader->status.end_time, end.watermark);
    }
    return PARSE_OK;
}

static enum parse_result on_chunk(struct capture_reader *reader, const struct chunk *chunk,
                                  const struct capture_round **round)
{
    struct read_position *at = &reader->at;
    const struct chunk_header *header = &chunk->header;
    if (header->required)
        return PARSE_TOO_NEW;
    at->part_has_ended = false;
    if (!reader->status.is_seekable)
        reader->status.end_reason = NULL;
    if (header->kind == CHUNK_SEGMENT)
        return on_segment(reader, chunk);
    if (!at->store || header->segment != at->segment || header->sequence != at->sequence)
        walk_break_segment(reader, chunk->offset - chunk->skipped);
    else if (chunk->skipped > 0)
        report_stray_bytes(reader, chunk);
    if (header->kind == CHUNK_END)
        return on_end(reader, chunk);
    if (!at->store)
        return PARSE_OK;
    at->sequence++;
    if (header->kind == CHUNK_PROBES)
        return on_probes(reader, chunk);
    if (header->kind == CHUNK_ROUND)
        return round_read(reader, chunk, round);
    return header->kind == CHUNK_EVENTS ? PARSE_MALFORMED : PARSE_OK;
}

static void end_part(struct capture_reader *reader, const struct chunk *rest)
{
    struct read_position *at = &reader->at;
    const struct part *next = &reader->parts.items[++at->part];
    at->is_done = at->part == reader->parts.count;
    uint64_t until = !at->is_done && next->has_segment ? next->start_time : UINT64_MAX;
    if (at->in_gap) {
        close_gap(reader, until);
    } else if (!at->part_has_ended) {
        report_damage(reader, DAMAGE_CUT_SHORT, at->time, until, "is cut short at byte %" PRIu64,
                      reader->input.size);
        at->has_time = false;
    } else if (rest->skipped > 0) {
        report_stray_bytes(reader, rest);
    }
    walk_leave_segment(reader);
    at->in_part = at->part_has_ended = false;
}

static bool begin_part(struct capture_reader *reader, struct error *error)
{
    if (!parts_enter(reader, reader->at.part, error))
        return false;
    reader->at.in_part = true;
    if (reader->input.is_seekable && reader->from > reader->status.start_time)
        reader->input.position = survey_seek(&reader->input, reader->from);
    if (reader->input.position > 0)
        reader->at.has_time = false;
    return true;
}

bool walk_step(struct capture_reader *reader, const struct capture_round **round,
               struct error *error)
{
    if (!reader->at.in_part && !begin_part(reader, error))
        return false;
    struct chunk chunk;
    enum parse_result result = PARSE_OK;
    enum scan_result scanned = input_scan(&reader->input, &chunk);
    if (scanned == SCAN_FOREIGN)
        return report_foreign(reader, error);
    if (scanned == SCAN_CHUNK)
        result = on_chunk(reader, &chunk, round);
    if (!report_unless_fatal(reader, result, error))
        return false;
    if (result == PARSE_MALFORMED)
        walk_break_segment(reader, chunk.offset);
    if (scanned == SCAN_END && !reader->has_info)
        reader->at.is_done = true;
    else if (scanned == SCAN_END)
        end_part(reader, &chunk);
    if (!reader->status.is_seekable)
        reader->status.size = reader->input.size;
    return true;
}

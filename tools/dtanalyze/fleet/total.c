#include "tools/dtanalyze/fleet/total.h"

#include <errno.h>

#include "analyze/fleet/order.h"
#include "base/file.h"
#include "base/hash.h"
#include "tools/cli/output.h"
#include "tools/cli/report.h"
#include "tools/dtanalyze/formatted.h"

#define MOST_PARTIAL_BYTES ((size_t)INT32_MAX)

enum {
    MOST_NOTES_A_RECORDING = 200
};

bool share_open(struct share *share, const struct settings *settings,
                const struct survey_recording *recording, struct error *error)
{
    *share = (struct share){.settings = *settings};
    share->settings.captures = recording->paths;
    share->settings.capture_count = recording->path_count;
    return analysis_open(&share->analysis, &share->settings, (struct notes){0}, error) &&
           analysis_compile(&share->analysis, error);
}

static bool share_open_outline(struct share *share, const struct total *total, struct notes notes,
                               struct error *error)
{
    *share = (struct share){.settings = *total->settings};
    share->settings.capture_count = 0;
    if (!analysis_open(&share->analysis, &share->settings, notes, error))
        return false;
    struct buffer *outline = &share->outline;
    buffer_add(outline, total->partial.outline.data, total->partial.outline.size);
    if (outline->failed)
        return error_no_memory(error);
    share->outline_reader = capture_reader_open_memory(outline->data, outline->size, NULL, error);
    return share->outline_reader &&
           catalog_open(&share->analysis.catalog, share->outline_reader, error) &&
           analysis_compile(&share->analysis, error) &&
           (fleet_shape_of(share->analysis.program) == total->partial.shape ||
            error_set(error, "the partials' aggregations are not those of this program"));
}

struct partial_piece share_piece(const struct share *share, const char *name)
{
    const struct catalog *catalog = &share->analysis.catalog;
    const struct capture_status *span = capture_reader_status(catalog->reader);
    struct partial_piece piece = {.name = name,
                                  .start_time = span->start_time,
                                  .end_time = span->end_time,
                                  .wall_offset = catalog->info->wall_offset,
                                  .source = name};
    memcpy(piece.recording, catalog->info->recording, sizeof piece.recording);
    return piece;
}

void share_close(struct share *share)
{
    if (share->analysis.settings)
        analysis_close(&share->analysis);
    if (share->outline_reader)
        capture_reader_close(share->outline_reader);
    buffer_free(&share->outline);
}

static uint64_t hash_number(uint64_t number, uint64_t hash)
{
    uint8_t bytes[8];
    store_u64(bytes, number);
    return hash_bytes(bytes, sizeof bytes, hash);
}

/* Where included files lie and whether -q was given change no row. */
static uint64_t hash_strings(struct d_strings strings, bool are_options, uint64_t hash)
{
    for (size_t i = 0; i < strings.count; i++) {
        const char *text = strings.items[i];
        if (!are_options || (strcmp(text, "quiet") != 0 && strncmp(text, "-I", 2) != 0))
            hash = hash_bytes(text, strlen(text), hash);
    }
    return hash_number(0, hash);
}

static uint64_t hash_moment(const struct moment *moment, uint64_t hash)
{
    hash = hash_number(moment->kind << 1 | moment->has_zone, hash);
    return hash_number((uint64_t)moment->nanoseconds,
                       hash_number((uint64_t)moment->utc_offset, hash));
}

static uint64_t question_of(const struct settings *settings)
{
    struct d_request request = cli_program_request(&settings->program);
    uint64_t hash = 0;
    for (size_t i = 0; i < request.source_count; i++) {
        const struct d_source *source = &request.sources[i];
        hash = hash_bytes(source->text, source->size ? source->size : strlen(source->text), hash);
        hash = hash_number(source->flag == 's' ? 'n' : (uint64_t)source->flag, hash);
    }
    hash = hash_strings(request.options, true, hash);
    hash = hash_strings(request.preprocessor_arguments, true, hash);
    hash = hash_strings(request.macro_arguments, false, hash);
    return hash_moment(&settings->to, hash_moment(&settings->from, hash));
}

void total_open(struct total *total, const struct settings *settings)
{
    *total = (struct total){.settings = settings, .partial.question = question_of(settings)};
}

void total_close(struct total *total)
{
    aggregates_close(total->rows);
    names_close(total->names);
    share_close(&total->lead);
    partial_free(&total->partial);
}

bool total_leave_out(struct total *total, const char *problem, struct error *error)
{
    struct buffer text = {0};
    buffer_printf(&text, "left out: %s", problem);
    bool ok = partial_add_note(&total->partial, "", buffer_text(&text)) && !text.failed;
    buffer_free(&text);
    total->partial.is_incomplete = true;
    return ok || error_no_memory(error);
}

static bool open_rows(struct total *total, struct error *error)
{
    const struct analysis *lead = &total->lead.analysis;
    return total->rows ||
           (share_open_outline(&total->lead, total, (struct notes){0}, error) &&
            fleet_is_mergeable(lead->program, error) && (total->names = names_open(error)) &&
            (total->rows = aggregates_open(lead->program, total->names, error)));
}

struct note_taker {
    struct partial *partial;
    const char *name;
    size_t count;
    bool lacks_memory;
};

static void take_note(void *context, const char *text)
{
    struct note_taker *taker = context;
    if (++taker->count > MOST_NOTES_A_RECORDING)
        return;
    if (taker->count == MOST_NOTES_A_RECORDING)
        text = "there is more to say: analyze it alone to see all";
    taker->lacks_memory |= !partial_add_note(taker->partial, taker->name, text);
}

static bool run_share(struct total *total, struct share *share, struct note_taker *taker,
                      struct error *error)
{
    struct partial *partial = &total->partial;
    struct analysis *analysis = &share->analysis;
    struct partial_piece piece = share_piece(share, taker->name);
    struct replay_result result;
    if (partial->pieces.count == 0)
        partial->shape = fleet_shape_of(analysis->program);
    if (partial->shape != fleet_shape_of(analysis->program))
        return error_set(error, "its types or macro arguments give the aggregations other keys "
                                "or buckets than the captures before it");
    analysis->notes = (struct notes){take_note, taker};
    analysis->purpose = REPLAY_SHARE;
    if (!fleet_is_mergeable(analysis->program, error) || !analysis_prepare(analysis, NULL, error) ||
        !replay_run(analysis->replay, &result, error))
        return false;
    piece.from = result.from;
    piece.until = result.until;
    partial->is_incomplete |= result.is_incomplete;
    if (taker->lacks_memory || !partial_add_piece(partial, &piece))
        return error_no_memory(error);
    return partial_offer_outline(partial, &piece, &analysis->catalog, analysis->program, error) &&
           open_rows(total, error) &&
           aggregates_merge(total->rows, replay_aggregates(analysis->replay), error);
}

bool total_add_recording(struct total *total, const struct survey_recording *recording,
                         struct error *error)
{
    struct note_taker taker = {.partial = &total->partial, .name = recording->name};
    struct share share;
    bool ok = share_open(&share, total->settings, recording, error) &&
              run_share(total, &share, &taker, error);
    share_close(&share);
    return ok || error_wrap(error, "%s", recording->name);
}

static bool merge_file(struct total *total, const struct buffer *file, const char *path,
                       struct error *error)
{
    size_t before = total->partial.pieces.count;
    struct cursor rows;
    return partial_read(&total->partial, file, path, &rows, error) &&
           (total->partial.pieces.count == before ||
            (open_rows(total, error) && fleet_rows_merge(total->rows, rows, error)));
}

bool total_add_partial(struct total *total, const char *path, struct error *error)
{
    struct buffer file = {0};
    bool ok = file_read(path, MOST_PARTIAL_BYTES, &file, error) &&
              (merge_file(total, &file, path, error) || error_wrap(error, "%s", path));
    buffer_free(&file);
    return ok;
}

static bool check_pieces(struct total *total, struct error *error)
{
    bool keeps_state = total->rows && fleet_keeps_state(total->lead.analysis.program);
    return partial_check_pieces(&total->partial, keeps_state, error);
}

bool total_write(struct total *total, int *status, struct error *error)
{
    const char *path = total->settings->partial;
    if (!check_pieces(total, error))
        return false;
    struct buffer file = {0};
    struct cli_output output = {0};
    partial_write(&total->partial, total->rows, &file);
    bool ok = (!file.failed || error_no_memory(error)) &&
              cli_output_open(&output, path, CLI_OUTPUT_ATOMIC | CLI_OUTPUT_FORCE, error) &&
              (file_write_all(output.fd, file.data, file.size) ||
               error_system(error, errno, "cannot write %s", path)) &&
              cli_output_commit(&output, error);
    cli_output_close(&output);
    buffer_free(&file);
    if (ok && total->settings->strict && total->partial.is_incomplete) {
        struct notes notes = cli_notes(PROGRAM_NAME);
        partial_report(&total->partial, &notes);
        *status = CLI_INCOMPLETE;
    }
    return ok;
}

static bool run_to_end(struct analysis *analysis, int *status, struct error *error)
{
    if (analysis->settings->format != &format_text)
        return formatted_run(analysis, status, error);
    struct replay_result result;
    if (!analysis_prepare(analysis, NULL, error) || !replay_run(analysis->replay, &result, error))
        return false;
    *status = analysis_status(analysis, &result);
    return true;
}

/* The program is compiled anew, so that END does not depend on which partial came first. */
bool total_answer(struct total *total, const struct fleet_member *members, size_t member_count,
                  int *status, struct error *error)
{
    struct notes notes = cli_notes(PROGRAM_NAME);
    if (!check_pieces(total, error))
        return false;
    partial_report(&total->partial, &notes);
    if (total->partial.pieces.count == 0)
        return error_set(error, "no capture could be read");
    struct fleet_input input = {&total->partial, total->rows, members, member_count};
    struct replay_player player = fleet_player(&input);
    struct share share;
    bool ok = share_open_outline(&share, total, notes, error);
    share.analysis.player = &player;
    ok = ok && run_to_end(&share.analysis, status, error);
    share_close(&share);
    return ok;
}

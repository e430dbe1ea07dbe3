#include "analyze/fleet/total.h"

#include "analyze/fleet/order.h"
#include "base/file.h"
#include "base/hash.h"

#define MOST_PARTIAL_BYTES ((size_t)INT32_MAX)

enum {
    MOST_NOTES_A_RECORDING = 200
};

static bool share_compile(struct share *share, const struct analyze_source *source,
                          const struct d_request *request, const struct analyze_options *options,
                          struct error *error)
{
    return (share->capture = analyze_open(source, error)) &&
           (share->query = analyze_compile(share->capture, request, options, error));
}

/* A recording's own run prints nothing, and tells the caller nothing. */
static struct analyze_options silent(const struct analyze_options *options)
{
    return (struct analyze_options){.from = options->from,
                                    .to = options->to,
                                    .tuning = options->tuning,
                                    .interrupted = options->interrupted};
}

bool share_open(struct share *share, const struct analyze_fleet_setup *setup,
                const struct capture_recording *recording, struct error *error)
{
    const struct analyze_source source = {.kind = ANALYZE_FILES,
                                          .paths = {recording->paths, recording->path_count},
                                          .debug_directories = setup->source.debug_directories,
                                          .perf_maps = setup->source.perf_maps,
                                          .debug_servers = setup->source.debug_servers};
    const struct analyze_options options = silent(&setup->options);
    *share = (struct share){0};
    if (!share_compile(share, &source, &setup->request, &options, error))
        return false;
    share->query->purpose = REPLAY_SHARE;
    return true;
}

/* The outline is copied, since an earlier recording's may yet replace it. */
static bool share_open_outline(struct share *share, const struct total *total,
                               const struct analyze_options *options, struct error *error)
{
    const struct analyze_fleet_setup *setup = total->setup;
    *share = (struct share){0};
    buffer_add(&share->outline, total->partial.outline.data, total->partial.outline.size);
    if (share->outline.failed)
        return error_no_memory(error);
    const struct analyze_source source = {.kind = ANALYZE_MEMORY,
                                          .bytes = share->outline.data,
                                          .size = share->outline.size,
                                          .debug_directories = setup->source.debug_directories,
                                          .perf_maps = setup->source.perf_maps,
                                          .debug_servers = setup->source.debug_servers,
                                          .notes = options->notes};
    return share_compile(share, &source, &setup->request, options, error) &&
           (fleet_shape_of(share->query->program) == total->partial.shape ||
            error_set(error, "the partials' aggregations are not those of this program"));
}

struct partial_piece share_piece(const struct share *share, const char *name)
{
    const struct catalog *catalog = &share->query->catalog;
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
    analyze_query_close(share->query);
    analyze_close(share->capture);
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

static uint64_t question_of(const struct analyze_fleet_setup *setup)
{
    const struct d_request request = setup->request;
    uint64_t hash = 0;
    for (size_t i = 0; i < request.source_count; i++) {
        const struct d_source *source = &request.sources[i];
        hash = hash_bytes(source->text, source->size ? source->size : strlen(source->text), hash);
        hash = hash_number(source->flag == 's' ? 'n' : (uint64_t)source->flag, hash);
    }
    hash = hash_strings(request.options, true, hash);
    hash = hash_strings(request.preprocessor_arguments, true, hash);
    hash = hash_strings(request.macro_arguments, false, hash);
    return hash_moment(&setup->options.to, hash_moment(&setup->options.from, hash));
}

void total_open(struct total *total, const struct analyze_fleet_setup *setup)
{
    *total = (struct total){.setup = setup, .partial.question = question_of(setup)};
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
    struct share *lead = &total->lead;
    return total->rows ||
           (share_open_outline(lead, total, &(struct analyze_options){0}, error) &&
            fleet_is_mergeable(lead->query->program, error) && (total->names = names_open(error)) &&
            (total->rows = aggregates_open(lead->query->program, total->names, error)));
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
    struct analyze_query *query = share->query;
    struct partial_piece piece = share_piece(share, taker->name);
    struct analyze_result result;
    if (partial->pieces.count == 0)
        partial->shape = fleet_shape_of(query->program);
    if (partial->shape != fleet_shape_of(query->program))
        return error_set(error, "its types or macro arguments give the aggregations other keys "
                                "or buckets than the captures before it");
    query->options.notes = (struct notes){take_note, taker};
    if (!fleet_is_mergeable(query->program, error) || !query_prepare(query, NULL, error) ||
        !replay_run(query->replay, &result, error))
        return false;
    piece.from = result.from;
    piece.until = result.until;
    partial->is_incomplete |= result.is_incomplete;
    if (taker->lacks_memory || !partial_add_piece(partial, &piece))
        return error_no_memory(error);
    return partial_offer_outline(partial, &piece, &query->catalog, query->program, error) &&
           open_rows(total, error) &&
           aggregates_merge(total->rows, replay_aggregates(query->replay), error);
}

bool total_add_recording(struct total *total, const struct capture_recording *recording,
                         struct error *error)
{
    struct note_taker taker = {.partial = &total->partial, .name = recording->name};
    struct share share;
    bool ok = share_open(&share, total->setup, recording, error) &&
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

bool total_check(struct total *total, struct error *error)
{
    bool keeps_state = total->rows && fleet_keeps_state(total->lead.query->program);
    return partial_check_pieces(&total->partial, keeps_state, error);
}

/* The program is compiled anew, so that END does not depend on which partial came first. */
bool total_answer(struct total *total, const struct fleet_member *members, size_t member_count,
                  struct analyze_result *result, struct error *error)
{
    const struct analyze_options *options = &total->setup->options;
    if (!total_check(total, error))
        return false;
    partial_report(&total->partial, &options->notes);
    if (total->partial.pieces.count == 0)
        return error_set(error, "no capture could be read");
    struct fleet_input input = {&total->partial, total->rows, members, member_count};
    struct replay_player player = fleet_player(&input);
    struct share share;
    bool ok = share_open_outline(&share, total, options, error);
    if (ok) {
        share.query->player = &player;
        ok = analyze_run(share.query, result, error);
    }
    share_close(&share);
    return ok;
}

#include "analyze/fleet/partial.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/units.h"
#include "format/writer.h"

enum {
    VERSION = 1,
    CHECKSUM_SIZE = 8,
    NAMES_IN_A_NOTE = 3,
};

static const char *keep(struct partial *partial, const char *text)
{
    return arena_string(&partial->arena, text);
}

bool partial_add_note(struct partial *partial, const char *name, const char *text)
{
    struct partial_note copy = {keep(partial, name), keep(partial, text)};
    return copy.name && copy.text && VECTOR_PUSH(&partial->notes, copy);
}

bool partial_add_piece(struct partial *partial, const struct partial_piece *piece)
{
    struct partial_piece copy = *piece;
    return (copy.name = keep(partial, piece->name)) && VECTOR_PUSH(&partial->pieces, copy);
}

static __int128 wall_time(int64_t wall_offset, uint64_t time)
{
    return (__int128)time + wall_offset;
}

static bool begins_before(const struct partial_piece *one, const struct partial_piece *other)
{
    __int128 lead = wall_time(other->wall_offset, other->start_time) -
                    wall_time(one->wall_offset, one->start_time);
    return lead != 0 ? lead > 0
                     : memcmp(one->recording, other->recording, sizeof one->recording) < 0;
}

uint64_t partial_common_time(const struct partial *partial, int64_t wall_offset, uint64_t time)
{
    __int128 common = wall_time(wall_offset, time) - partial->earliest.wall_offset;
    return (uint64_t)MIN_OF(MAX_OF(common, partial->earliest.start_time), UINT64_MAX - 1);
}

static bool append(void *context, const void *bytes, size_t size, struct error *error)
{
    struct buffer *out = context;
    buffer_add(out, bytes, size);
    return !out->failed || error_no_memory(error);
}

static struct capture_info outline_info(const struct capture_info *info)
{
    return (struct capture_info){
        .recorder = info->recorder,
        .cpu_count = 1,
        .start_time = info->start_time,
        .wall_offset = info->wall_offset,
        .utc_offset = info->utc_offset,
        .time_zone = info->time_zone,
        .macro_arguments = info->macro_arguments,
        .target = info->target,
        .types = info->types,
        .types_size = info->types_size,
        .variables = info->variables,
        .variable_count = info->variable_count,
    };
}

bool partial_offer_outline(struct partial *partial, const struct partial_piece *piece,
                           const struct catalog *catalog, const struct d_program *program,
                           struct error *error)
{
    if (partial->outline.size > 0 && !begins_before(piece, &partial->earliest))
        return true;
    partial->earliest = *piece;
    partial->outline.size = 0;
    struct capture_info info = outline_info(catalog->info);
    struct capture_writer *writer =
        capture_writer_open(&info, (struct capture_sink){append, &partial->outline}, error);
    if (!writer)
        return false;
    bool ok = true;
    for (uint32_t i = 0; ok && i < catalog_probe_count(catalog); i++)
        if (catalog_program_matches(program, catalog_probe(catalog, i)))
            ok = capture_writer_add_probe(writer, catalog_probe(catalog, i), error);
    ok = ok && capture_writer_end_round(writer, info.start_time, info.wall_offset, error) &&
         capture_writer_finish(writer, "outline", error);
    capture_writer_close(writer);
    return ok;
}

static void put_text(struct buffer *out, const char *text)
{
    put_sized(out, text, strlen(text));
}

static void put_piece(struct buffer *out, const struct partial_piece *piece)
{
    buffer_add(out, piece->recording, sizeof piece->recording);
    put_text(out, piece->name);
    put_varint(out, piece->start_time);
    put_varint(out, piece->end_time);
    put_varint(out, piece->from);
    put_varint(out, piece->until);
    put_varint(out, zigzag((uint64_t)piece->wall_offset));
}

void partial_write(const struct partial *partial, const struct aggregates *rows, struct buffer *out)
{
    buffer_add(out, partial_magic, sizeof partial_magic);
    put_varint(out, VERSION);
    put_varint(out, partial->question);
    put_varint(out, partial->shape);
    put_varint(out, partial->is_incomplete);
    put_varint(out, partial->notes.count);
    VECTOR_EACH(item, &partial->notes) {
        put_text(out, item->name);
        put_text(out, item->text);
    }
    put_varint(out, partial->pieces.count);
    VECTOR_EACH(piece, &partial->pieces)
        put_piece(out, piece);
    put_sized(out, partial->outline.data, partial->outline.size);
    if (rows)
        fleet_rows_write(rows, out);
    uint8_t checksum[CHECKSUM_SIZE];
    store_u64(checksum, hash_bytes(out->data, out->size, 0));
    buffer_add(out, checksum, sizeof checksum);
}

static const char *take_text(struct partial *partial, struct cursor *in)
{
    struct cursor text = take_sized(in);
    return arena_copy(&partial->arena, text.at, text.left);
}

/* These two return false when memory runs out. */
static bool take_notes(struct partial *partial, struct cursor *in)
{
    for (uint64_t left = take_varint(in); left > 0 && !in->failed; left--) {
        struct partial_note item;
        if (!(item.name = take_text(partial, in)) || !(item.text = take_text(partial, in)) ||
            !VECTOR_PUSH(&partial->notes, item))
            return false;
    }
    return true;
}

static bool take_pieces(struct partial *partial, struct cursor *in, const char *source)
{
    bool has_earliest = false;
    for (uint64_t left = take_varint(in); left > 0 && !in->failed; left--) {
        struct partial_piece piece = {.source = source};
        struct cursor recording = take_bytes(in, sizeof piece.recording);
        memcpy(piece.recording, recording.at, recording.left);
        piece.name = take_text(partial, in);
        piece.start_time = take_varint(in);
        piece.end_time = take_varint(in);
        piece.from = take_varint(in);
        piece.until = take_varint(in);
        piece.wall_offset = (int64_t)unzigzag(take_varint(in));
        if (partial->pieces.count == 0 || begins_before(&piece, &partial->earliest)) {
            partial->earliest = piece;
            has_earliest = true;
        }
        if (!piece.name || !VECTOR_PUSH(&partial->pieces, piece))
            return false;
    }
    struct cursor outline = take_sized(in);
    if (has_earliest) {
        partial->outline.size = 0;
        buffer_add(&partial->outline, outline.at, outline.left);
    }
    return !partial->outline.failed;
}

static bool open_file(const struct buffer *file, struct cursor *in, struct error *error)
{
    if (file->size < sizeof partial_magic + CHECKSUM_SIZE ||
        memcmp(file->data, partial_magic, sizeof partial_magic) != 0) {
        error_begin(error, 0, "it is not a partial");
        return error_hint(error, "--merge takes the files that --partial writes");
    }
    size_t size = file->size - CHECKSUM_SIZE;
    if (hash_bytes(file->data, size, 0) != load_u64(file->data + size)) {
        error_begin(error, 0, "it is damaged or cut short: its checksum is wrong");
        return error_hint(error, "make it again with --partial");
    }
    *in = cursor_over(file->data + sizeof partial_magic, size - sizeof partial_magic);
    uint64_t version = take_varint(in);
    return version == VERSION ||
           error_set(error, "it is a partial of version %" PRIu64 ", which needs a newer dtanalyze",
                     version);
}

bool partial_read(struct partial *partial, const struct buffer *file, const char *name,
                  struct cursor *rows, struct error *error)
{
    if (!open_file(file, rows, error))
        return false;
    if (take_varint(rows) != partial->question) {
        error_begin(error, 0, "it was made by another program");
        return error_hint(error, "give --merge the same program, -x, -D, --from, --to and macro "
                                 "arguments as --partial");
    }
    size_t before = partial->pieces.count;
    uint64_t shape = take_varint(rows);
    partial->is_incomplete |= take_at_most(rows, 1) != 0;
    if (!take_notes(partial, rows) || !take_pieces(partial, rows, name))
        return error_no_memory(error);
    if (rows->failed || (partial->pieces.count == before && rows->left > 0))
        return error_set(error, "it is malformed");
    if (before == 0)
        partial->shape = shape;
    return partial->pieces.count == before || shape == partial->shape ||
           error_set(error, "its aggregations have other keys or buckets than those before it");
}

static int compare_pieces(const void *left, const void *right)
{
    const struct partial_piece *one = left, *other = right;
    int order = memcmp(one->recording, other->recording, sizeof one->recording);
    return order ? order
                 : (one->start_time > other->start_time) - (one->start_time < other->start_time);
}

/* In sorted pieces: the one before, if it is of the same recording. */
static const struct partial_piece *predecessor(const struct partial *partial,
                                               const struct partial_piece *piece)
{
    bool has_one = piece > partial->pieces.items &&
                   memcmp(piece[-1].recording, piece->recording, sizeof piece->recording) == 0;
    return has_one ? piece - 1 : NULL;
}

bool partial_check_pieces(struct partial *partial, bool keeps_state, struct error *error)
{
    VECTOR_SORT(&partial->pieces, compare_pieces);
    VECTOR_EACH(piece, &partial->pieces) {
        const struct partial_piece *last = predecessor(partial, piece);
        if (!last)
            continue;
        if (piece->start_time < last->end_time || piece->start_time == last->start_time) {
            error_begin(error, 0, "%s would be counted twice: it is in %s and in %s", piece->name,
                        last->source, piece->source);
            return error_hint(error, "give each partial once, and each capture to one partial");
        }
        if (keeps_state) {
            error_begin(error, 0,
                        "%s and %s are files of one recording, and the program keeps state "
                        "from event to event",
                        last->name, piece->name);
            return error_hint(error, "give them to one --partial; --recordings tells which "
                                     "files belong together");
        }
    }
    return true;
}

static int compare_notes(const void *left, const void *right)
{
    const struct partial_note *one = left, *other = right;
    int order = strcmp(one->text, other->text);
    return order ? order : strcmp(one->name, other->name);
}

/* Says a text once for all the pieces that it is about. Returns how many notes that covers. */
static size_t report_alike(const struct partial_note *items, size_t left, const struct notes *notes)
{
    struct buffer names = {0};
    size_t count = 0, name_count = 0;
    for (; count < left && strcmp(items[count].text, items->text) == 0; count++) {
        if (!items[count].name[0] ||
            (count > 0 && !compare_notes(items + count - 1, items + count)))
            continue;
        if (name_count++ < NAMES_IN_A_NOTE)
            buffer_printf(&names, "%s%s", names.size ? ", " : "", items[count].name);
    }
    if (name_count > NAMES_IN_A_NOTE)
        buffer_printf(&names, " and %zu more", name_count - NAMES_IN_A_NOTE);
    buffer_printf(&names, "%s%s", name_count ? ": " : "", items->text);
    if (notes->write)
        notes->write(notes->context, names.failed ? items->text : buffer_text(&names));
    buffer_free(&names);
    return count;
}

static int compare_lineages(const struct partial_piece *one, const struct partial_piece *other)
{
    return memcmp(one->recording + CAPTURE_LINEAGE, other->recording + CAPTURE_LINEAGE,
                  sizeof one->recording - CAPTURE_LINEAGE);
}

static int compare_relatives(const void *left, const void *right)
{
    const struct partial_piece *one = left, *other = right;
    int order = compare_lineages(one, other);
    order = order ? order : COMPARE(one->start_time, other->start_time);
    return order ? order : compare_pieces(one, other);
}

/* Copies that were cut to different processes or probes may share no event, so this is a note. */
static void report_copies(struct partial *partial, const struct notes *notes)
{
    static const struct partial_piece of_no_lineage;
    const struct partial_piece *longest = &of_no_lineage;
    VECTOR_SORT(&partial->pieces, compare_relatives);
    VECTOR_EACH(piece, &partial->pieces) {
        bool is_related = compare_lineages(longest, piece) == 0;
        if (is_related && piece->start_time < longest->end_time &&
            compare_lineages(piece, &of_no_lineage) != 0) {
            note(notes, "%s and %s come from one recording and overlap: events may count twice",
                 longest->name, piece->name);
            partial->is_incomplete = true;
        }
        if (!is_related || piece->end_time > longest->end_time)
            longest = piece;
    }
}

void partial_report(struct partial *partial, const struct notes *notes)
{
    VECTOR_SORT(&partial->notes, compare_notes);
    for (size_t i = 0; i < partial->notes.count;)
        i += report_alike(partial->notes.items + i, partial->notes.count - i, notes);
    report_copies(partial, notes);
    VECTOR_SORT(&partial->pieces, compare_pieces);
    VECTOR_EACH(piece, &partial->pieces) {
        const struct partial_piece *last = predecessor(partial, piece);
        if (!last || piece->start_time <= last->end_time)
            continue;
        note(notes, "%s of a recording are missing between %s and %s",
             units_duration_text(piece->start_time - last->end_time).text, last->name, piece->name);
        partial->is_incomplete = true;
    }
}

void partial_free(struct partial *partial)
{
    VECTOR_FREE(&partial->pieces);
    VECTOR_FREE(&partial->notes);
    buffer_free(&partial->outline);
    arena_free(&partial->arena);
}

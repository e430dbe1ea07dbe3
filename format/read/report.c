/* What the reader says when a capture is not as it should be. */
#include <errno.h>
#include <stdio.h>

#include "base/units.h"
#include "base/version.h"
#include "format/read/state.h"

static double seconds_into(const struct capture_reader *reader, uint64_t time)
{
    uint64_t start = reader->status.start_time;
    return (double)(MAX_OF(time, start) - start) / (double)NS_PER_SECOND;
}

static void describe_span(const struct capture_reader *reader, const struct capture_damage *damage,
                          char *text, size_t size)
{
    double from = seconds_into(reader, damage->from), until = seconds_into(reader, damage->until);
    if (damage->kind == DAMAGE_HARMLESS)
        snprintf(text, size, "no events are lost");
    else if (damage->kind == DAMAGE_MISSING)
        snprintf(text, size, "there is a gap from %.3f s to %.3f s", from, until);
    else if (!reader->has_info || damage->until <= reader->status.start_time)
        snprintf(text, size, "the first events are lost");
    else if (damage->until == UINT64_MAX)
        snprintf(text, size, "events after %.3f s may be lost", from);
    else
        snprintf(text, size, "%s from %.3f s to %.3f s are lost",
                 damage->kind == DAMAGE_EVENTS ? "some events" : "events", from, until);
}

void report_damage(struct capture_reader *reader, enum capture_damage_kind kind, uint64_t from,
                   uint64_t until, const char *format, ...)
{
    reader->status.damage_count++;
    if (!reader->options.on_damage)
        return;
    char what[256], span[128], text[ERROR_TEXT_SIZE];
    struct capture_damage damage = {kind, MIN_OF(MAX_OF(from, reader->info.start_time), until),
                                    until, text};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    describe_span(reader, &damage, span, sizeof span);
    snprintf(text, sizeof text, "%s %s: %s", reader->input.name, what, span);
    reader->options.on_damage(reader->options.context, &damage);
}

bool report_unless_fatal(const struct capture_reader *reader, enum parse_result result,
                         struct error *error)
{
    if (result == PARSE_NO_MEMORY || reader->input.failure == ENOMEM)
        return error_no_memory(error);
    if (reader->input.failure)
        return error_system(error, reader->input.failure, "cannot read %s", reader->input.name);
    if (result != PARSE_TOO_NEW)
        return true;
    error_begin(error, 0, "%s uses a feature that release " TOOLKIT_VERSION " does not know",
                reader->input.name);
    return error_hint(error, "read it with the release that recorded it, or a later one");
}

bool report_foreign(const struct capture_reader *reader, struct error *error)
{
    error_begin(error, 0, "%s holds a second recording from byte %llu", reader->input.name,
                (unsigned long long)reader->input.position);
    return error_hint(error, "captures cannot be joined with cat; split the file at that byte");
}

bool report_unreadable(const struct input *input, bool starts_like_capture, struct error *error)
{
    if (input->size == 0) {
        error_begin(error, 0, "%s is empty", input->name);
        return error_hint(error, "dtrec writes its first bytes within a second of starting");
    }
    if (!starts_like_capture && !input->has_marker) {
        error_begin(error, 0, "%s is not a capture", input->name);
        return error_hint(error, "dtrec -o FILE makes one; decompress a file that was compressed");
    }
    error_begin(error, 0, "%s is damaged or cut short at its start, and nothing can be read",
                input->name);
    error->system_code = EBADMSG;
    return error_hint(error, "copy it again from where it was recorded");
}

void report_stray_bytes(struct capture_reader *reader, const struct chunk *after)
{
    report_damage(reader, DAMAGE_HARMLESS, reader->at.time, reader->at.time,
                  "has %llu stray bytes at byte %llu", (unsigned long long)after->skipped,
                  (unsigned long long)(after->offset - after->skipped));
}

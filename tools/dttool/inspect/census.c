#include "tools/dttool/inspect/census.h"

#include <errno.h>
#include <inttypes.h>

#include "analyze/replay/moment.h"
#include "format/columns.h"

const struct sensitive_kind sensitive_kinds[] = {
    {REDACTED_HOST, "host", "host and user names"},
    {REDACTED_COMMANDS, "commands", "process names and command lines"},
    {REDACTED_PATHS, "paths", "paths"},
    {REDACTED_STRINGS, "strings", "other strings"},
    {REDACTED_BUFFERS, "buffers", "copied buffers"},
    {REDACTED_NETWORK, "network_addresses", "network addresses"},
    {REDACTED_KERNEL_ADDRESSES, "kernel_addresses", "kernel addresses"},
};

static const struct {
    const char *key, *description;
} loss_causes[] = {
    [LOSS_RING_FULL] = {"ring_full", "the buffer was full"},
    [LOSS_SKIPPED] = {"skipped", "the kernel skipped the probe"},
    [LOSS_THROTTLED] = {"throttled", "the kernel throttled sampling"},
    [LOSS_DAMAGED] = {"damaged", "the file that this was copied from was damaged"},
};

const char *census_loss_key(enum capture_loss_cause cause)
{
    return loss_causes[cause].key;
}

void census_describe_loss(const struct census *census, const struct capture_loss *loss,
                          struct buffer *out)
{
    uint64_t start = capture_reader_status(census->reader)->start_time;
    if (loss->count > 0)
        buffer_printf(out, "%" PRIu64 " event%s", loss->count, loss->count == 1 ? "" : "s");
    else
        buffer_add_string(out, "an unknown number of events");
    if (loss->cpu != CAPTURE_ANY_CPU)
        buffer_printf(out, " on CPU %u", loss->cpu);
    buffer_printf(out, " from %s to %s: %s", moment_offset_text(loss->from, start).text,
                  moment_offset_text(loss->until, start).text,
                  loss_causes[loss->cause].description);
}

static void add_damage(struct census *census, const char *text)
{
    if (census->damage_count++ >= CENSUS_MOST_LISTED)
        return;
    const char *copy = arena_string(&census->arena, text);
    census->out_of_memory |= !copy || !VECTOR_PUSH(&census->damage, copy);
}

static void on_damage(void *context, const struct capture_damage *damage)
{
    add_damage(context, damage->text);
}

static uint32_t kinds_in_field(const struct capture_field *field)
{
    uint32_t kinds = field->kind == FIELD_KERNEL_MEMORY ? REDACTED_KERNEL_ADDRESSES : 0;
    if (field->flags & FIELD_IS_KERNEL_ADDRESS)
        return kinds | REDACTED_KERNEL_ADDRESSES;
    if (field->flags & FIELD_IS_NETWORK_ADDRESS)
        return kinds | REDACTED_NETWORK;
    if (field->flags & FIELD_IS_PATH)
        return kinds | REDACTED_PATHS;
    if (field->flags & FIELD_IS_COMMAND)
        return kinds | REDACTED_COMMANDS;
    if (field->kind == FIELD_STRING || field->flags & FIELD_IS_TEXT)
        return kinds | REDACTED_STRINGS;
    bool is_memory = field->kind == FIELD_USER_MEMORY || field->kind == FIELD_KERNEL_MEMORY;
    return is_memory ? kinds | REDACTED_BUFFERS : kinds;
}

static void count_definitions(struct census *census, const struct capture_segment *segment)
{
    if (segment->serial != census->serial) {
        census->serial = segment->serial;
        census->segment_count++;
        census->threads_seen = 1;
    }
    for (; census->threads_seen < segment->thread_count; census->threads_seen++) {
        const struct capture_thread *thread = &segment->threads[census->threads_seen];
        census->out_of_memory |= !map_insert(&census->pids, thread->pid);
        census->sensitive |= REDACTED_COMMANDS;
        if (thread->address)
            census->sensitive |= REDACTED_KERNEL_ADDRESSES;
        if (thread->cwd || thread->root || thread->cgroup)
            census->sensitive |= REDACTED_PATHS;
    }
    if (segment->file_count > 1)
        census->sensitive |= REDACTED_PATHS;
    census->has_symbols |= segment->symbol_count > 0;
}

static void count_losses(struct census *census, const struct capture_round *round)
{
    for (size_t i = 0; i < round->loss_count; i++) {
        census->lost_events += round->losses[i].count;
        if (census->loss_count++ < CENSUS_MOST_LISTED)
            census->out_of_memory |= !VECTOR_PUSH(&census->losses, round->losses[i]);
    }
}

static void count_chunk(struct census *census, const struct capture_chunk *chunk)
{
    census->event_count += chunk->event_count;
    for (uint32_t i = 0; i < chunk->group_count; i++) {
        const struct capture_probe *probe = chunk->groups[i].probe;
        for (uint32_t f = 0; census->counts.items[probe->index] == 0 && f < probe->field_count; f++)
            census->sensitive |= kinds_in_field(&probe->fields[f]);
        census->counts.items[probe->index] += chunk->groups[i].count;
    }
}

static bool cover_probes(struct census *census, struct error *error)
{
    while (census->counts.count < capture_reader_probe_count(census->reader))
        if (!VECTOR_PUSH(&census->counts, 0))
            return error_no_memory(error);
    return true;
}

static bool count_round(struct census *census, const struct capture_round *round,
                        struct capture_decoder *decoder, struct error *error)
{
    if (!cover_probes(census, error))
        return false;
    census->round_count++;
    count_definitions(census, round->segment);
    count_losses(census, round);
    for (size_t i = 0; i < round->chunk_count; i++) {
        struct capture_batches batches;
        if (!decoder || capture_decode(decoder, round, &round->chunks[i], NULL, &batches, error))
            count_chunk(census, &round->chunks[i]);
        else if (error->system_code == EBADMSG)
            add_damage(census, error->message);
        else
            return false;
    }
    return true;
}

static void count_info(struct census *census, const struct capture_info *info)
{
    if (info->host[0] || info->user[0])
        census->sensitive |= REDACTED_HOST;
    if (info->command[0])
        census->sensitive |= REDACTED_COMMANDS;
    if (info->variable_count > 0)
        census->sensitive |= REDACTED_KERNEL_ADDRESSES;
    census->sensitive &= ~info->edits.redacted;
}

bool census_take(struct census *census, const char *const *paths, size_t path_count, bool decodes,
                 struct error *error)
{
    const struct capture_reader_options options = {on_damage, census};
    *census = (struct census){0};
    census->reader = capture_reader_open(paths, path_count, &options, error);
    if (!census->reader)
        return false;
    struct capture_decoder *decoder = decodes ? capture_decoder_open(error) : NULL;
    const struct capture_round *round;
    bool ok = decoder || !decodes;
    while (ok && (ok = capture_reader_next(census->reader, &round, error)) && round) {
        ok = count_round(census, round, decoder, error);
        capture_round_release(round);
    }
    capture_decoder_close(decoder);
    count_info(census, capture_reader_info(census->reader));
    return ok && cover_probes(census, error) && (!census->out_of_memory || error_no_memory(error));
}

void census_free(struct census *census)
{
    capture_reader_close(census->reader);
    VECTOR_FREE(&census->counts);
    VECTOR_FREE(&census->losses);
    VECTOR_FREE(&census->damage);
    map_free(&census->pids);
    arena_free(&census->arena);
}

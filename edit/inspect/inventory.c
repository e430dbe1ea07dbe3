#include "edit/inspect/inventory.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/escape.h"
#include "format/columns.h"
#include "format/moment.h"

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

const char *inventory_loss_key(const struct capture_loss *loss)
{
    return loss->flags & LOSS_SHED ? "shed" : loss_causes[loss->cause].key;
}

static const char *loss_description(const struct capture_loss *loss)
{
    if (loss->flags & LOSS_SHED)
        return "the probes were off, to keep within --overhead";
    return loss->flags & LOSS_UNATTACHED ? "the probes of some new processes were never attached"
                                         : loss_causes[loss->cause].description;
}

static const struct capture_probe *first_lost_probe(const struct inventory *inventory,
                                                    const struct capture_loss *loss)
{
    bool is_named = capture_loss_names_probes(loss, capture_reader_probe_count(inventory->reader));
    return is_named ? capture_reader_probe(inventory->reader, loss->first_probe) : NULL;
}

const struct capture_probe *inventory_loss_probe(const struct inventory *inventory,
                                                 const struct capture_loss *loss)
{
    return loss->probe_count == 1 ? first_lost_probe(inventory, loss) : NULL;
}

/* A probe that stands for those of all processes has "*" in place of its pid. */
void inventory_name_lost_probe(const struct capture_probe *probe, const struct capture_loss *loss,
                               struct buffer *out)
{
    size_t size = strlen(probe->provider);
    bool is_shared = loss->flags & LOSS_IN_ANY_PROCESS;
    while (is_shared && size > 0 && strchr("0123456789", probe->provider[size - 1]))
        size--;
    buffer_add(out, probe->provider, size);
    buffer_printf(out, "%s:%s:%s:%s", is_shared ? "*" : "", probe->module, probe->function,
                  probe->name);
}

void inventory_describe_loss(const struct inventory *inventory, const struct capture_loss *loss,
                             struct buffer *out)
{
    uint64_t start = capture_reader_status(inventory->reader)->start_time;
    if (loss->count > 0)
        buffer_printf(out, "%" PRIu64 " event%s", loss->count, loss->count == 1 ? "" : "s");
    else
        buffer_add_string(out, "an unknown number of events");
    const struct capture_probe *probe = inventory_loss_probe(inventory, loss);
    if (probe) {
        struct buffer name = {0};
        inventory_name_lost_probe(probe, loss, &name);
        buffer_add_string(out, " of ");
        escape_line(out, buffer_text(&name), name.size);
        buffer_free(&name);
    } else if (loss->flags & LOSS_SHED && (probe = first_lost_probe(inventory, loss))) {
        buffer_printf(out, " of %u probes of ", loss->probe_count);
        escape_line(out, probe->provider, strlen(probe->provider));
    }
    if (loss->cpu != CAPTURE_ANY_CPU)
        buffer_printf(out, " on CPU %u", loss->cpu);
    buffer_printf(out, " from %s to %s: %s", moment_offset_text(loss->from, start).text,
                  moment_offset_text(loss->until, start).text, loss_description(loss));
}

static void add_damage(struct inventory *inventory, const char *text)
{
    if (inventory->damage_count++ >= INVENTORY_MOST_LISTED)
        return;
    const char *copy = arena_string(&inventory->arena, text);
    inventory->out_of_memory |= !copy || !VECTOR_PUSH(&inventory->damage, copy);
}

static void add_gap(struct inventory *inventory, const char *text)
{
    if (inventory->gap_count++ >= INVENTORY_MOST_LISTED)
        return;
    const char *copy = arena_string(&inventory->arena, text);
    inventory->out_of_memory |= !copy || !VECTOR_PUSH(&inventory->gaps, copy);
}

static void on_damage(void *context, const struct capture_damage *damage)
{
    if (damage->kind == DAMAGE_MISSING)
        add_gap(context, damage->text);
    else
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

static void count_definitions(struct inventory *inventory, const struct capture_segment *segment)
{
    if (segment->serial != inventory->serial) {
        inventory->serial = segment->serial;
        inventory->segment_count++;
        inventory->threads_seen = 1;
    }
    for (; inventory->threads_seen < segment->thread_count; inventory->threads_seen++) {
        const struct capture_thread *thread = &segment->threads[inventory->threads_seen];
        inventory->out_of_memory |= !map_insert(&inventory->pids, thread->pid);
        inventory->sensitive |= REDACTED_COMMANDS;
        if (thread->address)
            inventory->sensitive |= REDACTED_KERNEL_ADDRESSES;
        if (thread->cwd || thread->root || thread->cgroup)
            inventory->sensitive |= REDACTED_PATHS;
    }
    if (segment->file_count > 1)
        inventory->sensitive |= REDACTED_PATHS;
    inventory->has_symbols |= segment->symbol_count > 0;
}

/* Each round has its own part of the time for which probes were shed. */
static bool extend_listed(struct inventory *inventory, const struct capture_loss *loss)
{
    VECTOR_EACH(listed, &inventory->losses) {
        if (loss->flags & listed->flags & LOSS_SHED && listed->until == loss->from &&
            listed->first_probe == loss->first_probe && listed->probe_count == loss->probe_count) {
            listed->until = loss->until;
            return true;
        }
    }
    return false;
}

static void add_copied_gap(struct inventory *inventory, const struct capture_loss *loss)
{
    uint64_t start = capture_reader_status(inventory->reader)->start_time;
    char text[ERROR_TEXT_SIZE];
    snprintf(text, sizeof text, "the files that this was copied from had a gap from %s to %s",
             moment_offset_text(loss->from, start).text,
             moment_offset_text(loss->until, start).text);
    add_gap(inventory, text);
}

static void count_losses(struct inventory *inventory, const struct capture_round *round)
{
    for (size_t i = 0; i < round->loss_count; i++) {
        if (round->losses[i].flags & LOSS_IS_GAP) {
            add_copied_gap(inventory, &round->losses[i]);
            continue;
        }
        inventory->lost_events += round->losses[i].count;
        const struct capture_probe *probe = inventory_loss_probe(inventory, &round->losses[i]);
        if (probe && !(round->losses[i].flags & LOSS_IN_ANY_PROCESS)) {
            struct map_entry *entry = map_insert(&inventory->lost_by_probe, probe->index);
            inventory->out_of_memory |= !entry;
            if (entry)
                entry->number += round->losses[i].count;
        }
        if (!extend_listed(inventory, &round->losses[i]) &&
            inventory->loss_count++ < INVENTORY_MOST_LISTED)
            inventory->out_of_memory |= !VECTOR_PUSH(&inventory->losses, round->losses[i]);
    }
}

static void count_chunk(struct inventory *inventory, const struct capture_chunk *chunk)
{
    inventory->event_count += chunk->event_count;
    for (uint32_t i = 0; i < chunk->group_count; i++) {
        const struct capture_probe *probe = chunk->groups[i].probe;
        for (uint32_t f = 0; inventory->counts.items[probe->index] == 0 && f < probe->field_count;
             f++)
            inventory->sensitive |= kinds_in_field(&probe->fields[f]);
        inventory->counts.items[probe->index] += chunk->groups[i].count;
    }
}

static bool cover_probes(struct inventory *inventory, struct error *error)
{
    while (inventory->counts.count < capture_reader_probe_count(inventory->reader))
        if (!VECTOR_PUSH(&inventory->counts, 0))
            return error_no_memory(error);
    return true;
}

static bool count_round(struct inventory *inventory, const struct capture_round *round,
                        struct capture_decoder *decoder, struct error *error)
{
    if (!cover_probes(inventory, error))
        return false;
    inventory->round_count++;
    count_definitions(inventory, round->segment);
    count_losses(inventory, round);
    for (size_t i = 0; i < round->chunk_count; i++) {
        struct capture_batches batches;
        if (!decoder || capture_decode(decoder, round, &round->chunks[i], NULL, &batches, error))
            count_chunk(inventory, &round->chunks[i]);
        else if (error->system_code == EBADMSG)
            add_damage(inventory, error->message);
        else
            return false;
    }
    return true;
}

static void count_info(struct inventory *inventory, const struct capture_info *info)
{
    if (info->host[0] || info->user[0])
        inventory->sensitive |= REDACTED_HOST;
    if (info->command[0])
        inventory->sensitive |= REDACTED_COMMANDS;
    if (info->variable_count > 0)
        inventory->sensitive |= REDACTED_KERNEL_ADDRESSES;
    inventory->sensitive &= ~info->edits.redacted;
}

bool inventory_take(struct inventory *inventory, struct capture_strings paths, bool decodes,
                    struct error *error)
{
    const struct capture_reader_options options = {on_damage, inventory};
    *inventory = (struct inventory){0};
    inventory->reader = capture_reader_open(paths.items, paths.count, &options, error);
    if (!inventory->reader)
        return false;
    struct capture_decoder *decoder = decodes ? capture_decoder_open(error) : NULL;
    const struct capture_round *round;
    bool ok = decoder || !decodes;
    while (ok && (ok = capture_reader_next(inventory->reader, &round, error)) && round) {
        ok = count_round(inventory, round, decoder, error);
        capture_round_release(round);
    }
    capture_decoder_close(decoder);
    count_info(inventory, capture_reader_info(inventory->reader));
    return ok && cover_probes(inventory, error) &&
           (!inventory->out_of_memory || error_no_memory(error));
}

void inventory_free(struct inventory *inventory)
{
    capture_reader_close(inventory->reader);
    VECTOR_FREE(&inventory->counts);
    VECTOR_FREE(&inventory->losses);
    map_free(&inventory->lost_by_probe);
    VECTOR_FREE(&inventory->damage);
    VECTOR_FREE(&inventory->gaps);
    map_free(&inventory->pids);
    arena_free(&inventory->arena);
}

#include "edit/source.h"

#include <errno.h>

#include "base/hash.h"
#include "format/columns.h"

static void add_loss(struct source *source, struct capture_loss loss, const char *text)
{
    note(&source->notes, "%s", text);
    loss.cause = LOSS_DAMAGED;
    source->out_of_memory |= !VECTOR_PUSH(&source->losses, loss);
}

static void on_damage(void *context, const struct capture_damage *damage)
{
    struct source *source = context;
    uint64_t until = damage->until;
    if (until == UINT64_MAX)
        until = MAX_OF(damage->from, source->status ? source->status->end_time : 0);
    struct capture_loss loss = {.cpu = CAPTURE_ANY_CPU,
                                .from = damage->from,
                                until,
                                .flags = damage->kind == DAMAGE_MISSING ? LOSS_IS_GAP : 0};
    if (damage->kind != DAMAGE_HARMLESS)
        add_loss(source, loss, damage->text);
}

static bool take_reader(struct source *source, struct capture_reader *reader)
{
    if (!(source->reader = reader))
        return false;
    source->info = capture_reader_info(source->reader);
    source->status = capture_reader_status(source->reader);
    source->watermark = source->status->start_time;
    source->wall_offset = source->info->wall_offset;
    return true;
}

bool source_open(struct source *source, struct capture_strings paths, struct notes notes,
                 struct error *error)
{
    const struct capture_reader_options options = {on_damage, source};
    *source = (struct source){.name = paths.items[0], .notes = notes};
    return take_reader(source, capture_reader_open(paths.items, paths.count, &options, error));
}

bool source_open_carried(struct source *source, const struct source *window, const void *bytes,
                         size_t size, struct error *error)
{
    *source = (struct source){.name = window->name, .notes = window->notes};
    return take_reader(source, capture_reader_open_memory(bytes, size, NULL, error));
}

/* Loads the round without those of its chunks that do not decode. */
static bool load_sound_chunks(struct source *source, struct error *error)
{
    struct capture_round round = *source->round;
    struct capture_chunk *sound = calloc(round.chunk_count, sizeof *sound);
    struct capture_decoder *decoder = capture_decoder_open(error);
    bool ok = (sound && decoder) || error_no_memory(error);
    size_t count = 0;
    for (size_t i = 0; ok && i < round.chunk_count; i++) {
        const struct capture_chunk *chunk = &round.chunks[i];
        struct capture_batches batches;
        if (capture_decode(decoder, &round, chunk, NULL, &batches, error))
            sound[count++] = *chunk;
        else if ((ok = error->system_code == EBADMSG))
            add_loss(source,
                     (struct capture_loss){
                         .cpu = chunk->cpu, .from = chunk->first_time, chunk->last_time},
                     error->message);
    }
    capture_decoder_close(decoder);
    round.chunks = sound;
    round.chunk_count = count;
    ok = ok && capture_merge_load(source->merge, &round, NULL, error);
    free(sound);
    return ok;
}

static bool enter_round(struct source *source, struct error *error)
{
    const struct capture_round *round = source->round;
    if (!source->merge && !(source->merge = capture_merge_open(error)))
        return false;
    if (!capture_merge_load(source->merge, round, NULL, error) &&
        (error->system_code != EBADMSG || !load_sound_chunks(source, error)))
        return false;
    source_next_event(source);
    source->watermark = round->watermark;
    source->wall_offset = round->wall_offset;
    uint64_t step = (uint64_t)round->wall_offset - (uint64_t)source->info->wall_offset;
    source->wall_step = MAX_OF(source->wall_step, MIN_OF(step, -step));
    for (size_t i = 0; i < round->loss_count; i++)
        source->out_of_memory |= !VECTOR_PUSH(&source->losses, round->losses[i]);
    return true;
}

bool source_advance(struct source *source, struct error *error)
{
    capture_round_release(source->round);
    source->event = NULL;
    if (!capture_reader_next(source->reader, &source->round, error) ||
        (source->round && !enter_round(source, error)))
        return false;
    if (!source->round) {
        source->has_ended = true;
        source->watermark = MAX_OF(source->watermark, source->status->end_time);
        capture_merge_close(source->merge);
        source->merge = NULL;
    }
    return !source->out_of_memory || error_no_memory(error);
}

uint64_t source_thread_identity(const struct capture_thread *thread)
{
    return hash_integer(hash_integer(hash_integer(thread->address) + thread->start_time) +
                        thread->tid);
}

void source_close(struct source *source)
{
    capture_merge_close(source->merge);
    capture_round_release(source->round);
    capture_reader_close(source->reader);
    VECTOR_FREE(&source->losses);
}

#include "record/drain/finisher.h"

#include "base/hash.h"
#include "record/drain/payload.h"

bool finisher_is_needed(const struct enabling *enabling)
{
    for (uint32_t i = 0; i < enabling->fact_count; i++)
        if (enabling->facts[i].field.kind != FIELD_INTEGER || enabling->facts[i].finish)
            return true;
    return false;
}

static uint64_t patch_key(uint64_t entry_time, uint64_t address)
{
    return hash_integer(entry_time) ^ address;
}

bool finisher_add_patch(struct finisher *finisher, const struct record *record)
{
    uint64_t key = patch_key(record->fields[PATCH_ENTRY_TIME], record->fields[PATCH_ADDRESS]);
    struct record *copy = malloc(record->size);
    struct map_entry *entry = copy ? map_insert(&finisher->patches, key) : NULL;
    if (!entry) {
        free(copy);
        return false;
    }
    free(entry->pointer);
    entry->pointer = memcpy(copy, record, record->size);
    return true;
}

static const struct record *find_patch(const struct finisher *finisher, const struct fact *fact,
                                       const struct record *record)
{
    uint64_t key = patch_key(record->time, record->fields[fact->field.address_field]);
    const struct map_entry *entry = map_find(&finisher->patches, key);
    return entry ? entry->pointer : NULL;
}

bool finisher_awaits_patch(const struct finisher *finisher, const struct enabling *enabling,
                           const struct record *record)
{
    for (uint32_t i = 0; i < enabling->fact_count; i++)
        if ((int64_t)record->fields[i] == PAYLOAD_RETRIED &&
            enabling->facts[i].field.kind != FIELD_INTEGER &&
            !find_patch(finisher, &enabling->facts[i], record))
            return true;
    return false;
}

static bool take_patch(const struct record *patch, struct taken *taken)
{
    if (!patch)
        return false;
    struct payloads payloads = payloads_of(patch, PATCH_FIELD_COUNT);
    return payloads_take(&payloads, patch->fields[PATCH_PAYLOAD], taken);
}

static uint64_t define_blob(const struct fact *fact, const struct taken *taken,
                            struct capture_writer *writer)
{
    struct capture_blob blob = {taken->bytes, taken->size, taken->truncated};
    if (fact->field.kind == FIELD_STRING || (fact->field.flags & FIELD_IS_TEXT))
        blob.size = (uint32_t)strnlen(blob.bytes, blob.size);
    return capture_define_blob(writer, &blob);
}

void finisher_run(struct finisher *finisher, const struct enabling *enabling,
                  const struct capture_thread *thread, struct record *record)
{
    struct payloads payloads = payloads_of(record, enabling->fact_count);
    struct moment moment = {finisher->writer, finisher->stacks, thread,
                            record->time,     record->fields,   &finisher->scratch};
    for (uint32_t i = 0; i < enabling->fact_count; i++) {
        const struct fact *fact = &enabling->facts[i];
        uint64_t *word = &record->fields[i];
        struct taken taken = {.value = *word};
        if (fact->field.kind == FIELD_INTEGER) {
            if (fact->finish)
                *word = fact->finish(fact, &taken, &moment);
        } else if ((int64_t)*word == PAYLOAD_RETRIED
                       ? take_patch(find_patch(finisher, fact, record), &taken)
                       : payloads_take(&payloads, *word, &taken)) {
            *word = fact->finish ? fact->finish(fact, &taken, &moment)
                                 : define_blob(fact, &taken, finisher->writer);
        } else {
            *word = (int64_t)*word == PAYLOAD_NOT_TAKEN ? FACT_NOT_TAKEN : FACT_UNREADABLE;
        }
    }
}

void finisher_retire(struct finisher *finisher, uint64_t time)
{
    struct map *patches = &finisher->patches;
    for (struct map_entry *entry = map_next(patches, NULL); entry;) {
        struct record *patch = entry->pointer;
        if (patch && patch->fields[PATCH_ENTRY_TIME] <= time) {
            /* Removal may move another entry into this place. */
            free(patch);
            entry->pointer = NULL;
            map_remove(patches, entry->key);
            if (entry->used)
                continue;
        }
        entry = map_next(patches, entry);
    }
}

void finisher_free(struct finisher *finisher)
{
    for (struct map_entry *entry = NULL; (entry = map_next(&finisher->patches, entry));)
        free(entry->pointer);
    map_free(&finisher->patches);
    buffer_free(&finisher->scratch);
}

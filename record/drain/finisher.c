#include "record/drain/finisher.h"

#include "base/hash.h"
#include "record/drain/payload.h"

bool finisher_is_needed(const struct enabling *enabling)
{
    for (uint32_t i = 0; i < enabling->fact_count; i++)
        if (enabling->facts[i].finish)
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

/* If the field has no payload, its word gets the value that says why. */
static inline bool take_payload(const struct finisher *finisher, const struct fact *fact,
                                const struct record *record, uint64_t *word,
                                struct payloads *payloads, struct taken *taken)
{
    if ((int64_t)*word == PAYLOAD_RETRIED ? take_patch(find_patch(finisher, fact, record), taken)
                                          : payloads_take(payloads, *word, taken))
        return true;
    *word = (int64_t)*word == PAYLOAD_NOT_TAKEN ? FACT_NOT_TAKEN : FACT_UNREADABLE;
    return false;
}

void finisher_run(struct finisher *finisher, const struct enabling *enabling,
                  const struct capture_thread *thread, struct record *record)
{
    struct payloads payloads = payloads_of(record, enabling->fact_count);
    struct finishing event = {finisher->writer, finisher->stacks, thread,
                              record->time,     record->fields,   &finisher->scratch};
    for (uint32_t i = 0; i < enabling->fact_count; i++) {
        const struct fact *fact = &enabling->facts[i];
        uint64_t *word = &record->fields[i];
        struct taken taken = {.value = *word};
        bool has_payload = fact->field.kind != FIELD_INTEGER;
        if (has_payload && !take_payload(finisher, fact, record, word, &payloads, &taken))
            continue;
        if (fact->finish) {
            *word = fact->finish(fact, &taken, &event);
        } else if (has_payload) {
            struct capture_blob blob = blob_of_payload(fact, &taken);
            *word = capture_define_blob(finisher->writer, &blob);
        }
    }
}

void finisher_ask_blobs(const struct finisher *finisher, const struct enabling *enabling,
                        struct record *record, uint32_t first, uint32_t end, struct blobs *blobs)
{
    struct payloads payloads = payloads_of(record, enabling->fact_count);
    for (uint32_t i = first; i < end; i++) {
        const struct fact *fact = &enabling->facts[i];
        uint64_t *word = &record->fields[i];
        struct taken taken;
        if (fact->field.kind != FIELD_INTEGER &&
            take_payload(finisher, fact, record, word, &payloads, &taken))
            blobs_ask(blobs, fact, &taken, word);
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

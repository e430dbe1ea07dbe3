#include "record/drain/finisher.h"

#include <endian.h>

#include "base/hash.h"
#include "record/drain/payload.h"

enum {
    MOST_SEEN = 4096
};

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

/* The facts of one event, and how far they have been finished. */
struct unfinished {
    const struct fact *facts;
    struct record *record;
    struct payloads payloads;
    struct finishing event;
};

static void finish_fact(struct finisher *finisher, struct unfinished *work, uint32_t index)
{
    const struct fact *fact = &work->facts[index];
    uint64_t *word = &work->record->fields[index];
    struct taken taken = {.value = *word};
    bool has_payload = fact->field.kind != FIELD_INTEGER;
    if (has_payload && !take_payload(finisher, fact, work->record, word, &work->payloads, &taken))
        return;
    if (fact->finish) {
        *word = fact->finish(fact, &taken, &work->event);
    } else if (has_payload) {
        struct capture_blob blob = blob_of_payload(fact, &taken);
        *word = capture_define_blob(finisher->writer, &blob);
    }
}

static void forget_seen(struct finisher *finisher)
{
    interner_free(&finisher->seen);
    finisher->starts.count = finisher->results.count = 0;
    finisher->segment = capture_writer_segment(finisher->writer);
}

/* Appends whole words, with zeros after the payload's end. */
static uint64_t *add_payload(uint64_t *key, const struct taken *taken)
{
    uint32_t count = (taken->size + 7) / 8;
    for (uint32_t i = 0; i < count; i++)
        memcpy(&key[i], (const uint64_t *)taken->bytes + i, sizeof *key);
    if (taken->size % 8 != 0)
        key[count - 1] &= htole64((UINT64_C(1) << 8 * (taken->size % 8)) - 1);
    return key + count;
}

/*
 * Numbers the event by its repeatable facts: a word for how each is finished and for the size of
 * its payload, then that payload. INTERNER_NONE if it has none.
 */
static uint32_t look_up(struct finisher *finisher, const struct unfinished *work, uint32_t count)
{
    if (finisher->segment != capture_writer_segment(finisher->writer) ||
        finisher->starts.count == MOST_SEEN)
        forget_seen(finisher);
    uint64_t *key = (uint64_t *)(void *)buffer_reserve(&finisher->key, work->record->size);
    uint64_t *end = key;
    struct payloads payloads = work->payloads;
    for (uint32_t i = 0; key && i < count; i++) {
        const struct fact *fact = &work->facts[i];
        uint64_t word = work->record->fields[i];
        struct taken taken;
        bool is_taken = fact->field.kind != FIELD_INTEGER && payloads_take(&payloads, word, &taken);
        if (fact->is_repeatable)
            *end++ = (uint64_t)(uintptr_t)fact->finish << 32 | (uint32_t)word;
        if (fact->is_repeatable && is_taken)
            end = add_payload(end, &taken);
    }
    return end == key ? INTERNER_NONE
                      : interner_add(&finisher->seen, key, (size_t)(end - key) * sizeof *key);
}

static void finish_again(struct finisher *finisher, struct unfinished *work, uint32_t count,
                         const uint64_t *results)
{
    for (uint32_t i = 0; i < count; i++) {
        const struct fact *fact = &work->facts[i];
        bool has_payload = fact->field.kind != FIELD_INTEGER;
        if (fact->is_repeatable) {
            if (has_payload)
                payloads_take(&work->payloads, work->record->fields[i], &(struct taken){0});
            work->record->fields[i] = *results++;
        } else if (has_payload || fact->finish) {
            finish_fact(finisher, work, i);
        }
    }
}

/* A busy server names the same few files, sockets and hosts in every event. */
void finisher_run(struct finisher *finisher, const struct enabling *enabling,
                  const struct capture_thread *thread, struct record *record)
{
    struct unfinished work = {enabling->facts,
                              record,
                              payloads_of(record, enabling->fact_count),
                              {finisher->writer, finisher->stacks, thread, record->time,
                               record->fields, &finisher->scratch}};
    uint32_t number = look_up(finisher, &work, enabling->fact_count);
    if (number < finisher->starts.count) {
        finish_again(finisher, &work, enabling->fact_count,
                     &finisher->results.items[finisher->starts.items[number]]);
        return;
    }
    bool is_new = number != INTERNER_NONE;
    bool ok = !is_new || VECTOR_PUSH(&finisher->starts, finisher->results.count);
    for (uint32_t i = 0; i < enabling->fact_count; i++) {
        finish_fact(finisher, &work, i);
        if (is_new && enabling->facts[i].is_repeatable)
            ok = ok && VECTOR_PUSH(&finisher->results, record->fields[i]);
    }
    if (!ok)
        forget_seen(finisher);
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
    interner_free(&finisher->seen);
    VECTOR_FREE(&finisher->starts);
    VECTOR_FREE(&finisher->results);
    buffer_free(&finisher->key);
}

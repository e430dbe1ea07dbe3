#include "record/drain/blobs.h"

#include <endian.h>

#include "base/hash.h"

static bool is_text(const struct fact *fact)
{
    return fact->field.kind == FIELD_STRING || (fact->field.flags & FIELD_IS_TEXT);
}

struct capture_blob blob_of_payload(const struct fact *fact, const struct taken *taken)
{
    uint32_t size = is_text(fact) ? (uint32_t)strnlen(taken->bytes, taken->size) : taken->size;
    return (struct capture_blob){taken->bytes, size, taken->truncated};
}

void blobs_begin(struct blobs *blobs, struct capture_writer *writer)
{
    blobs->writer = writer;
    blobs->count = 0;
    memset(blobs->remembered, 0, sizeof blobs->remembered);
}

/* The payload's word that starts at byte `at`, without padding. */
static uint64_t word_at(const struct taken *taken, uint32_t at)
{
    uint64_t word;
    if (taken->size <= at)
        return 0;
    memcpy(&word, (const char *)taken->bytes + at, sizeof word);
    return le64toh(word) << (64 - 8 * MIN_OF(taken->size - at, 8U));
}

static struct short_payload *place_of(struct blobs *blobs, const struct short_payload *payload)
{
    uint64_t mixed = payload->words[0] + (payload->words[1] >> 7) + payload->shape;
    return &blobs->remembered[hash_integer(mixed) % BLOBS_REMEMBERED];
}

void blobs_ask(struct blobs *blobs, const struct fact *fact, const struct taken *taken,
               uint64_t *id)
{
    struct short_payload payload = {0};
    if (taken->size <= sizeof payload.words) {
        payload.words[0] = word_at(taken, 0);
        payload.words[1] = word_at(taken, 8);
        payload.shape = 4 * (taken->size + 1) + (is_text(fact) ? 2 : 0) + taken->truncated;
        const struct short_payload *known = place_of(blobs, &payload);
        if (known->shape == payload.shape && known->words[0] == payload.words[0] &&
            known->words[1] == payload.words[1]) {
            *id = known->id;
            return;
        }
    }
    blobs->asked[blobs->count] = payload;
    struct capture_blob_request *request = &blobs->requests[blobs->count++];
    request->blob = blob_of_payload(fact, taken);
    request->id = id;
    if (blobs->count == BLOBS_PUT_OFF)
        blobs_settle(blobs);
}

void blobs_settle(struct blobs *blobs)
{
    if (blobs->count > 0)
        capture_define_blobs(blobs->writer, blobs->requests, blobs->count);
    for (size_t i = 0; i < blobs->count; i++) {
        struct short_payload *payload = &blobs->asked[i];
        payload->id = (uint32_t)*blobs->requests[i].id;
        if (payload->shape != 0)
            *place_of(blobs, payload) = *payload;
    }
    blobs->count = 0;
}

#include "base/interner.h"

#include <string.h>

#include "base/hash.h"

static uint32_t *slot_for(const struct interner *interner, const struct interned *key)
{
    size_t mask = interner->slot_count - 1;
    for (size_t at = key->hash & mask;; at = (at + 1) & mask) {
        uint32_t *slot = &interner->slots[at];
        if (*slot == 0)
            return slot;
        const struct interned *entry = &interner->entries.items[*slot - 1];
        if (entry->hash == key->hash && entry->size == key->size &&
            (key->size == 0 || memcmp(entry->bytes, key->bytes, key->size) == 0))
            return slot;
    }
}

static bool grow(struct interner *interner)
{
    size_t count = interner->slot_count ? interner->slot_count * 2 : 32;
    uint32_t *slots = calloc(count, sizeof *slots);
    if (!slots)
        return false;
    /* An address differs from run to run, so a crafted capture cannot choose keys that collide. */
    if (!interner->slots)
        interner->seed = (uintptr_t)slots;
    free(interner->slots);
    interner->slots = slots;
    interner->slot_count = count;
    for (uint32_t i = 0; i < interner->entries.count; i++)
        *slot_for(interner, &interner->entries.items[i]) = i + 1;
    return true;
}

static struct interned key_of(const struct interner *interner, const void *bytes, size_t size)
{
    return (struct interned){bytes, (uint32_t)size,
                             (uint32_t)hash_bytes(bytes, size, interner->seed)};
}

uint32_t interner_add(struct interner *interner, const void *bytes, size_t size)
{
    if (size >= UINT32_MAX || interner->entries.count >= UINT32_MAX / 2)
        return INTERNER_NONE;
    if (interner->entries.count * 2 >= interner->slot_count && !grow(interner))
        return INTERNER_NONE;
    struct interned key = key_of(interner, bytes, size);
    uint32_t *slot = slot_for(interner, &key);
    if (*slot == 0) {
        key.bytes = arena_copy(&interner->arena, bytes, size);
        if (!key.bytes || !VECTOR_PUSH(&interner->entries, key))
            return INTERNER_NONE;
        *slot = (uint32_t)interner->entries.count;
    }
    return *slot - 1;
}

uint32_t interner_find(const struct interner *interner, const void *bytes, size_t size)
{
    if (interner->entries.count == 0 || size >= UINT32_MAX)
        return INTERNER_NONE;
    struct interned key = key_of(interner, bytes, size);
    uint32_t slot = *slot_for(interner, &key);
    return slot ? slot - 1 : INTERNER_NONE;
}

void interner_free(struct interner *interner)
{
    VECTOR_FREE(&interner->entries);
    free(interner->slots);
    arena_free(&interner->arena);
    *interner = (struct interner){0};
}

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
    for (uint32_t i = 0; i < interner->entries.count; i++) {
        size_t at = interner->entries.items[i].hash & (count - 1);
        while (slots[at] != 0)
            at = (at + 1) & (count - 1);
        slots[at] = i + 1;
    }
    return true;
}

static struct interned key_of(const struct interner *interner, const void *bytes, size_t size)
{
    return (struct interned){bytes, (uint32_t)size,
                             (uint32_t)hash_bytes(bytes, size, interner->seed)};
}

static bool make_room(struct interner *interner, size_t more)
{
    size_t count = interner->entries.count + more;
    while (count * 2 > interner->slot_count)
        if (count > UINT32_MAX / 2 || !grow(interner))
            return false;
    return true;
}

static uint32_t add_key(struct interner *interner, struct interned key)
{
    uint32_t *slot = slot_for(interner, &key);
    if (*slot == 0) {
        key.bytes = arena_copy(&interner->arena, key.bytes, key.size);
        if (!key.bytes || !VECTOR_PUSH(&interner->entries, key))
            return INTERNER_NONE;
        *slot = (uint32_t)interner->entries.count;
    }
    return *slot - 1;
}

uint32_t interner_add(struct interner *interner, const void *bytes, size_t size)
{
    if (size >= UINT32_MAX || !make_room(interner, 1))
        return INTERNER_NONE;
    return add_key(interner, key_of(interner, bytes, size));
}

/* Finding a key reads a slot, an entry and its bytes. Each is asked for ahead, for all the keys. */
bool interner_add_all(struct interner *interner, struct interned *keys, size_t count,
                      uint32_t *numbers)
{
    if (!make_room(interner, count))
        return false;
    size_t mask = interner->slot_count - 1;
    for (size_t i = 0; i < count; i++) {
        keys[i] = key_of(interner, keys[i].bytes, keys[i].size);
        __builtin_prefetch(&interner->slots[keys[i].hash & mask]);
    }
    for (size_t i = 0; i < count; i++)
        if ((numbers[i] = interner->slots[keys[i].hash & mask]) != 0)
            __builtin_prefetch(&interner->entries.items[numbers[i] - 1]);
    for (size_t i = 0; i < count; i++)
        if (numbers[i] != 0)
            __builtin_prefetch(interner->entries.items[numbers[i] - 1].bytes);
    for (size_t i = 0; i < count; i++)
        if ((numbers[i] = add_key(interner, keys[i])) == INTERNER_NONE)
            return false;
    return true;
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

#ifndef BASE_HASH_H
#define BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

/* XXH3, 64 bits. The same on every machine, so it may be stored. */
uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed);

/* Spreads every bit of `value` over the result. For tables in memory only. */
static inline uint64_t hash_integer(uint64_t value)
{
    value = (value ^ (value >> 32)) * 0x9e3779b97f4a7c15U;
    value = (value ^ (value >> 29)) * 0xd1b54a32d192ed03U;
    return value ^ (value >> 32);
}

#endif

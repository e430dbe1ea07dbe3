#ifndef BASE_SIPHASH_H
#define BASE_SIPHASH_H

#include <stddef.h>
#include <stdint.h>

struct siphash_key {
    uint64_t low, high;
};

/* SipHash-2-4. Unlike hash_bytes(), its results tell nothing of the key, or of other inputs. */
uint64_t siphash(struct siphash_key key, const void *bytes, size_t size);

#endif

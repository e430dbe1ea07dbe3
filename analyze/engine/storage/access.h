/*
 * Reads and writes through D pointers, on behalf of an op. After a fault these give NULL or false,
 * as fault.h says. The bytes that they give last until the next allocation.
 */
#ifndef ANALYZE_ENGINE_STORAGE_ACCESS_H
#define ANALYZE_ENGINE_STORAGE_ACCESS_H

#include "analyze/engine/fault.h"

/* D's own memory, or what the event holds of the kernel's. */
const char *access_read(struct engine *engine, const struct op *op, uint64_t address,
                        uint64_t size);
char *access_write(struct engine *engine, uint64_t address, uint64_t size);
bool access_copy(struct engine *engine, const struct op *op, uint64_t to, uint64_t from,
                 uint64_t size);

/* The string at an address: up to a NUL, `most` characters or strsize. */
bool access_string(struct engine *engine, const struct op *op, uint64_t address, uint64_t most,
                   uint64_t *result);

/* As memory_allocate(), where being past the limit is a fault. */
bool access_allocate(struct engine *engine, enum region region, uint64_t size, uint64_t *result);

#endif

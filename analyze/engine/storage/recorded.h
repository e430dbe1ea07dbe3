/*
 * The memory that the current event brought along, found by its address. Memory that the recorder
 * failed to read is a fault, as it would have been live; memory that it never tried is not taken.
 */
#ifndef ANALYZE_ENGINE_STORAGE_RECORDED_H
#define ANALYZE_ENGINE_STORAGE_RECORDED_H

#include "analyze/engine/fault.h"

const char *recorded_kernel_bytes(struct engine *engine, const struct op *op, uint64_t address,
                                  uint64_t size);

/* Where the recorder cut the bytes short, zeros stand for the rest, and that is counted. */
bool recorded_copy_user(struct engine *engine, const struct op *op, uint64_t address, char *to,
                        uint64_t size);

/* At most `most` characters. `kind` is FIELD_USER_MEMORY or FIELD_KERNEL_MEMORY. */
bool recorded_string(struct engine *engine, const struct op *op, enum capture_field_kind kind,
                     uint64_t address, uint64_t most, uint64_t *result);

/* A FIELD_STRING field of the event. */
bool recorded_field_string(struct engine *engine, const struct op *op, uint32_t field,
                           uint64_t *result);

/* The op for dtrace:::sample, whose memory the engine's own probes read. */
const struct op *recorded_keep_sample(struct engine *engine, const struct op *op);

/*
 * Scripts keep a path's address at a system call's entry and read it at the return. These ops
 * carry the entry's paths over, so that a capture made without such a script answers it too.
 */
const struct op *recorded_keep_paths(struct engine *engine, const struct op *op);
const struct op *recorded_forget_paths(struct engine *engine, const struct op *op);

#endif

/* Uses of hash tables whose keys and values lie in the frame, at offsets from FP. */
#ifndef RECORD_BPF_TABLES_H
#define RECORD_BPF_TABLES_H

#include "record/bpf/emit.h"

/* R0 = the value's address, or 0. */
void emit_table_find(struct emitter *e, int map_fd, int32_t key);
/* R0 = 0, or a negative errno. */
void emit_table_put(struct emitter *e, int map_fd, int32_t key, int32_t value);
void emit_table_remove(struct emitter *e, int map_fd, int32_t key);

/* These take a multiple of 8 bytes. Copying destroys R5. */
void emit_copy_words(struct emitter *e, int to, int32_t to_offset, int from, int32_t from_offset,
                     size_t size);
void emit_clear_words(struct emitter *e, int base, int32_t offset, size_t size);

#endif

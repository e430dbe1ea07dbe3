#include "record/bpf/tables.h"

static void emit_operation(struct emitter *e, int helper, int map_fd, int32_t key)
{
    emit_map(e, R1, map_fd);
    emit_address(e, R2, FP, key);
    emit_call(e, helper);
}

void emit_table_find(struct emitter *e, int map_fd, int32_t key)
{
    emit_operation(e, BPF_FUNC_map_lookup_elem, map_fd, key);
}

void emit_table_put(struct emitter *e, int map_fd, int32_t key, int32_t value)
{
    emit_address(e, R3, FP, value);
    emit_constant(e, R4, BPF_ANY);
    emit_operation(e, BPF_FUNC_map_update_elem, map_fd, key);
    emit_extend(e, R0, sizeof(int), true);
}

void emit_table_remove(struct emitter *e, int map_fd, int32_t key)
{
    emit_operation(e, BPF_FUNC_map_delete_elem, map_fd, key);
}

void emit_copy_words(struct emitter *e, int to, int32_t to_offset, int from, int32_t from_offset,
                     size_t size)
{
    for (int32_t at = 0; at < (int32_t)size; at += 8) {
        emit_load(e, 8, R5, from, from_offset + at);
        emit_store(e, 8, to, to_offset + at, R5);
    }
}

void emit_clear_words(struct emitter *e, int base, int32_t offset, size_t size)
{
    for (int32_t at = 0; at < (int32_t)size; at += 8)
        emit_store_constant(e, 8, base, offset + at, 0);
}

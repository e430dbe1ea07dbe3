#include "record/bpf/routines.h"

#include <bpf/btf.h>
#include <errno.h>
#include <string.h>

#include "base/map.h"
#include "record/bpf/frame.h"
#include "record/kernel/privilege.h"

_Static_assert(-FRAME_SCRATCH + ROUTINE_FRAME_SIZE <= 512, "the frames are too large");

/*
 * Until routines_link() runs, the instruction that refers to the routine holds the address of the C
 * function that emits it. So the code can be copied and compared before then.
 */
void emit_loop(struct emitter *e, routine *turn, int32_t turns, int reg)
{
    uint64_t address = (uintptr_t)turn;
    emit_store(e, 8, FP, FRAME_READ, reg);
    emit_constant(e, R1, turns);
    emit(e, (struct bpf_insn){BPF_LD | BPF_DW, R2, BPF_PSEUDO_FUNC, .imm = (int32_t)address});
    emit(e, (struct bpf_insn){.imm = (int32_t)(address >> 32)});
    emit_address(e, R3, FP, FRAME_READ);
    emit_constant(e, R4, 0);
    emit_call(e, BPF_FUNC_loop);
}

void emit_routine_return(struct emitter *e, bool goes_on)
{
    emit_constant(e, R0, !goes_on);
    emit(e, (struct bpf_insn){.code = BPF_JMP | BPF_EXIT});
}

/* Returns where the routine starts. */
static uint32_t append_routine(struct emitter *e, uint64_t address, struct routine_table *table)
{
    routine *turn;
    memcpy(&turn, &address, sizeof turn);
    uint32_t start = (uint32_t)e->code.count;
    struct emitter body = {e->kernel, e->machine, e->site, .error = e->error, .is_routine = true};
    turn(&body);
    if (emitter_finish(&body))
        emit_code(e, body.code.items, body.code.count);
    e->failed |= body.failed;
    emitter_free(&body);
    if (!VECTOR_PUSH(&table->functions, (struct bpf_func_info){.insn_off = start}))
        emitter_fail_no_memory(e);
    return start;
}

/* The kernel insists on a type for each function, and checks little of it. */
static bool describe_functions(struct routine_table *table, struct error *error)
{
    struct btf *btf = table->btf = btf__new_empty();
    int result = btf ? btf__add_int(btf, "int", sizeof(int), BTF_INT_SIGNED) : -1;
    int type = result > 0 ? btf__add_func_proto(btf, result) : -1;
    int first = type > 0 ? btf__add_func(btf, "dtrec", BTF_FUNC_GLOBAL, type) : -1;
    int others = first > 0 ? btf__add_func(btf, "dtrec_turn", BTF_FUNC_STATIC, type) : -1;
    if (others < 0 || btf__load_into_kernel(btf) != 0) {
        error_begin(error, errno, "cannot describe a BPF program's functions to the kernel");
        privilege_explain(error);
        return false;
    }
    VECTOR_EACH(function, &table->functions)
        function->type_id = (uint32_t)(function->insn_off == 0 ? first : others);
    return true;
}

bool routines_link(struct emitter *e, struct routine_table *table)
{
    struct map starts = {0};
    if (!VECTOR_PUSH(&table->functions, (struct bpf_func_info){0}))
        emitter_fail_no_memory(e);
    for (size_t at = 0, end = e->code.count; at + 1 < end && !e->failed; at++) {
        const struct bpf_insn *wide = &e->code.items[at];
        if (wide->code != (BPF_LD | BPF_DW) || wide->src_reg != BPF_PSEUDO_FUNC)
            continue;
        uint64_t address = (uint32_t)wide[0].imm | (uint64_t)(uint32_t)wide[1].imm << 32;
        struct map_entry *start = map_insert(&starts, address);
        if (!start) {
            emitter_fail_no_memory(e);
            break;
        }
        if (start->number == 0)
            start->number = append_routine(e, address, table);
        e->code.items[at].imm = (int32_t)(start->number - at - 1);
        e->code.items[at + 1].imm = 0;
    }
    map_free(&starts);
    return !e->failed && (table->functions.count == 1 || describe_functions(table, e->error));
}

void routine_table_free(struct routine_table *table)
{
    btf__free(table->btf);
    VECTOR_FREE(&table->functions);
}

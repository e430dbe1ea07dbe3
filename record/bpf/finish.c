/*
 * The assembler's last pass: asides move to the end, labels become distances, and unreachable code
 * is dropped.
 */
#include "record/bpf/emit.h"

struct placed_instruction {
    struct bpf_insn instruction;
    size_t target; /* of a jump, as an index into the same array */
    size_t new_index;
    bool is_reached;
};

static bool is_jump(const struct bpf_insn *instruction)
{
    int class = BPF_CLASS(instruction->code);
    int operation = BPF_OP(instruction->code);
    return (class == BPF_JMP || class == BPF_JMP32) && operation != BPF_CALL &&
           operation != BPF_EXIT;
}

static bool falls_through(const struct bpf_insn *instruction)
{
    return instruction->code != (BPF_JMP | BPF_JA) && instruction->code != (BPF_JMP | BPF_EXIT);
}

/*
 * The index of the instruction that a label stands for. An aside may have been emitted right after
 * the label, so this skips to the next instruction at the label's own depth.
 */
static size_t find_label(struct emitter *e, struct placing label)
{
    if (label.index > e->code.count) {
        emitter_fail(e, "a BPF jump leads to a label that was never placed");
        return 0;
    }
    size_t at = label.index;
    while (at < e->code.count && e->placings.items[at].depth != label.depth)
        at++;
    return at;
}

/* Orders the code by depth. `new_index` serves meanwhile to say where each instruction went. */
static void arrange(struct emitter *e, struct placed_instruction *list)
{
    size_t count = e->code.count;
    for (size_t placed = 0, depth = 0; placed < count; depth++)
        for (size_t i = 0; i < count; i++)
            if (e->placings.items[i].depth == depth)
                list[i].new_index = placed++;
    list[count].new_index = count;
    for (size_t i = 0; i < count; i++) {
        struct placed_instruction *placed = &list[list[i].new_index];
        uint32_t label = e->placings.items[i].index;
        placed->instruction = e->code.items[i];
        if (label < e->labels.count)
            placed->target = list[find_label(e, e->labels.items[label])].new_index;
    }
}

/* Sweeps forward, and once more whenever a backward jump opens up new code. */
static void mark_reached(const struct emitter *e, struct placed_instruction *list)
{
    list[0].is_reached = true;
    for (bool again = true; again;) {
        again = false;
        for (size_t i = 0; i < e->code.count; i++) {
            if (!list[i].is_reached)
                continue;
            if (falls_through(&list[i].instruction))
                list[i + 1].is_reached = true;
            if (is_jump(&list[i].instruction) && !list[list[i].target].is_reached) {
                list[list[i].target].is_reached = true;
                again |= list[i].target < i;
            }
        }
    }
}

static void compact(struct emitter *e, struct placed_instruction *list)
{
    size_t count = 0;
    for (size_t i = 0; i <= e->code.count; i++) {
        list[i].new_index = count;
        count += i < e->code.count && list[i].is_reached;
    }
    for (size_t i = 0; i < e->code.count; i++) {
        if (!list[i].is_reached)
            continue;
        struct bpf_insn instruction = list[i].instruction;
        if (is_jump(&instruction)) {
            int64_t distance =
                (int64_t)list[list[i].target].new_index - (int64_t)list[i].new_index - 1;
            if (distance < INT16_MIN || distance > INT16_MAX)
                emitter_fail(e, "the BPF program is too large; trace fewer kinds of probe at "
                                "once, or turn the filter off with -x nofilter");
            instruction.off = (int16_t)distance;
        }
        e->code.items[list[i].new_index] = instruction;
    }
    e->code.count = e->placings.count = count;
}

bool emitter_finish(struct emitter *e)
{
    if (e->failed)
        return false;
    struct placed_instruction *list = calloc(e->code.count + 1, sizeof *list);
    if (!list) {
        emitter_fail_no_memory(e);
        return false;
    }
    arrange(e, list);
    if (!e->failed) {
        mark_reached(e, list);
        compact(e, list);
    }
    free(list);
    return !e->failed;
}

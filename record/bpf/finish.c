/*
 * The assembler's last pass: asides move to the end, labels become distances, and unreachable code
 * is dropped. A jump that is too long for its 16 bits goes by way of a trampoline.
 */
#include "record/bpf/emit.h"

#include <string.h>

enum {
    /* Less than the 16 bits allow, since the kernel lengthens the code when it inlines helpers. */
    LONGEST_JUMP = 24000,
    HOP = LONGEST_JUMP / 2,
    MAX_TRAMPOLINES = 1024,
    MAX_SIZE_WITH_TRAMPOLINES = 2 * INT16_MAX, /* more would take the verifier too long */
};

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

/* Inserts a jump to `target` at or after `at`, where no code runs into it. Returns its index. */
static size_t insert_trampoline(struct emitter *e, struct placed_instruction *list, size_t at,
                                size_t target)
{
    while (at < e->code.count && list[at - 1].is_reached &&
           falls_through(&list[at - 1].instruction))
        at++;
    memmove(list + at + 1, list + at, (++e->code.count - at) * sizeof *list);
    list[at] = (struct placed_instruction){{.code = BPF_JMP | BPF_JA}, target, .is_reached = true};
    for (size_t i = 0; i < e->code.count; i++)
        list[i].target += list[i].target >= at;
    return at;
}

/* The list and the emitter's code have room for MAX_TRAMPOLINES more. */
static void shorten_jumps(struct emitter *e, struct placed_instruction *list)
{
    size_t limit = e->code.count + MAX_TRAMPOLINES;
    for (size_t i = 0; i < e->code.count && e->code.count < limit; i++) {
        size_t target = list[i].target;
        if (!list[i].is_reached || !is_jump(&list[i].instruction) ||
            MAX_OF(i, target) - MIN_OF(i, target) <= LONGEST_JUMP)
            continue;
        size_t at = insert_trampoline(e, list, target > i ? i + HOP : i - HOP, target);
        list[i + (at <= i)].target = at;
        i = MIN_OF(i, at - 1); /* the trampoline's own jump may be too long as well */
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
    bool is_long = e->code.count > INT16_MAX && e->code.count <= MAX_SIZE_WITH_TRAMPOLINES;
    size_t room = e->code.count + (is_long ? MAX_TRAMPOLINES : 0);
    struct placed_instruction *list = calloc(room + 1, sizeof *list);
    if (!list || !VECTOR_RESERVE(&e->code, room) || !VECTOR_RESERVE(&e->placings, room)) {
        free(list);
        emitter_fail_no_memory(e);
        return false;
    }
    arrange(e, list);
    if (!e->failed) {
        mark_reached(e, list);
        if (is_long)
            shorten_jumps(e, list);
        compact(e, list);
    }
    free(list);
    return !e->failed;
}

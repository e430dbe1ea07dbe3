/*
 * A breakpoint in the middle of an instruction wrecks the program, so a function counts as decoded
 * only if its instructions end where it does and its own jumps all land on one of them.
 *
 * A jump out of a function is either a tail call or the way to a part that the compiler set aside
 * as unlikely. With symbols, such a part is named NAME.cold. Without, it gives itself away: it is
 * reached while the function's frame is still on the stack, or it jumps back into the function.
 */
#include "symbolize/probes/body.h"

#include <dwarf.h>

#include "symbolize/unwind/rules.h"

enum {
    MOST_BYTES = 4 << 20,
    MOST_PARTS = 64,
    OPENING_BYTES = 64,
    GO_CHECK_LENGTH = 8,
};

static bool read_code(struct body *body, uint64_t address, size_t size)
{
    const struct elf_file *file = binary_file(body->binary);
    uint64_t offset;
    if (size > MOST_BYTES || !elf_file_offset_of(file, address, &offset))
        return false;
    char *room = buffer_reserve(&body->code, size);
    body->is_out_of_memory |= !room;
    return room && elf_file_read(file, offset, room, size);
}

static bool decode(struct body *body, uint64_t address, size_t size)
{
    if (size == 0 || !read_code(body, address, size))
        return false;
    struct instruction instruction;
    for (size_t at = 0; at < size; at += instruction.size) {
        if (!decoder_read(body->decoder, (const uint8_t *)body->code.data + at, size - at,
                          address + at, &instruction))
            return false;
        if (!VECTOR_PUSH(&body->instructions, instruction)) {
            body->is_out_of_memory = true;
            return false;
        }
    }
    return true;
}

static void add_part(struct body *body, struct extent extent, uint64_t function, bool wants_all)
{
    struct body_part part = {extent, function, .first = body->instructions.count};
    bool is_bounded = extent.size > 0 && extent.size <= MOST_BYTES;
    size_t opening = is_bounded ? MIN_OF(extent.size, OPENING_BYTES) : OPENING_BYTES / 4;
    bool is_whole = wants_all && is_bounded;
    body->is_whole &= decode(body, extent.start, is_whole ? extent.size : opening) && is_whole;
    part.end = body->instructions.count;
    body->is_out_of_memory |= !VECTOR_PUSH(&body->parts, part);
}

static const struct body_part *part_at(const struct body *body, uint64_t address)
{
    VECTOR_EACH(part, &body->parts)
        if (extent_holds(part->extent, address) || part->extent.start == address)
            return part;
    return NULL;
}

static bool is_direct_jump(const struct instruction *instruction)
{
    return instruction->kind == INSTRUCTION_JUMP || instruction->kind == INSTRUCTION_BRANCH;
}

/* The resolver takes the address of each function that it may return. */
static void add_choices(struct body *body, struct extent resolver, bool wants_all)
{
    decode(body, resolver.start, resolver.size);
    for (size_t i = 0, count = body->instructions.count; i < count; i++) {
        const struct instruction *instruction = &body->instructions.items[i];
        struct extent extent;
        if (instruction->kind == INSTRUCTION_ADDRESS && body->parts.count < MOST_PARTS &&
            !part_at(body, instruction->target) &&
            extent_find(binary_file(body->binary), instruction->target, &extent) &&
            extent.start == instruction->target)
            add_part(body, extent, extent.start, wants_all);
    }
}

/* Whether the unwind table says that more than the return address is on the stack. */
static bool has_frame(const struct body *body, uint64_t address)
{
    const struct processor *processor =
        processor_for_elf(elf_file_machine(binary_file(body->binary)));
    const struct frame_rule *rule = binary_rule_at(body->binary, address);
    if (!rule || !processor)
        return false;
    const struct operation *first = rule->cfa.operations;
    return rule->cfa.count != 1 || first->code != DW_OP_bregx ||
           first->first != processor->stack_pointer || first->second != processor->word_size;
}

static bool jumps_back(struct body *body, struct extent extent)
{
    size_t first = body->instructions.count;
    bool found = false;
    decode(body, extent.start, extent.size);
    for (size_t i = first; i < body->instructions.count && !found; i++) {
        const struct instruction *jump = &body->instructions.items[i];
        const struct body_part *part = is_direct_jump(jump) ? part_at(body, jump->target) : NULL;
        found = part && part->extent.start != jump->target;
    }
    body->instructions.count = first;
    return found;
}

static bool is_set_aside(struct body *body, struct instruction jump, struct extent *extent)
{
    const struct symbol *symbol = binary_function_at(body->binary, jump.target);
    if (symbol && memmem(symbol->name, symbol->name_length, ".cold", strlen(".cold"))) {
        *extent = (struct extent){symbol->start, symbol->size};
        return true;
    }
    if ((symbol && (symbol->start == jump.target || symbol->is_stub)) ||
        !extent_find(binary_file(body->binary), jump.target, extent))
        return false;
    return has_frame(body, jump.address) || jumps_back(body, *extent);
}

/* Jumping over a lock prefix is an old way to spare a program with one thread its cost. */
static bool lands_well(const struct body *body, const struct body_part *part, uint64_t target)
{
    size_t low = part->first, high = part->end;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(body->instructions.items[middle].address <= target ? &low : &high) = middle;
    }
    const struct instruction *found = &body->instructions.items[low];
    return found->address == target || (found->is_locked && found->address + 1 == target);
}

static bool follow_jump(struct body *body, struct instruction jump, uint64_t function)
{
    const struct body_part *home = part_at(body, jump.target);
    struct extent extent;
    if (home) {
        body->is_whole &= lands_well(body, home, jump.target);
        return false;
    }
    if (!is_set_aside(body, jump, &extent))
        return !has_frame(body, jump.address);
    if (body->parts.count < MOST_PARTS)
        add_part(body, extent, function, true);
    else
        body->is_whole = false;
    return false;
}

/* A jump marked notrack, which takes no probe, is that of a switch statement. */
static bool is_exit(struct body *body, struct instruction instruction, uint64_t function)
{
    if (is_direct_jump(&instruction))
        return follow_jump(body, instruction, function);
    if (instruction.kind == INSTRUCTION_INDIRECT)
        return instruction.takes_probe && !has_frame(body, instruction.address);
    return instruction.kind == INSTRUCTION_RETURN;
}

static void find_exits(struct body *body)
{
    for (size_t at = 0; at < body->parts.count && body->is_whole; at++) {
        struct body_part part = body->parts.items[at];
        for (size_t i = part.first; i < part.end && body->is_whole; i++) {
            struct instruction instruction = body->instructions.items[i];
            if (is_exit(body, instruction, part.function))
                body->is_out_of_memory |=
                    !VECTOR_PUSH(&body->exits, (struct body_exit){instruction, part});
        }
    }
}

bool body_read(struct body *body, struct extent extent, bool is_indirect, bool wants_all)
{
    struct extent found;
    body->parts.count = body->instructions.count = body->exits.count = 0;
    body->is_whole = true;
    if (extent.size == 0 && extent_find(binary_file(body->binary), extent.start, &found) &&
        found.start == extent.start)
        extent = found;
    if (is_indirect)
        add_choices(body, extent, wants_all);
    else
        add_part(body, extent, extent.start, wants_all || body->is_go);
    body->entry_count = body->parts.count;
    body->is_whole &= body->entry_count > 0;
    if (wants_all)
        find_exits(body);
    return !body->is_out_of_memory;
}

/*
 * A Go function first checks its stack. If that is short, it branches to its end, where it has the
 * stack grown and starts again. Only past the check does each call come by once.
 */
static size_t skip_stack_check(const struct body *body, const struct body_part *part)
{
    const struct instruction *all = body->instructions.items;
    size_t again = part->end - 1, tail;
    while (again > part->first &&
           !(all[again].kind == INSTRUCTION_JUMP && all[again].target == part->extent.start))
        again--;
    for (tail = again; tail > part->first; tail--)
        if (all[tail - 1].kind == INSTRUCTION_RETURN || all[tail - 1].kind == INSTRUCTION_JUMP)
            break;
    size_t past = part->first;
    for (size_t i = part->first; i < MIN_OF(again, part->first + GO_CHECK_LENGTH); i++) {
        if (all[i].kind != INSTRUCTION_BRANCH)
            continue;
        if (all[i].target < all[tail].address || all[i].target > all[again].address ||
            (past > part->first && all[i].target != all[past - 1].target))
            break;
        past = i + 1;
    }
    return past;
}

const struct instruction *body_entry(const struct body *body, const struct body_part *part)
{
    if (part->first == part->end)
        return NULL;
    size_t at = body->is_go ? skip_stack_check(body, part) : part->first;
    while (at + 1 < part->end && body->instructions.items[at].kind == INSTRUCTION_VECTOR_LOAD)
        at++;
    return body->instructions.items[at].takes_probe ? &body->instructions.items[at] : NULL;
}

void body_free(struct body *body)
{
    VECTOR_FREE(&body->parts);
    VECTOR_FREE(&body->instructions);
    VECTOR_FREE(&body->exits);
    buffer_free(&body->code);
}

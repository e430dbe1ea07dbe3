/*
 * Each step leaves one frame, by the best means that its code offers:
 *
 *  1. the rule in the file's .eh_frame, .gopclntab or .debug_frame, which is exact at every
 * instruction;
 *  2. what the runtime that generated the code knows of its frames;
 *  3. for a function that was stopped before it made a frame (a stub, a prologue, hand-written
 *     code), the return address on top of the stack, if the code before that address calls it;
 *  4. the chain of frame pointers, which is what JIT compilers keep.
 *
 * The last two are guesses, so their result must point into executable memory. A stack counts as
 * whole only on evidence that its outermost frame was reached.
 */
#include "symbolize/unwind/unwind.h"

#include "symbolize/unwind/rules.h"

enum {
    FRAMELESS_REACH = 512, /* how far into a function its code is believed to have no frame */
    ENTRY_FRAME_SIZE = 64, /* what the code that starts a thread may put on its stack */
};

enum unwind_result {
    STEP_TAKEN,
    STEP_OUTERMOST,
    STEP_FAILED,
};

struct walk {
    const struct unwind_sample *sample;
    const struct code_map *code;
    struct frame_state frame;
    bool is_interrupted; /* the program counter is exact, not a return address */
    bool came_by_frame_pointer;
    struct go_stacks go; /* where to go on in each stack */
};

static uint64_t program_counter(const struct frame_state *frame)
{
    return frame->registers[frame->processor->program_counter];
}

static uint64_t stack_pointer(const struct frame_state *frame)
{
    return frame->registers[frame->processor->stack_pointer];
}

static void set_register(struct frame_state *frame, uint32_t number, uint64_t value)
{
    frame->registers[number] = frame->processor->word_size == 4 ? (uint32_t)value : value;
    frame->known |= UINT64_C(1) << number;
}

static uint64_t unsigned_address(const struct frame_state *frame, uint64_t return_address)
{
    return return_address & ~frame->processor->signature_bits;
}

static bool locate(const struct walk *walk, uint64_t address, struct code_place *place)
{
    return walk->code->locate(walk->code->context, address, place);
}

static const struct frame_rule *rule_at(const struct walk *walk, uint64_t address)
{
    struct code_place place;
    uint64_t linked;
    if (!locate(walk, address, &place) || !place.binary)
        return NULL;
    const struct elf_file *file = binary_file(place.binary);
    if (elf_file_machine(file) != walk->frame.processor->elf_machine ||
        !elf_file_address_of(file, place.offset, &linked))
        return NULL;
    return binary_rule_at(place.binary, linked);
}

static enum call_kind call_before(const struct walk *walk, uint64_t address, int64_t *distance)
{
    struct code_place place;
    uint8_t code[PROCESSOR_CALL_SIZE];
    if (!locate(walk, address - 1, &place) || !place.binary ||
        !elf_file_read(binary_file(place.binary), place.offset + 1 - sizeof code, code,
                       sizeof code))
        return CALL_NONE;
    return walk->frame.processor->call_ending(code, distance);
}

/* A function may end in a system call that does not come back, as the signal trampoline does. */
static const struct frame_rule *rule_of_interrupted(const struct walk *walk, uint64_t at)
{
    const struct frame_rule *rule = rule_at(walk, at);
    int64_t distance;
    if (!rule && call_before(walk, at, &distance) == CALL_SYSTEM)
        rule = rule_at(walk, at - 1);
    return rule;
}

/* A handler returns to the first byte of a trampoline, whose rule may not start any earlier. */
static const struct frame_rule *rule_of_caller(const struct walk *walk, uint64_t at)
{
    const struct frame_rule *rule = rule_at(walk, at - 1);
    if (rule)
        return rule;
    rule = rule_at(walk, at);
    return rule && rule->is_signal ? rule : NULL;
}

static bool recover(const struct frame_state *frame, const struct frame_rule *rule, uint32_t number,
                    uint64_t cfa, uint64_t *value)
{
    const struct register_rule *how = &rule->registers[number];
    switch (how->source) {
    case REGISTER_NEAR_CFA:
        if (frame_read_word(frame, cfa + (uint64_t)how->offset, value))
            return true;
        /* A rule still names the slot after it is popped, and perf's copy starts above that. */
        if (stack_pointer(frame) - (cfa + (uint64_t)how->offset) - 1 >= PROCESSOR_RED_ZONE ||
            number == rule->return_register)
            return false;
        __attribute__((fallthrough));
    case REGISTER_UNCHANGED:
        *value = frame->registers[number];
        return frame->known >> number & 1;
    case REGISTER_COMPUTED:
        return expression_evaluate(&how->value, frame, cfa, value);
    default:
        return false;
    }
}

static enum unwind_result step_by_rule(struct walk *walk, const struct frame_rule *rule)
{
    const struct frame_state *frame = &walk->frame;
    const struct processor *processor = frame->processor;
    if (rule->registers[rule->return_register].source == REGISTER_UNDEFINED)
        return STEP_OUTERMOST;
    uint64_t cfa, value;
    if (!expression_evaluate(&rule->cfa, frame, 0, &cfa))
        return STEP_FAILED;
    cfa += rule->cfa_offset;
    struct frame_state caller = {processor, frame->stack, frame->other_stack, .known = 0};
    set_register(&caller, processor->stack_pointer, cfa);
    for (uint32_t i = 0; i < processor->register_count; i++)
        if (recover(frame, rule, i, cfa, &value))
            set_register(&caller, i, value);
    if (!(caller.known >> rule->return_register & 1))
        return STEP_FAILED;
    set_register(&caller, processor->program_counter,
                 unsigned_address(frame, caller.registers[rule->return_register]));
    if (program_counter(&caller) == program_counter(frame) &&
        stack_pointer(&caller) == stack_pointer(frame))
        return STEP_FAILED;
    walk->frame = caller;
    walk->is_interrupted = rule->is_signal;
    walk->came_by_frame_pointer = false;
    return program_counter(&caller) == 0 ? STEP_FAILED : STEP_TAKEN;
}

static bool is_stub(const struct walk *walk, uint64_t address)
{
    struct code_place place;
    uint64_t linked;
    if (!locate(walk, address, &place) || !place.binary ||
        !elf_file_address_of(binary_file(place.binary), place.offset, &linked))
        return false;
    const struct symbol *symbol = binary_function_at(place.binary, linked);
    return symbol && symbol->is_stub;
}

static bool could_have_called_us(const struct walk *walk, uint64_t return_address)
{
    int64_t distance;
    enum call_kind kind = call_before(walk, return_address, &distance);
    if (kind != CALL_DIRECT)
        return kind == CALL_INDIRECT;
    uint64_t target = return_address + (uint64_t)distance;
    return program_counter(&walk->frame) - target < FRAMELESS_REACH || is_stub(walk, target);
}

static void enter_caller(struct walk *walk, uint64_t return_address, uint64_t found_at)
{
    const struct processor *processor = walk->frame.processor;
    set_register(&walk->frame, processor->program_counter, return_address);
    set_register(&walk->frame, processor->stack_pointer, found_at + processor->word_size);
    walk->is_interrupted = false;
}

/* The register may be left from a call that has returned, so only a direct call is evidence. */
static bool step_by_link_register(struct walk *walk)
{
    struct frame_state *frame = &walk->frame;
    uint64_t address = unsigned_address(frame, frame->registers[frame->processor->link_register]);
    int64_t distance;
    if (call_before(walk, address, &distance) != CALL_DIRECT ||
        !could_have_called_us(walk, address))
        return false;
    set_register(frame, frame->processor->program_counter, address);
    walk->is_interrupted = false;
    return true;
}

static bool step_frameless(struct walk *walk)
{
    const struct frame_state *frame = &walk->frame;
    if (frame->processor->link_register)
        return step_by_link_register(walk);
    uint64_t at = stack_pointer(frame), word;
    if (!frame_read_word(frame, at, &word))
        return false;
    /* The frame pointer was pushed, and is not yet replaced. */
    if (word == frame->registers[frame->processor->frame_pointer]) {
        at += frame->processor->word_size;
        if (!frame_read_word(frame, at, &word))
            return false;
    }
    if (!could_have_called_us(walk, word))
        return false;
    enter_caller(walk, word, at);
    return true;
}

static enum unwind_result step_by_frame_pointer(struct walk *walk)
{
    struct frame_state *frame = &walk->frame;
    const struct processor *processor = frame->processor;
    uint64_t record = frame->registers[processor->frame_pointer], next, return_address;
    if (!(frame->known >> processor->frame_pointer & 1))
        return STEP_FAILED;
    if (record == 0 && walk->came_by_frame_pointer)
        return STEP_OUTERMOST;
    struct code_place place;
    if (record < stack_pointer(frame) || !frame_read_word(frame, record, &next) ||
        !frame_read_word(frame, record + processor->word_size, &return_address))
        return STEP_FAILED;
    return_address = unsigned_address(frame, return_address);
    if (!locate(walk, return_address - 1, &place))
        return STEP_FAILED;
    frame->known = 0;
    set_register(frame, processor->frame_pointer, next);
    enter_caller(walk, return_address, record + processor->word_size);
    walk->came_by_frame_pointer = true;
    return STEP_TAKEN;
}

static void move_to(struct walk *walk, uint64_t program, uint64_t stack)
{
    walk->frame.known = 0;
    set_register(&walk->frame, walk->frame.processor->program_counter, program);
    set_register(&walk->frame, walk->frame.processor->stack_pointer, stack);
    walk->is_interrupted = walk->came_by_frame_pointer = false;
}

static enum unwind_result resume_goroutine(struct walk *walk)
{
    if (walk->go.stack_pointer < walk->go.low || walk->go.stack_pointer >= walk->go.high)
        return STEP_FAILED;
    move_to(walk, walk->go.program_counter, walk->go.stack_pointer);
    walk->go.stack_pointer = 0;
    const struct frame_rule *rule = rule_at(walk, walk->go.program_counter);
    if (!rule)
        return STEP_FAILED;
    return rule->stack_switch == SWITCH_PLACEHOLDER ? step_by_rule(walk, rule) : STEP_TAKEN;
}

/*
 * The function has a frame of one size on each stack. The goroutine's leads to where that was left
 * for C. The system stack's leads to the C code, and starts with where that stack was left before.
 */
static enum unwind_result resume_system_stack(struct walk *walk, const struct frame_rule *rule)
{
    uint64_t at = program_counter(&walk->frame), system = walk->go.system_stack_pointer;
    if (step_by_rule(walk, rule) != STEP_TAKEN)
        return STEP_FAILED;
    walk->go.program_counter = program_counter(&walk->frame);
    walk->go.stack_pointer = stack_pointer(&walk->frame);
    move_to(walk, at, system);
    if (!frame_read_word(&walk->frame, system, &walk->go.system_stack_pointer))
        return STEP_FAILED;
    return step_by_rule(walk, rule);
}

/* If the frame pointer points further up this stack, the call came from there. */
static bool has_stayed(const struct walk *walk)
{
    const struct frame_state *frame = &walk->frame;
    uint64_t record = frame->registers[frame->processor->frame_pointer];
    const struct stack_copy *stack =
        stack_copy_holds(frame->stack, stack_pointer(frame)) ? frame->stack : frame->other_stack;
    return (frame->known >> frame->processor->frame_pointer & 1) &&
           record >= stack_pointer(frame) && stack_copy_holds(stack, record);
}

static enum unwind_result step_between_stacks(struct walk *walk, const struct frame_rule *rule)
{
    uint64_t stack = stack_pointer(&walk->frame);
    if (stack >= walk->go.low && stack < walk->go.high)
        return rule->stack_switch == SWITCH_TO_GOROUTINE ? resume_system_stack(walk, rule)
                                                         : step_by_rule(walk, rule);
    switch (rule->stack_switch) {
    case SWITCH_TO_SYSTEM:
        if (!has_stayed(walk))
            return resume_goroutine(walk);
        return walk->is_interrupted ? step_by_rule(walk, rule) : step_by_frame_pointer(walk);
    case SWITCH_TO_GROW:
        return walk->go.high == 0 ? STEP_OUTERMOST : resume_goroutine(walk);
    case SWITCH_TO_SCHEDULER:
        return STEP_OUTERMOST;
    case SWITCH_OTHER:
        if (step_by_rule(walk, rule) == STEP_TAKEN &&
            rule_at(walk, program_counter(&walk->frame) - 1))
            return STEP_TAKEN;
        return STEP_FAILED;
    default:
        return step_by_rule(walk, rule);
    }
}

/* The dynamic loader's entry point, for one, has no rule to say that it is the outermost. */
static bool is_at_stack_top(const struct walk *walk)
{
    struct code_place place;
    uint64_t top = walk->sample->stack_top;
    return top != 0 && top - stack_pointer(&walk->frame) <= ENTRY_FRAME_SIZE &&
           locate(walk, program_counter(&walk->frame), &place);
}

static enum generated_step step_by_runtime(struct walk *walk, uint32_t depth)
{
    const struct code_map *code = walk->code;
    struct code_place place;
    if (!code->step)
        return GENERATED_DECLINED;
    enum generated_step result =
        code->step(code->context, &walk->frame, walk->is_interrupted, depth);
    if (result != GENERATED_STEPPED)
        return result;
    walk->is_interrupted = walk->came_by_frame_pointer = false;
    return locate(walk, program_counter(&walk->frame) - 1, &place) ? result : GENERATED_FAILED;
}

static enum unwind_result step(struct walk *walk, uint32_t depth)
{
    uint64_t at = program_counter(&walk->frame);
    const struct frame_rule *rule =
        walk->is_interrupted ? rule_of_interrupted(walk, at) : rule_of_caller(walk, at);
    if (rule && rule->stack_switch != SWITCH_NONE)
        return step_between_stacks(walk, rule);
    /* On arm64 a frame record may lie anywhere in its frame, so it tells no stack pointer. */
    if (rule && !(walk->came_by_frame_pointer && walk->frame.processor->link_register))
        return step_by_rule(walk, rule);
    enum generated_step generated = step_by_runtime(walk, depth);
    if (generated != GENERATED_DECLINED)
        return generated == GENERATED_STEPPED ? STEP_TAKEN : STEP_FAILED;
    if (walk->is_interrupted && step_frameless(walk))
        return STEP_TAKEN;
    enum unwind_result result = step_by_frame_pointer(walk);
    return result == STEP_FAILED && is_at_stack_top(walk) ? STEP_OUTERMOST : result;
}

enum capture_stack_end unwind(const struct unwind_sample *sample, const struct code_map *code,
                              struct unwound_frame *frames, uint32_t limit, uint32_t *depth)
{
    const struct processor *processor =
        sample->processor ? sample->processor : processor_for_registers(sample->saved_registers);
    struct walk walk = {.sample = sample,
                        .code = code,
                        .frame = {.processor = processor,
                                  .stack = &sample->stack,
                                  .other_stack = &sample->go.other_stack},
                        .go = sample->go,
                        .is_interrupted = true};
    for (uint32_t i = 0; i < processor->register_count; i++)
        set_register(&walk.frame, i, sample->saved_registers[processor->saved_word[i]]);

    enum unwind_result result = STEP_TAKEN;
    for (*depth = 0; result == STEP_TAKEN; ++*depth) {
        if (*depth == limit)
            return STACK_TOO_DEEP;
        uint64_t address = program_counter(&walk.frame);
        frames[*depth].stack_pointer = stack_pointer(&walk.frame);
        bool was_interrupted = walk.is_interrupted;
        result = step(&walk, *depth);
        bool is_trampoline = result == STEP_TAKEN && walk.is_interrupted;
        frames[*depth].address = address + (*depth > 0 && (was_interrupted || is_trampoline));
    }
    return result == STEP_OUTERMOST ? STACK_WHOLE : STACK_BROKEN;
}

/*
 * HotSpot's frames on x86-64. A compiled method's has a fixed size, and rbp is free for other uses.
 * The interpreter's hangs from rbp. A stub has either kind, or none. So each step proposes a
 * caller, and takes it only if its return address is a place that a call can return to.
 */
#include "format/model.h"
#include "record/stacks/runtimes/hotspot/jvm.h"

enum {
    RAX = 0,
    RBX = 3,
    RBP = 6,
    RSP = 7,
    R13 = 13,
    RIP = 16,
    WORD = 8,
    MAX_PUSHED = 4 * WORD,
    MAX_ARGUMENTS_SIZE = 256 * WORD,

    /* Below the rbp of an interpreted frame. */
    CALLERS_STACK_POINTER = 1 * WORD,
    METHOD = 3 * WORD,
    BYTECODE_POINTER = 8 * WORD,
};

struct caller {
    uint64_t rip, rsp, rbp;
};

struct stepping {
    struct jvm *jvm;
    struct frame_state *frame;
    bool is_from_java; /* the frame is a method's, so a compiled caller has a scope for the call */
};

static uint64_t word_at(const struct stepping *s, uint64_t address)
{
    uint64_t word;
    return frame_read_word(s->frame, address, &word) ? word : 0;
}

static uint64_t value_of(const struct stepping *s, int number)
{
    return s->frame->known >> number & 1 ? s->frame->registers[number] : 0;
}

static bool enter(struct stepping *s, struct caller caller)
{
    if (caller.rip == 0 || caller.rsp < value_of(s, RSP))
        return false;
    s->frame->registers[RIP] = caller.rip;
    s->frame->registers[RSP] = caller.rsp;
    s->frame->registers[RBP] = caller.rbp;
    s->frame->known = 1U << RIP | 1U << RSP | 1U << RBP;
    return true;
}

/* The interpreter pushes its return addresses itself, so no call comes before them. */
static bool try_caller(struct stepping *s, struct caller caller)
{
    const struct java_site *site = caller.rip ? jvm_site(s->jvm, caller.rip, true) : NULL;
    if (site && site->is_deoptimized) {
        caller.rip = word_at(s, caller.rsp + site->original_pc);
        site = jvm_site(s->jvm, caller.rip, true);
    }
    if (!site || (site->kind != SITE_INTERPRETER && !site->follows_call) ||
        (site->kind == SITE_COMPILED && s->is_from_java && !site->has_own_scope))
        return false;
    return enter(s, caller);
}

static struct caller by_size(const struct stepping *s, uint64_t size, bool has_saved_rbp)
{
    uint64_t rsp = value_of(s, RSP) + size;
    return (struct caller){word_at(s, rsp - WORD), rsp,
                           has_saved_rbp ? word_at(s, rsp - WORD - WORD) : value_of(s, RBP)};
}

static struct caller by_rbp(const struct stepping *s)
{
    uint64_t rbp = value_of(s, RBP);
    return (struct caller){word_at(s, rbp + WORD), rbp + WORD + WORD, word_at(s, rbp)};
}

/* For code that has pushed nothing yet, or only rbp. */
static struct caller by_top(const struct stepping *s)
{
    bool has_pushed = word_at(s, value_of(s, RSP)) == value_of(s, RBP);
    return by_size(s, has_pushed ? 2 * WORD : WORD, false);
}

/* For code that has pushed up to a few words, and has left rbp alone. */
static bool try_near_top(struct stepping *s, uint64_t arguments_size)
{
    for (uint64_t size = WORD; size <= MAX_PUSHED + WORD; size += WORD) {
        struct caller caller = by_size(s, size, false);
        caller.rsp += arguments_size;
        if (try_caller(s, caller))
            return true;
    }
    return false;
}

/* Some intrinsics push a word or two below the frame. */
static bool step_compiled(struct stepping *s, const struct java_site *site, bool is_interrupted)
{
    uint64_t pushed = is_interrupted ? 2 * WORD : 0;
    for (uint64_t size = site->frame_size; size <= site->frame_size + pushed; size += WORD)
        if (size > 0 && try_caller(s, by_size(s, size, site->has_saved_rbp)))
            return true;
    return is_interrupted && try_caller(s, by_top(s));
}

/*
 * Until a method's frame is made, r13 has the caller's stack pointer. The return address is in rax
 * while room is made for the local variables.
 */
static bool step_entering(struct stepping *s)
{
    uint64_t rsp = value_of(s, R13), rbp = value_of(s, RBP);
    struct caller caller = rbp >= value_of(s, RSP) && rbp < rsp ? by_rbp(s) : by_top(s);
    caller.rsp = rsp;
    return try_caller(s, caller) || try_caller(s, (struct caller){value_of(s, RAX), rsp, rbp});
}

/* Whether rbp is the stub's own shows in that the supposed caller has called this very stub. */
static bool try_called_by_rbp(struct stepping *s, const struct java_site *stub)
{
    struct caller caller = by_rbp(s);
    const struct java_site *site = caller.rip ? jvm_site(s->jvm, caller.rip, true) : NULL;
    return site && site->callee - stub->start < stub->end - stub->start && try_caller(s, caller);
}

/* These all hang from rbp. One of them is how C calls Java, and one pushes a mark first. */
static bool step_stub_routine(struct stepping *s)
{
    struct caller caller = by_rbp(s);
    if (caller.rip == UINT64_MAX)
        caller = (struct caller){word_at(s, caller.rsp), caller.rsp + WORD, caller.rbp};
    return try_caller(s, caller) || (!jvm_site(s->jvm, caller.rip, true) && enter(s, caller));
}

/*
 * An adapter moves arguments between the interpreter's places and the compilers'. On the way it
 * puts the caller's stack pointer in r13 and moves its own, so a compiled caller must itself have a
 * caller.
 */
static bool step_adapter(struct stepping *s)
{
    struct caller caller = by_top(s);
    const struct java_site *site = caller.rip ? jvm_site(s->jvm, caller.rip, true) : NULL;
    struct frame_state frame = *s->frame;
    struct stepping trial = {s->jvm, &frame, true};
    if (site && enter(&trial, caller) &&
        (site->kind != SITE_COMPILED || step_compiled(&trial, site, false)))
        return try_caller(s, caller);
    return value_of(s, R13) - value_of(s, RSP) < MAX_ARGUMENTS_SIZE && step_entering(s);
}

static bool is_stub(const struct java_site *site, const char *prefix)
{
    return strncmp(site->text, prefix, strlen(prefix)) == 0;
}

static bool step_stub(struct stepping *s, const struct java_site *site, bool is_interrupted)
{
    if (is_stub(site, "flush_icache_stub"))
        return enter(s, by_size(s, WORD, false));
    if (is_stub(site, "slow_subtype_check"))
        return try_near_top(s, 2 * WORD);
    if (is_stub(site, "unwind_exception"))
        return try_near_top(s, 0);
    if (is_interrupted && is_stub(site, "I2C/C2I"))
        return step_adapter(s);
    if (is_interrupted && try_caller(s, by_top(s)))
        return true;
    if (is_stub(site, "StubRoutines"))
        return step_stub_routine(s);
    return try_called_by_rbp(s, site) ||
           (site->frame_size > 0 && try_caller(s, by_size(s, site->frame_size, true)));
}

/* Another method at the same address would not have its bytecodes where the frame points. */
static void name_interpreted(struct stepping *s, bool is_interrupted, struct java_step *step)
{
    uint64_t rbp = value_of(s, RBP), at = word_at(s, rbp - BYTECODE_POINTER);
    if (is_interrupted && rbp - BYTECODE_POINTER < value_of(s, RSP))
        return; /* the frame is still being made */
    step->is_interpreted = true;
    const struct java_method *method = jvm_method(s->jvm, word_at(s, rbp - METHOD));
    if (!method)
        return;
    if (is_interrupted && value_of(s, R13) - method->code < method->code_size)
        at = value_of(s, R13);
    if (at - method->code < method->code_size ||
        (method->code_size == 0 && (at == 0 || at == method->code))) {
        step->method = method;
        step->line = jvm_line(s->jvm, method, at - method->code);
    }
}

static bool step_interpreted(struct stepping *s, bool is_interrupted, struct java_step *step)
{
    if (is_interrupted && stack_copy_holds(s->frame->stack, value_of(s, R13)) && step_entering(s))
        return true;
    /* A method that returns pops its return address into r13, and has the stack pointer in rbx. */
    if (is_interrupted && stack_copy_holds(s->frame->stack, value_of(s, RBX)) &&
        try_caller(s, (struct caller){value_of(s, R13), value_of(s, RBX), value_of(s, RBP)}))
        return true;
    name_interpreted(s, is_interrupted, step);
    struct caller caller = by_rbp(s);
    caller.rsp = word_at(s, value_of(s, RBP) - CALLERS_STACK_POINTER);
    return caller.rsp > value_of(s, RBP) && try_caller(s, caller);
}

bool jvm_step(struct jvm *jvm, const struct java_site *site, struct frame_state *frame,
              bool is_interrupted, struct java_step *step)
{
    struct stepping s = {jvm, frame, site->kind != SITE_STUB};
    *step = (struct java_step){0};
    if (site->kind == SITE_INTERPRETER)
        return step_interpreted(&s, is_interrupted, step);
    return site->kind == SITE_STUB ? step_stub(&s, site, is_interrupted)
                                   : step_compiled(&s, site, is_interrupted);
}

void jvm_read_ahead(struct jvm *jvm, struct frame_state frame, bool is_interrupted)
{
    for (uint32_t i = 0; i < CAPTURE_MAX_FRAMES; i++, is_interrupted = false) {
        const struct java_site *site = jvm_site(jvm, frame.registers[RIP], !is_interrupted);
        struct java_step step;
        if (!site || !jvm_step(jvm, site, &frame, is_interrupted, &step))
            return;
    }
}

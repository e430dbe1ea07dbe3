/* The steps that consult the segment or make names. Neighbouring events often ask the same. */
#include "analyze/columnar/run/worker.h"

#include "analyze/engine/share.h"
#include "analyze/engine/storage/threads.h"
#include "base/hash.h"
#include "format/lacks.h"

enum {
    MEMO_COUNT = 4096,
    ID_MEMO_COUNT = 256,
    LEAST_FOR_MEMOS = 16, /* events */
};

/* The answer to a lookup that is dear and has no cache in `names`. */
struct lookup_memo {
    uint64_t era, step, operands[STEP_OPERANDS], word;
};

bool lookups_enter(struct lookups *lookups, const struct capture_segment *segment)
{
    uint64_t generation = names_generation(lookups->names);

    if (!lookups->memos && !(lookups->memos = calloc(MEMO_COUNT, sizeof(*lookups->memos))))
        return false;
    if (lookups->serial != segment->serial || lookups->generation != generation)
        lookups->era++;
    lookups->segment = segment;
    lookups->serial = segment->serial;
    lookups->generation = generation;
    return true;
}

static uint64_t made(struct lookups *lookups, uint64_t word)
{
    lookups->is_out_of_memory |= word == NAMES_FAILED;
    return word;
}

uint64_t lookups_text(struct lookups *lookups, const char *text)
{
    return made(lookups, names_add_text(lookups->names, text, strnlen(text, lookups->string_size)));
}

static uint64_t thread_number(struct lookups *lookups, const struct step *step, const uint64_t *in)
{
    return engine_thread_number(&lookups->segment->threads[in[0]], step->immediate);
}

static uint64_t text_of_thread(struct lookups *lookups, const struct step *step, const uint64_t *in)
{
    const struct capture_thread *thread = &lookups->segment->threads[in[0]];
    struct span text = engine_thread_text(thread, step->immediate);

    if (!text.bytes ||
        thread_text_doubt(thread, thread_facts[step->immediate], lookups->string_size))
        return 0;
    return made(lookups, names_add_text(lookups->names, text.bytes,
                                        MIN_OF(text.size, lookups->string_size)));
}

static uint64_t blob(struct lookups *lookups, const struct step *step, const uint64_t *in)
{
    if (in[0] < FACT_FIRST_ID)
        return 0;
    return made(lookups, names_add_blob(lookups->names, lookups->segment, in[0], step->immediate));
}

static uint64_t blob_lacks(struct lookups *lookups, const struct step *step, const uint64_t *in)
{
    const struct capture_blob *blobs = lookups->segment->blobs;

    return in[0] < FACT_FIRST_ID || capture_blob_is_short(&blobs[in[0]], step->immediate);
}

static uint64_t stack(struct lookups *lookups, const struct step *step, const uint64_t *in)
{
    if (in[0] < FACT_FIRST_ID)
        return 0;
    return made(lookups, names_add_stack(lookups->names, lookups->segment, in[0],
                                         (uint32_t)step->immediate));
}

/* A broken stack says so where it is printed. Its depth, which asks for every frame, cannot. */
static uint64_t stack_lacks(struct lookups *lookups, const struct step *step, const uint64_t *in)
{
    if (in[0] < FACT_FIRST_ID)
        return true;
    const struct capture_stack *stack = &lookups->segment->stacks[in[0]];
    if (step->immediate == UINT64_MAX)
        return stack->end != STACK_WHOLE;
    return names_stack_is_cut(stack, (uint32_t)step->immediate);
}

static uint64_t stack_depth(struct lookups *lookups, const struct step *step, const uint64_t *in)
{
    (void)step;
    return in[0] < FACT_FIRST_ID ? 0 : lookups->segment->stacks[in[0]].depth;
}

static uint64_t symbol(struct lookups *lookups, const struct step *step, const uint64_t *in)
{
    uint64_t space = in[1] ? lookups->segment->threads[in[1]].space : CAPTURE_KERNEL_SPACE;
    struct names_address address = {lookups->segment, space, in[2], in[0]};

    return made(lookups, names_add_address(lookups->names, &address, step->immediate));
}

static uint64_t text_less(struct lookups *lookups, const struct step *step, const uint64_t *in)
{
    (void)step;
    if (in[0] == 0 || in[1] == 0)
        return in[0] == 0 && in[1] != 0;
    return names_compare(lookups->names, in[0], in[1]) < 0;
}

static uint64_t subroutine(struct lookups *lookups, const struct step *step, const uint64_t *in)
{
    uint64_t result = 0;

    lookups->is_out_of_memory |=
        !engine_call(lookups->engine, lookups->calls[step->immediate], in, &result);
    return result;
}

static inline uint64_t recall(struct lookups *lookups, const struct step *step, const uint64_t *in,
                              uint64_t (*work_out)(struct lookups *, const struct step *,
                                                   const uint64_t *))
{
    uint64_t name = step->immediate * STEP_KIND_COUNT + step->kind;
    uint64_t hash = hash_integer(name ^ (in[0] << 16) ^ (in[1] << 32) ^ (in[2] << 48));
    struct lookup_memo *memo = &lookups->memos[hash % MEMO_COUNT];

    if (memo->era != lookups->era || memo->step != name || memo->operands[0] != in[0] ||
        memo->operands[1] != in[1] || memo->operands[2] != in[2])
        *memo = (struct lookup_memo){
            lookups->era, name, {in[0], in[1], in[2]}, work_out(lookups, step, in)};
    return memo->word;
}

static uint64_t recalled_thread_text(struct lookups *lookups, const struct step *step,
                                     const uint64_t *in)
{
    return recall(lookups, step, in, text_of_thread);
}

static uint64_t recalled_subroutine(struct lookups *lookups, const struct step *step,
                                    const uint64_t *in)
{
    return recall(lookups, step, in, subroutine);
}

static uint64_t (*const functions[STEP_KIND_COUNT])(struct lookups *, const struct step *,
                                                    const uint64_t *) = {
    [STEP_THREAD_NUMBER] = thread_number,
    [STEP_THREAD_TEXT] = recalled_thread_text,
    [STEP_BLOB] = blob,
    [STEP_BLOB_LACKS] = blob_lacks,
    [STEP_STACK] = stack,
    [STEP_STACK_LACKS] = stack_lacks,
    [STEP_STACK_DEPTH] = stack_depth,
    [STEP_SYMBOL] = symbol,
    [STEP_TEXT_LESS] = text_less,
    [STEP_SUBROUTINE] = recalled_subroutine,
};

/*
 * Where threads take turns, runs of one id are too short to predict, while the ids in a vector are
 * few. That goes for their files and their stacks too.
 */
static void run_by_id(struct lookups *lookups, const struct step *step, uint64_t *out,
                      const uint64_t *ids, size_t count)
{
    uint32_t known[ID_MEMO_COUNT] = {0}; /* an id plus 1 */
    uint64_t words[ID_MEMO_COUNT];

    for (size_t i = 0; i < count; i++) {
        size_t slot = ids[i] % ID_MEMO_COUNT;
        if (UNLIKELY(known[slot] != ids[i] + 1)) {
            known[slot] = (uint32_t)ids[i] + 1;
            words[slot] =
                functions[step->kind](lookups, step, (const uint64_t[STEP_OPERANDS]){ids[i]});
        }
        out[i] = words[slot];
    }
}

void lookups_run(struct lookups *lookups, const struct step *step, uint64_t *out,
                 const struct kernel_operand *operands, size_t count)
{
    const struct kernel_operand a = operands[0], b = operands[1], c = operands[2];

    if (step->kind <= STEP_LAST_BY_ID && count >= LEAST_FOR_MEMOS)
        return run_by_id(lookups, step, out, a.words, count);
    for (size_t i = 0; i < count;) {
        const uint64_t in[STEP_OPERANDS] = {operand_at(a, i), operand_at(b, i), operand_at(c, i)};
        uint64_t word = functions[step->kind](lookups, step, in);
        do
            out[i++] = word;
        while (i < count && operand_at(a, i) == in[0] && operand_at(b, i) == in[1] &&
               operand_at(c, i) == in[2]);
    }
}

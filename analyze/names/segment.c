/*
 * Turns a segment's ids into words, the first time that each is asked for.
 *
 * Blobs and whole stacks, native and mixed, are remembered in arrays indexed by id. Frames,
 * addresses and shortened stacks have no id, and share a small direct-mapped table of memos: a miss
 * only costs time.
 */
#include "analyze/names/table.h"

#include <inttypes.h>

#include "base/hash.h"

enum {
    MEMO_COUNT = 8192
};

enum memo_kind {
    MEMO_FRAME,
    MEMO_CALLER,
    MEMO_INTERPRETED,
    MEMO_LINE,
    MEMO_CALLER_LINE,
    MEMO_SHORT_STACK,
    MEMO_ADDRESS, /* plus an enum names_detail */
};

struct memo {
    uint64_t number;
    uint32_t id, kind, word;
};

void names_forget_segment(struct names *names)
{
    struct translations *known = &names->translations;

    known->serial = 0;
    known->blobs.count = 0;
    known->stacks.count = 0;
    if (known->memos)
        memset(known->memos, 0, MEMO_COUNT * sizeof(*known->memos));
}

static void enter_segment(struct names *names, const struct capture_segment *segment)
{
    if (UNLIKELY(names->translations.serial != segment->serial)) {
        names_forget_segment(names);
        names->translations.serial = segment->serial;
    }
}

/* Grows a vector of words to `wanted` entries, the new ones 0. */
#define COVER(vector, wanted)                                                                    \
    (VECTOR_RESERVE(vector, wanted) && (memset((vector)->items + (vector)->count, 0,             \
                                               ((wanted) - (vector)->count) * sizeof(uint32_t)), \
                                        (vector)->count = (wanted), true))

/* The memo for this key, whose word is 0 unless it was known. NULL when memory runs out. */
static struct memo *find_memo(struct names *names, uint32_t kind, uint32_t id, uint64_t number)
{
    struct translations *known = &names->translations;

    if (!known->memos && !(known->memos = calloc(MEMO_COUNT, sizeof(*known->memos))))
        return NULL;

    uint64_t hash = hash_integer(number ^ ((uint64_t)id << 40) ^ ((uint64_t)kind << 36));
    struct memo *memo = &known->memos[hash % MEMO_COUNT];
    if (memo->number != number || memo->id != id || memo->kind != kind)
        *memo = (struct memo){.number = number, .id = id, .kind = kind};
    return memo;
}

uint64_t names_add_blob(struct names *names, const struct capture_segment *segment, uint64_t id,
                        size_t limit)
{
    struct translations *known = &names->translations;
    const struct capture_blob *blob = &segment->blobs[id];

    if (UNLIKELY(blob->size > limit))
        return names_add_text(names, blob->bytes, strnlen(blob->bytes, limit));
    enter_segment(names, segment);
    if (UNLIKELY(id >= known->blobs.count) && !COVER(&known->blobs, segment->blob_count))
        return NAMES_FAILED;
    if (UNLIKELY(!known->blobs.items[id]))
        known->blobs.items[id] =
            (uint32_t)names_add_text(names, blob->bytes, strnlen(blob->bytes, blob->size));
    return known->blobs.items[id];
}

static uint64_t add_base_name(struct names *names, const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *base = slash && slash[1] ? slash + 1 : path;

    return names_add_text(names, base, strlen(base));
}

/* A caller's frame is a return address, which may lie just past the end of its function. */
static bool describe_frame(struct names *names, const struct capture_segment *segment,
                           struct capture_frame where, bool is_caller, struct names_frame *frame)
{
    *frame = (struct names_frame){NAMES_EMPTY_TEXT, NAMES_EMPTY_TEXT, where.offset, FILE_USER,
                                  NAMES_EMPTY_TEXT};
    if (where.file == 0)
        return true;

    const struct capture_file *file = &segment->files[where.file];
    const struct capture_symbol *symbol =
        capture_find_symbol(segment, where.file, where.offset - (is_caller && where.offset > 0));

    frame->kind = file->kind;
    frame->module = add_base_name(names, file->path);
    if (symbol && !symbol->name[0] && file->kind == FILE_JIT)
        (names->owner ? names->owner : names)->met_replaced_code = true;
    if (symbol && symbol->name[0]) {
        frame->function = names_add_text(names, symbol->name, strlen(symbol->name));
        frame->offset -= symbol->offset;
    }
    return frame->module && frame->function;
}

/* With debug files the result is a stack, since functions may have been inlined there. */
static uint32_t add_frame(struct names *names, const struct capture_segment *segment,
                          struct capture_frame where, bool is_caller)
{
    struct memo *memo =
        find_memo(names, is_caller ? MEMO_CALLER : MEMO_FRAME, where.file, where.offset);
    struct names_frame frame;

    if (!memo)
        return NAMES_FAILED;
    if (!memo->word && describe_frame(names, segment, where, is_caller, &frame))
        memo->word =
            names->debug_files
                ? names_expand_frame(names, where.file ? &segment->files[where.file] : NULL,
                                     where.offset, is_caller, &frame)
                : names_intern(names, NAME_FRAME, &frame, sizeof(frame));
    return memo->word;
}

static uint64_t add_source(struct names *names, const char *path, uint32_t line)
{
    struct buffer text = {0};

    if (path[0])
        buffer_printf(&text, line ? "at %s:%" PRIu32 : "at %s", path, line);
    uint64_t word =
        text.failed ? NAMES_FAILED : names_add_text(names, buffer_text(&text), text.size);
    buffer_free(&text);
    return word;
}

static uint32_t add_interpreted_frame(struct names *names, const struct capture_segment *segment,
                                      const struct capture_interpreted_frame *where)
{
    struct memo *memo = find_memo(names, MEMO_INTERPRETED, where->function, where->line);

    if (!memo || memo->word)
        return memo ? memo->word : NAMES_FAILED;

    const struct capture_function *function = &segment->functions[where->function];
    const char *name = function->name[0] ? function->name : "[unknown]";
    struct names_frame frame = {.module = add_base_name(names, function->path),
                                .function = names_add_text(names, name, strlen(name)),
                                .kind = NAMES_INTERPRETED,
                                .source = add_source(names, function->path, where->line)};
    if (frame.module && frame.function && frame.source)
        memo->word = names_intern(names, NAME_FRAME, &frame, sizeof(frame));
    return memo->word;
}

/* Debug files are not asked: what was inlined here is among the interpreted frames already. */
static uint32_t add_frame_with_line(struct names *names, const struct capture_segment *segment,
                                    const struct capture_stack *stack, uint32_t index)
{
    struct capture_frame where = stack->frames[index];
    struct capture_line line = stack->lines[index];
    struct memo *memo =
        find_memo(names, index > 0 ? MEMO_CALLER_LINE : MEMO_LINE, where.file, where.offset);
    struct names_frame frame;

    if (!memo || memo->word)
        return memo ? memo->word : NAMES_FAILED;
    if (describe_frame(names, segment, where, index > 0, &frame) &&
        (frame.source = add_source(names, segment->functions[line.function].path, line.line)))
        memo->word = names_intern(names, NAME_FRAME, &frame, sizeof(frame));
    return memo->word;
}

/* The part of a stack that a limit asks for. */
struct extent {
    uint32_t depth, interpreted_count; /* `depth` counts frames of both kinds */
    enum capture_stack_end end;        /* whole if all that were asked for are there */
    uint32_t line_count;
};

static struct extent extent_of(const struct capture_stack *stack, uint32_t limit)
{
    uint32_t most = limit % NAMES_MIXED,
             count = limit >= NAMES_MIXED ? stack->interpreted_count : 0;
    uint32_t depth = stack->depth + count;
    enum capture_stack_end end = most <= depth ? STACK_WHOLE : stack->end;

    if (limit >= NAMES_MIXED && stack->interpreted_end != STACK_WHOLE) {
        uint32_t complete = count ? stack->interpreted[count - 1].before + count : 0;
        if (most > complete)
            end = stack->interpreted_end;
        if (stack->interpreted_end == STACK_TOO_DEEP)
            depth = complete;
    }
    return (struct extent){MIN_OF(depth, most), count, end,
                           limit >= NAMES_MIXED ? stack->line_count : 0};
}

bool names_stack_is_cut(const struct capture_stack *stack, uint32_t limit)
{
    return extent_of(stack, limit).end == STACK_TOO_DEEP;
}

static uint32_t add_frames(struct names *names, const struct capture_segment *segment,
                           const struct capture_stack *stack, struct extent extent)
{
    uint32_t words[1 + CAPTURE_MAX_FRAMES], count = 1;

    words[0] = extent.end == STACK_BROKEN;
    for (uint32_t native = 0, interpreted = 0; native + interpreted < extent.depth;) {
        bool is_native = interpreted == extent.interpreted_count ||
                         stack->interpreted[interpreted].before > native;
        bool has_line = is_native && native < extent.line_count && stack->lines[native].line > 0;
        uint32_t word =
            has_line    ? add_frame_with_line(names, segment, stack, native)
            : is_native ? add_frame(names, segment, stack->frames[native], native > 0)
                        : add_interpreted_frame(names, segment, &stack->interpreted[interpreted]);
        if (!word)
            return NAMES_FAILED;
        native += is_native;
        interpreted += !is_native;

        struct names_stack part = is_native && !has_line && names->debug_files
                                      ? names_stack(names, word)
                                      : (struct names_stack){&word, 1, false};
        for (uint32_t j = 0; j < part.depth && count < COUNT_OF(words); j++)
            words[count++] = part.frames[j];
    }
    return names_intern(names, NAME_STACK, words, count * sizeof(*words));
}

static uint32_t add_short_stack(struct names *names, const struct capture_segment *segment,
                                uint32_t id, uint32_t limit)
{
    struct memo *memo = find_memo(names, MEMO_SHORT_STACK, id, limit);

    if (!memo || memo->word)
        return memo ? memo->word : NAMES_FAILED;

    const struct capture_stack *stack = &segment->stacks[id];
    uint32_t word = add_frames(names, segment, stack, extent_of(stack, limit));
    /* The frames may have taken the memo's place. */
    *memo = (struct memo){.number = limit, .id = id, .kind = MEMO_SHORT_STACK, .word = word};
    return word;
}

uint64_t names_add_stack(struct names *names, const struct capture_segment *segment, uint64_t id,
                         uint32_t limit)
{
    struct translations *known = &names->translations;
    const struct capture_stack *stack = &segment->stacks[id];
    bool is_mixed =
        limit >= NAMES_MIXED && (stack->interpreted_count > 0 || stack->line_count > 0 ||
                                 stack->interpreted_end != STACK_WHOLE);
    size_t place = 2 * id + is_mixed;

    enter_segment(names, segment);
    if (limit % NAMES_MIXED <= stack->depth + (is_mixed ? stack->interpreted_count : 0))
        return add_short_stack(names, segment, (uint32_t)id, limit);
    if (UNLIKELY(place >= known->stacks.count) &&
        !COVER(&known->stacks, 2 * (size_t)segment->stack_count))
        return NAMES_FAILED;
    if (UNLIKELY(!known->stacks.items[place]))
        known->stacks.items[place] = add_frames(names, segment, stack, extent_of(stack, limit));
    return known->stacks.items[place];
}

static struct capture_frame locate(const struct names_address *at)
{
    const struct capture_mapping *mapping =
        at->segment ? capture_find_mapping(at->segment, at->space, at->address, at->time) : NULL;

    if (!mapping || mapping->file == 0)
        return (struct capture_frame){0, at->address};
    return (struct capture_frame){mapping->file, at->address - mapping->start + mapping->offset};
}

static uint32_t add_frame_text(struct names *names, const struct names_frame *frame,
                               enum names_detail detail)
{
    struct buffer text = {0};

    names_write_frame(names, frame, detail, &text);
    uint64_t word = text.failed ? NAMES_FAILED : names_add_text(names, text.data, text.size);
    buffer_free(&text);
    return (uint32_t)word;
}

/* An address is named by the function that has the frame, not by one inlined into it. */
static bool describe_address(struct names *names, const struct capture_segment *segment,
                             struct capture_frame where, struct names_frame *frame)
{
    if (!describe_frame(names, segment, where, false, frame))
        return false;
    if (!names->debug_files || where.file == 0)
        return true;

    uint32_t word =
        names_expand_frame(names, &segment->files[where.file], where.offset, false, frame);
    struct names_stack levels = names_stack(names, word);
    if (word)
        *frame = *names_frame(names, levels.frames[levels.depth - 1]);
    return word != NAMES_FAILED;
}

uint64_t names_add_address(struct names *names, const struct names_address *address,
                           enum names_detail detail)
{
    struct capture_frame where = locate(address);
    struct names_frame frame;

    if (address->segment)
        enter_segment(names, address->segment);

    struct memo *memo = find_memo(names, MEMO_ADDRESS + detail, where.file, where.offset);
    if (!memo)
        return NAMES_FAILED;
    if (!memo->word && describe_address(names, address->segment, where, &frame))
        memo->word = add_frame_text(names, &frame, detail);
    return memo->word;
}

/* Frames as debug files describe them. Where those have no name, the recorded one stands. */
#include "analyze/names/table.h"

#include "symbolize/debug/library.h"

enum {
    MAX_LEVELS = 64
};

struct expansion {
    struct names *names;
    const struct names_frame *recorded;
    uint64_t offset;
    uint32_t words[1 + MAX_LEVELS]; /* as in a NAME_STACK */
    uint32_t count;
    bool failed;
};

void names_use_debug_files(struct names *names, struct debug_library *library)
{
    names->debug_files = library;
}

void names_work_for(struct names *names, struct names *owner)
{
    names->debug_files = owner->debug_files;
    names->owner = owner;
}

bool names_met_replaced_code(const struct names *names)
{
    return names->met_replaced_code;
}

static uint64_t add_source(struct names *names, const struct debug_frame *level)
{
    struct buffer text = {0};

    if (level->source[0] && level->line > 0)
        buffer_printf(&text, "at %s:%u", level->source, level->line);
    if (level->is_inlined)
        buffer_printf(&text, "%s(inlined)", text.size > 0 ? " " : "");

    uint64_t word =
        text.failed ? NAMES_FAILED : names_add_text(names, buffer_text(&text), text.size);
    buffer_free(&text);
    return word;
}

static void append(struct expansion *expansion, const struct names_frame *frame)
{
    uint32_t word = frame->function && frame->source
                        ? names_intern(expansion->names, NAME_FRAME, frame, sizeof(*frame))
                        : NAMES_FAILED;

    expansion->failed |= word == NAMES_FAILED;
    if (expansion->count < COUNT_OF(expansion->words))
        expansion->words[expansion->count++] = word;
}

static void add_level(void *context, const struct debug_frame *level)
{
    struct expansion *expansion = context;
    struct names_frame frame = *expansion->recorded;

    if (level->function[0]) {
        frame.function = names_add_text(expansion->names, level->function, strlen(level->function));
        frame.offset = expansion->offset - level->start;
    }
    frame.source = add_source(expansion->names, level);
    append(expansion, &frame);
}

uint32_t names_expand_frame(struct names *names, const struct capture_file *file, uint64_t offset,
                            bool is_caller, const struct names_frame *recorded)
{
    struct expansion expansion = {names, recorded, offset, .count = 1};

    if (file && (file->kind != FILE_JIT || recorded->function == NAMES_EMPTY_TEXT))
        debug_library_describe(names->debug_files, file, offset - (is_caller && offset > 0),
                               add_level, &expansion);
    if (expansion.count == 1)
        append(&expansion, recorded);
    if (expansion.failed)
        return NAMES_FAILED;
    return names_intern(names, NAME_STACK, expansion.words,
                        expansion.count * sizeof(*expansion.words));
}

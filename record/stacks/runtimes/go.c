/*
 * Go's frames are native, but its table also has the source line of each and the calls that were
 * inlined there, which jstack() shows. Looking them up is slow, so recent answers are kept.
 */
#include <limits.h>

#include "base/hash.h"
#include "record/stacks/runtimes/runtime.h"
#include "symbolize/go/module.h"
#include "symbolize/go/table.h"

enum {
    KEPT_ANSWERS = 2048,
    KEPT_LEVELS = 4,
};

struct answer {
    uint64_t address;
    size_t count;
    struct source_level levels[KEPT_LEVELS];
};

static bool attach(const struct image *image, uint32_t pid, void **state)
{
    (void)pid;
    if (!image->binary || !go_is_program(binary_file(image->binary)))
        return true;
    *state = calloc(KEPT_ANSWERS, sizeof(struct answer));
    return *state != NULL;
}

static size_t find_levels(struct answer *answers, const struct go_table *table, uint64_t address,
                          struct source_level levels[SOURCE_MAX_LEVELS])
{
    struct answer *answer = &answers[hash_integer(address) % KEPT_ANSWERS];
    if (answer->address == address) {
        memcpy(levels, answer->levels, sizeof answer->levels);
        return answer->count;
    }
    size_t count = go_source_at(table, address, levels);
    if (count <= KEPT_LEVELS) {
        *answer = (struct answer){address, .count = count};
        memcpy(answer->levels, levels, count * sizeof *levels);
    }
    return count;
}

/* In a damaged table a text may be of any length. */
static const char *if_modest(const char *text)
{
    return text && strnlen(text, PATH_MAX) < PATH_MAX ? text : "";
}

static bool add_frames(void *state, const struct user_view *view, struct trace_frame frame,
                       struct trace *trace)
{
    uint64_t at = trace_frame_instruction(&frame), address;
    const struct mapping *mapping = space_mapping_at(view->space, at);
    struct binary *binary =
        mapping ? image_binary(mapping->backing, view->event->thread->pid, view->patience) : NULL;
    const struct go_table *table = binary ? binary_go_table(binary) : NULL;
    if (!table ||
        !elf_file_address_of(binary_file(binary), at - mapping->start + mapping->offset, &address))
        return false;
    struct source_level levels[SOURCE_MAX_LEVELS];
    size_t count = find_levels(state, table, address, levels);
    if (count == 0)
        return false;
    for (size_t i = 0; i + 1 < count; i++)
        trace_add_interpreted(trace, if_modest(levels[i].function), if_modest(levels[i].path),
                              levels[i].line);
    trace_add_with_line(trace, frame, if_modest(levels[count - 1].path), levels[count - 1].line);
    return true;
}

const struct runtime go_runtime = {attach, free, .add_frames = add_frames};

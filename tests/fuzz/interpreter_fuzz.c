/* The same bytes as what a script copied out of a process, for each version of each interpreter. */
/* options: -max_len=1024 */
#include <stdlib.h>

#include "record/stacks/runtimes/interpreter.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

enum {
    LOOP = 0x1000,
    STACK = 0x80,
    FRAME_SIZE = 16,
    DEPTH = 6,
};

static void require(bool condition)
{
    if (!condition)
        abort();
}

/*
 * The kernel side frames the items, and the process chooses what is in them. So each is made from
 * a byte for its tag, one for its size, two for its value, and then its bytes. The last may be cut.
 */
static void make_items(const uint8_t *bytes, size_t size, struct buffer *items)
{
    for (const uint8_t *end = bytes + size; end - bytes >= 4;) {
        uint64_t value = (uint64_t)bytes[2] << (bytes[3] % 8 * 8);
        struct walk_item item = {bytes[0] % (ITEM_FUNCTION + 1U), bytes[1],
                                 bytes[3] & 8 ? -value : value};
        size_t there = MIN_OF((size_t)item.size, (size_t)(end - bytes - 4));
        buffer_add(items, &item, sizeof item);
        buffer_add(items, bytes + 4, there);
        buffer_fill(items, 0, ROUND_UP(there, 8) - there);
        bytes += 4 + there;
    }
}

static void check(const struct trace *trace)
{
    uint32_t before = 0;
    for (uint32_t i = 0; i < trace->interpreted_count; i++) {
        const struct trace_interpreted_frame *frame = &trace->interpreted[i];
        require(before <= frame->before && frame->before <= trace->depth);
        require(frame->name < frame->path && frame->path < trace->text.size);
        before = frame->before;
    }
    require(trace->text.size == 0 || trace->text.data[trace->text.size - 1] == '\0');
    require(trace->interpreted_end <= STACK_BROKEN);
}

/* The bits of `shape` say how both stacks end, and which machine frames are the loop's. */
static void read_as(struct interpreter *interpreter, uint8_t shape, const uint8_t *items,
                    size_t size)
{
    static struct trace trace;
    trace_clear(&trace);
    trace.end = shape & 0x80 ? STACK_BROKEN : STACK_WHOLE;
    for (uint64_t i = 0; i < DEPTH; i++)
        trace_add(&trace, (struct trace_frame){shape >> i & 1 ? LOOP : 1,
                                               .stack_pointer = STACK + i * FRAME_SIZE});
    interpreter->loop = (struct code_range){LOOP, 1};
    struct walked walked = {{LOOP, shape & 0x40 ? STACK_BROKEN : STACK_WHOLE}, items, size};
    interpreter_read_walk(interpreter, 0, NULL, &walked, &trace);
    check(&trace);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size == 0)
        return 0;
    struct buffer items = {0};
    make_items(bytes + 1, size - 1, &items);
    uint8_t *exact = malloc(items.size + 1); /* so that reading past the end is seen */
    memcpy(exact, buffer_text(&items), items.size);
    for (uint32_t minor = 9; minor <= 14; minor++) {
        struct interpreter python = {0};
        require(python_use_version(&python, minor));
        read_as(&python, bytes[0], exact, items.size);
    }
    struct interpreter ruby = {0};
    require(ruby_use_version(&ruby, 3, 1));
    read_as(&ruby, bytes[0], exact, items.size);
    free(exact);
    buffer_free(&items);
    return 0;
}

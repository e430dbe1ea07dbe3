/*
 * A runtime whose frames are on the heap. It offers a script (script.h) that copies their parts
 * when a probe fires, and a function that reads a name, a path and a line from such parts. The rest
 * is common: running the script, and putting the frames in their places among the machine frames.
 */
#ifndef RECORD_STACKS_RUNTIMES_INTERPRETER_H
#define RECORD_STACKS_RUNTIMES_INTERPRETER_H

#include "record/stacks/runtimes/walk.h"
#include "record/stacks/user.h"

/* One item of a script. Nothing in it can be trusted. It is zero if the script gave none. */
struct frame_part {
    uint64_t value;
    const uint8_t *bytes;
    size_t size;
};

/* The `size` bytes at `offset`, at most 8, as a number; 0 if they were not copied. */
uint64_t frame_part_number(const struct frame_part *part, uint64_t offset, size_t size);

struct frame_description {
    struct buffer name, path; /* they come empty, and stay so if unknown */
    uint32_t line;
};

/* `position` is the value of the ITEM_FRAME. False leaves the frame out, as not the program's. */
typedef bool frame_describer(const void *layout, const struct frame_part parts[ITEM_PARTS],
                             uint64_t position, struct frame_description *description);

struct code_range {
    uint64_t start, size;
};

/* Addresses are those of link time. It does not change once it is attached. */
struct interpreter {
    struct code_range loop;      /* the function that runs bytecode, and calls itself through C */
    struct code_range cold_loop; /* what the compiler has split off it, if a symbol says */
    uint64_t loop_offset;        /* in the file */
    uint64_t root;               /* for SCRIPT_ROOT */
    struct script script;        /* empty for a version that is not known */
    frame_describer *describe;
    const void *layout;
    char version[48];  /* "Python 3.11" */
    const char *known; /* "Python 3.9 to 3.14" */
};

/* What a process has added to the interpreter's addresses, given a mapping of its code. */
static inline uint64_t interpreter_bias(const struct interpreter *interpreter,
                                        const struct mapping *mapping)
{
    return mapping->start - mapping->offset + interpreter->loop_offset - interpreter->loop.start;
}

/* For attach(): sets each range to that of the symbol with its name, or leaves it. */
void interpreter_find_symbols(const struct image *image, const char *const *names,
                              struct code_range *ranges, size_t count);
/* For attach(): reads at most `size` bytes of a constant. What cannot be read is left as it is. */
void interpreter_read_symbol(const struct elf_file *file, struct code_range symbol, void *bytes,
                             size_t size);
/* For attach(): whether the file's own name holds the word. Few files need be searched, then. */
bool interpreter_is_named(const struct image *image, const char *word);

/* Each gives a zeroed interpreter its script and describer, if it knows the version. */
bool python_use_version(struct interpreter *python, uint32_t minor);
bool ruby_use_version(struct interpreter *ruby, uint32_t major, uint32_t minor);

/* What the kernel side left of one walk. */
struct walked {
    struct walk_result result;
    const uint8_t *items; /* aligned to 8 bytes */
    size_t size;
};

/* Adds the interpreted frames to a trace that has its machine frames. */
void interpreter_add_frames(const struct user_view *view, const struct walked *walked,
                            struct trace *trace);

/* The same once the interpreter is found. `file` is its own, or NULL. */
void interpreter_read_walk(const struct interpreter *interpreter, uint64_t bias,
                           const struct elf_file *file, const struct walked *walked,
                           struct trace *trace);

#endif

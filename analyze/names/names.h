/*
 * Gives strings, symbols and symbolized stacks one 64-bit word each, so that keys are compared and
 * hashed as numbers. Equal things get one word, whatever segment, process or file they came from.
 *
 * Only what is asked for is kept, and a collection frees what nobody holds any longer, so memory
 * follows the program's own state. A table belongs to one thread at a time; names_copy() carries
 * words from one table to another.
 */
#ifndef ANALYZE_NAMES_NAMES_H
#define ANALYZE_NAMES_NAMES_H

#include "base/buffer.h"
#include "base/error.h"
#include "format/segment.h"

enum {
    NAMES_FAILED = 0,      /* what every function that makes a word gives when memory runs out */
    NAMES_EMPTY_TEXT = 1,  /* "" */
    NAMES_EMPTY_STACK = 2, /* no frames */
};

struct names;

struct names *names_open(struct error *error);
void names_close(struct names *names);

/*
 * Before any word is made: user frames will be improved from debug files, and one recorded frame
 * may become several. The library is borrowed, and may be NULL. See symbolize/debug/library.h.
 */
struct debug_library;
void names_use_debug_files(struct names *names, struct debug_library *library);

/* In place of that, for a table that does some of another's work on another thread. */
void names_work_for(struct names *names, struct names *owner);

/* Whether a frame went without a name because generated code was replaced at about its time. */
bool names_met_replaced_code(const struct names *names);

/*
 * New names count against the budget, and so does the state of the aggregations and the engine that
 * are opened on these names afterwards. Without a budget, which is how names start, nothing is
 * limited.
 */
struct budget;
void names_use_budget(struct names *names, struct budget *budget);
struct budget *names_budget(const struct names *names);

/* Making words. Those that take an id remember the answer while the segment stays the same. */

/* Any bytes. */
uint64_t names_add_text(struct names *names, const void *bytes, size_t size);

/* A blob up to its first NUL, and at most `limit` bytes of it. `id` is at least FACT_FIRST_ID. */
uint64_t names_add_blob(struct names *names, const struct capture_segment *segment, uint64_t id,
                        size_t limit);

/* Added to a limit, it asks for the mixed stack in place of the native one. */
enum {
    NAMES_MIXED = 1 << 16
};

/* Whether the recorder's limit cut off some of the innermost `limit` frames. */
bool names_stack_is_cut(const struct capture_stack *stack, uint32_t limit);

/* The innermost `limit` frames of a stack. `id` is at least FACT_FIRST_ID. */
uint64_t names_add_stack(struct names *names, const struct capture_segment *segment, uint64_t id,
                         uint32_t limit);

enum names_detail {
    NAMES_MODULE,   /* mod(), umod():                   libc.so.6 */
    NAMES_FUNCTION, /* func(), sym(), ufunc(), usym():  libc.so.6`read */
    NAMES_OFFSET,   /* uaddr(), %a, %A:                 libc.so.6`read+0x12 */
};

struct names_address {
    const struct capture_segment *segment; /* NULL when there is no capture */
    uint64_t space;                        /* a thread's, or CAPTURE_KERNEL_SPACE */
    uint64_t time, address;
};

/* The text that names an address. Where nothing is known of it, that is the address in hex. */
uint64_t names_add_address(struct names *names, const struct names_address *address,
                           enum names_detail detail);

/* Call it between two captures: the serial numbers of their segments are unrelated. */
void names_forget_segment(struct names *names);

/* The word in `to` for what `word` means in `from`. */
uint64_t names_copy(struct names *to, const struct names *from, uint64_t word);

/* For many words between two collections: stacks have most of their frames in common. */
struct names_copier {
    struct names *to;
    const struct names *from;
    uint32_t *frames; /* NULL at first, and to be freed */
};

uint64_t names_copy_next(struct names_copier *copier, uint64_t word);

/* Reading words; 0 reads as empty. What these give lasts until a collection frees the word. */

struct names_text {
    const char *bytes; /* with a NUL after them */
    size_t size;
};

/* The kind of a frame that lies in no file of code. Its module is its source file. */
enum {
    NAMES_INTERPRETED = FILE_JIT + 1
};

struct names_frame {
    uint64_t module;   /* a text: the file's base name; empty where nothing was mapped */
    uint64_t function; /* a text; empty where there is no symbol */
    uint64_t offset;   /* from the function, else from the file's start, else the address */
    uint64_t kind;     /* an enum capture_file_kind, or NAMES_INTERPRETED */
    uint64_t source;   /* a text: "at a.c:12", "at a.h:3 (inlined)"; or empty */
};

/* What stands for the missing outer frames of a broken stack. */
#define NAMES_BROKEN_FRAME "[incomplete]"

struct names_stack {
    const uint32_t *frames; /* words for names_frame(), innermost first */
    uint32_t depth;
    bool is_broken; /* the unwinder could not reach the outermost frame */
};

struct names_text names_text(const struct names *names, uint64_t word);
struct names_stack names_stack(const struct names *names, uint64_t word);
const struct names_frame *names_frame(const struct names *names, uint64_t word);

/* Appends module`function+0x12, or as much of it as is known and asked for. */
void names_write_frame(const struct names *names, const struct names_frame *frame,
                       enum names_detail detail, struct buffer *out);

/* The word for a frame's whole text, with its control characters escaped. */
uint64_t names_frame_line(struct names *names, uint64_t word);

/* Orders two texts or two stacks by their contents, so the same in every table. */
int names_compare(const struct names *names, uint64_t left, uint64_t right);

/*
 * Collecting. When one is due, and no word is in flight, mark every word that is held and sweep.
 * Any number may be marked: one that is no word is ignored. Words that were marked do not change.
 */
bool names_collection_is_due(const struct names *names);
void names_mark(struct names *names, uint64_t word);
void names_sweep(struct names *names);

/* Counts the sweeps: a cache of unmarked words holds while this stays the same. */
uint64_t names_generation(const struct names *names);

#endif

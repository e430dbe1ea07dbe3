/* The inside of struct names, shared by the table and by the translation of segments. */
#ifndef ANALYZE_NAMES_TABLE_H
#define ANALYZE_NAMES_TABLE_H

#include "analyze/names/names.h"
#include "base/budget.h"
#include "base/vector.h"

enum name_kind {
    NAME_FREE,
    NAME_TEXT,
    NAME_FRAME, /* a struct names_frame */
    NAME_STACK, /* uint32_t: whether it is broken, then the frames */
};

struct name {
    void *data; /* with a NUL after it */
    uint32_t size;
    uint32_t hash; /* of a free entry: the next free word, or 0 */
    uint32_t line; /* of a frame: the word for its text, or 0; a sweep forgets it */
    uint8_t kind;
    bool is_marked;
};

/* What a segment's ids were found to mean. 0 stands for "not looked up yet". */
struct translations {
    uint64_t serial;
    VECTOR(uint32_t) blobs, stacks;
    struct memo *memos;
};

struct names {
    VECTOR(struct name) entries; /* indexed by word */
    uint32_t *slots;             /* words, or 0 */
    size_t slot_count, live_count;
    uint32_t first_free;
    uint64_t seed, generation;
    struct account weight;
    uint64_t due_weight;
    struct translations translations;
    struct debug_library *debug_files;
    struct names *owner; /* or NULL */
    _Atomic bool met_replaced_code;
};

uint32_t names_intern(struct names *names, enum name_kind kind, const void *bytes, size_t size);

/*
 * A stack of what the debug files make of a frame: the functions inlined there, then the one that
 * has the frame. `recorded` is what the capture alone says. NAMES_FAILED when memory runs out.
 */
uint32_t names_expand_frame(struct names *names, const struct capture_file *file, uint64_t offset,
                            bool is_caller, const struct names_frame *recorded);

#endif

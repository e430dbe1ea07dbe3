/* A function's instructions, and those among them at which it is entered and left. */
#ifndef SYMBOLIZE_PROBES_BODY_H
#define SYMBOLIZE_PROBES_BODY_H

#include "symbolize/binary.h"
#include "symbolize/probes/decoder.h"
#include "symbolize/probes/extents.h"

struct body_part {
    struct extent extent;
    uint64_t function; /* where the function that it belongs to starts */
    size_t first, end; /* its instructions */
};

/* A return, or a jump that leaves: a branch if taken, an indirect jump if it lands outside. */
struct body_exit {
    struct instruction instruction;
    struct body_part part;
};

/* Set the first three members and leave the rest zero. It can be read into again and again. */
struct body {
    struct binary *binary;
    struct decoder *decoder;
    bool is_go;

    VECTOR(struct body_part) parts;
    size_t entry_count; /* the first parts are entered by calls; the rest were split off them */
    VECTOR(struct instruction) instructions;
    VECTOR(struct body_exit) exits;
    bool is_whole; /* every part was decoded to its end, so that `exits` are all there are */
    struct buffer code;
    bool is_out_of_memory;
};

/*
 * Reads the function at `extent`, whose size may be 0 if it is not known. For an indirect function
 * that is its resolver, and what is read is every function that the resolver may choose. Unless
 * `wants_all`, it may stop after the entries. False when memory runs out.
 */
bool body_read(struct body *body, struct extent extent, bool is_indirect, bool wants_all);

/* Where a probe sees each call of a part once, with its arguments in place. NULL if nowhere. */
const struct instruction *body_entry(const struct body *body, const struct body_part *part);

void body_free(struct body *body);

#endif

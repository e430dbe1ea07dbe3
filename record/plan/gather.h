/* The facts that a program adds to a probe. */
#ifndef RECORD_PLAN_GATHER_H
#define RECORD_PLAN_GATHER_H

#include "record/plan/fields.h"

/* A fact to record. Several of the program's needs may be merged into one. */
struct want {
    enum slice_need_kind kind;
    const struct d_node *node; /* the first that needs it; NULL for --with */
    const struct term *address, *size;
    const struct term *guard;
    uint32_t frames;
    bool is_text;
    bool has_socket; /* a file's members that describe a socket are wanted too */
};

struct wants {
    VECTOR(struct want) list;
};

/* `guard` is a test that the kernel can make, and that holds wherever the need arises. */
bool gather_need(struct plan *plan, struct wants *wants, const struct slice_need *need,
                 const struct term *guard, struct error *error);

/* What --with asks for. */
bool gather_extras(struct plan *plan, struct wants *wants, const struct probe *probe,
                   struct error *error);

/* Adds the fields, and to `summary` a line for each want that the probe did not meet already. */
void gather_fields(struct fields *fields, const struct wants *wants, struct buffer *summary);

/* Adds the field that a NEED_FACT names, unless the probe has it already. */
bool gather_named_fact(struct fields *fields, const struct slice_need *need);

#endif

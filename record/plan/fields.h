/* The fields of one probe as they are being gathered. After a failure, `failed` stays set. */
#ifndef RECORD_PLAN_FIELDS_H
#define RECORD_PLAN_FIELDS_H

#include "record/plan/state.h"

struct fields {
    struct plan *plan;
    const struct probe *probe;
    struct probe_plan *probe_plan;
    struct fact facts[CAPTURE_MAX_FIELDS];
    uint32_t count;
    struct staged staged[CAPTURE_MAX_FIELDS];
    uint32_t staged_count;
    const struct d_node *cause; /* what the next fields are for; NULL for --with */
    struct error *error;
    bool failed;
};

/* Room for this many more facts, or NULL. */
struct fact *fields_add(struct fields *fields, uint32_t count);

/* The integer field with the value of a computable term, which is added if need be. */
uint32_t fields_stage(struct fields *fields, const struct term *term, uint32_t flags);

/* The same in a new field of this name. */
uint32_t fields_add_value(struct fields *fields, const struct term *term, const char *name);

/* Gives fields to the parts of a term that need them: shadows, and anything long. */
void fields_stage_parts(struct fields *fields, const struct term *term);

/* Adds a fact with a payload that is taken only where `guard` holds. */
void fields_add_guarded(struct fields *fields, struct fact fact, const struct term *guard);

/* Adds memory at a computable address, with `field.address_field` filled in. */
void fields_add_memory(struct fields *fields, struct capture_field field, const struct term *size,
                       const struct term *guard);

/* A copy of the buffer's text, which is then freed. */
const char *fields_keep_text(struct fields *fields, struct buffer *text);
void fields_fail_no_memory(struct fields *fields);

#endif

/*
 * Collects the ops of one probe. Failure is sticky: later calls do no harm, and the result is
 * thrown away. Only the functions that say so can give NULL.
 */
#ifndef ANALYZE_ENGINE_CODE_BUILDER_H
#define ANALYZE_ENGINE_CODE_BUILDER_H

#include "analyze/binding.h"
#include "analyze/engine/fault.h"

struct operand {
    uint64_t *at;
    enum {
        OPERAND_TEMPORARY, /* nothing else writes it */
        OPERAND_CONSTANT,  /* its value is there already */
        OPERAND_VARIABLE,  /* a later assignment may change it */
    } kind;
};

/* A place further on. Zeroed, nothing jumps to it yet. */
struct op_label {
    uint32_t last_jump; /* the index + 1 of an op, whose `jump` leads to the one before likewise */
};

struct builder {
    struct engine *engine;
    const struct capture_probe *probe;
    struct capture_need *need;
    const struct d_clause *clause;
    const struct op_origin *site;
    uint32_t derivations; /* a bit for each enum derivation that this probe reads */

    VECTOR(struct op) ops;
    size_t last_label;   /* the number of ops when a label was last placed */
    bool is_unreachable; /* after a jump that is always taken */
    bool keeps_scratch;  /* some clause leaves it for the later ones */

    /* Of the clause so far. */
    size_t action_count;
    bool allocates;

    uint64_t spare_register;
};

/* These may give NULL. */
void *builder_allocate(struct builder *builder, size_t count, size_t item_size);
#define BUILDER_NEW(builder, type) ((type *)builder_allocate(builder, 1, sizeof(type)))
uint64_t *builder_registers(struct builder *builder, size_t count);

struct operand builder_temporary(struct builder *builder);
struct operand builder_constant(struct builder *builder, uint64_t value);
/* A D string that is never collected. */
struct operand builder_literal(struct builder *builder, const char *text);

void builder_emit(struct builder *builder, struct op op);
/* Emits the op with a new temporary as its result. */
struct operand builder_compute(struct builder *builder, struct op op);

void builder_move(struct builder *builder, uint64_t *to, struct operand from);
/* The same where nothing else ever writes `to`, so that a constant needs no op. */
void builder_fill(struct builder *builder, uint64_t *to, struct operand from);
/* The operand's present value, safe from later assignments. */
struct operand builder_keep(struct builder *builder, struct operand operand);

/* Emits an op that may jump to the label. */
void builder_branch(struct builder *builder, struct op op, struct op_label *label);
void builder_jump(struct builder *builder, struct op_label *label);
void builder_place(struct builder *builder, struct op_label *label);

/* Emits an op that always abandons the clause, and gives a value for the code that never runs. */
struct operand builder_skip(struct builder *builder, const char *missing_fact);
struct operand builder_fault(struct builder *builder, enum fault_kind kind);

/* Has the reader decode all the probe's memory of this kind, and its addresses. */
void builder_need_memory(struct builder *builder, enum capture_field_kind kind);

#endif

/* The state that the files of this folder share. */
#ifndef DLANG_SLICE_SLICER_H
#define DLANG_SLICE_SLICER_H

#include "base/map.h"
#include "dlang/slice/filter.h"

struct tracked {
    const struct d_variable *variable;
    bool is_aliased; /* its address is taken, so anything may change it */
    bool holds_own;  /* it is given pointers into D's own memory */
    bool is_set_on_error;
    bool is_tested; /* a predicate reads it */
    bool is_set_after_begin;
    bool holds_other_than_times; /* it is given something besides `timestamp` and 0 */
    bool holds_null;             /* a string that may be given NULL */
    uint64_t set_with; /* of a self-> variable: the self-> strings that it is never set without */
    bool has_mark;
    uint32_t mark;
    const struct term *value; /* at this point of the probe; NULL until it is assigned there */
    const struct term *limit; /* the constant that a global holds at every event, or NULL */
    const struct term *timed_element; /* of an array: the first that a thread keeps a time in */
};

/* Memory from alloca() that copyinto() or bcopy() filled. */
struct filled {
    const struct term *own, *source;
};

struct slicer {
    const struct d_program *program;
    struct terms terms;
    struct tracked *tracked[D_STORAGE_COUNT];
    const struct d_variable *marked[SLICE_MAX_MARKS];
    uint32_t mark_count;

    struct map never_null; /* the set of operands that are strings and cannot be NULL */
    bool is_alone;         /* a clause is followed without knowing which ran before it */
    bool knows_nulls;      /* `holds_null` and `set_with` are complete */

    const bool *has_faulted; /* by clause, or NULL if any may fault */

    /* Of the probe being followed. */
    const struct slice_probe *probe;
    VECTOR(const struct term *) predicates;
    VECTOR(struct slice_need) needs;
    VECTOR(struct slice_store) stores;
    VECTOR(struct tracked *) assigned;
    VECTOR(struct filled) filled;
    bool has_written; /* through a pointer */

    /* Of the clause being followed. */
    const struct d_clause *clause;
    const struct term *path;     /* the tests that lead here */
    const struct term *survival; /* the unknown test that the clause did not fault */
    uint32_t faults;             /* counts the places that may fault */
    uint32_t hazards;            /* counts those that may fault or have an effect */
};

static inline struct tracked *slicer_tracked(const struct slicer *s, const struct d_variable *of)
{
    return &s->tracked[of->storage][of->index];
}

#define SLICER_PUSH(s, vector, ...) ((s)->terms.failed |= !VECTOR_PUSH(&(s)->vector, __VA_ARGS__))

/* slice.c */
void slicer_start_probe(struct slicer *s, const struct slice_probe *probe);

/* follow.c */
void follow_clause(struct slicer *s, const struct d_clause *clause);
const struct term *follow(struct slicer *s, const struct d_node *node);
void follow_children(struct slicer *s, const struct d_node *node);
/*
 * The engine may fault here, so what follows in the clause may not run. A fact that was not taken
 * ends a clause too, but that is reported, and the kernel side goes on as DTrace would have.
 */
void follow_may_fault(struct slicer *s);

const struct term *follow_wrap(struct slicer *s, const struct term *term,
                               const struct d_type *type);
const struct term *follow_operate(struct slicer *s, enum d_operator operation,
                                  const struct d_type *type, const struct term *left,
                                  const struct term *right);

/* variables.c */
void variables_survey(struct slicer *s);
/* Whether the test is the path, or one that the path leads through. */
bool path_implies(const struct term *path, const struct term *test);
const struct term *follow_variable(struct slicer *s, const struct d_node *node);
const struct term *follow_assignment(struct slicer *s, const struct d_node *node);

/* nulls.c */
void nulls_survey(struct slicer *s);
/* Notes that the operand of an action or a subroutine faults if it is a NULL string. */
void follow_string_use(struct slicer *s, const struct d_node *node, const struct term *string);

/* thresholds.c */
/* Notes an assignment or update of the variable, in `s->clause`. */
void threshold_survey(struct slicer *s, struct tracked *tracked, const struct d_node *node);
/* The term with each global's `limit` in place of the global. */
const struct term *threshold_fold_limits(struct slicer *s, const struct term *term);
/* The variable or element that the test compares with the time, or NULL. `*least` has passed. */
const struct term *threshold_find(const struct term *test, uint64_t *least);
/* Whether `given`, which may be NULL, has among its conjuncts that this variable is not 0. */
bool threshold_start_is_set(struct terms *terms, const struct term *given,
                            const struct term *start);

/* needs.c */
const struct term *follow_builtin(struct slicer *s, const struct d_node *node);
const struct term *follow_fact(struct slicer *s, const struct d_node *node);
const struct term *follow_load(struct slicer *s, const struct d_node *node);
const struct term *follow_part(struct slicer *s, const struct d_node *node);
const struct term *follow_to_string(struct slicer *s, const struct d_node *node);
const struct term *follow_call(struct slicer *s, const struct d_node *node);
const struct term *follow_action(struct slicer *s, const struct d_node *node);

#endif

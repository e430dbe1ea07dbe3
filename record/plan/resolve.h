/* From what the program reads to terms that the kernel side can compute. */
#ifndef RECORD_PLAN_RESOLVE_H
#define RECORD_PLAN_RESOLVE_H

#include "record/plan/state.h"

/*
 * Finds the variables that need shadows, over all probes, and refuses what cannot be planned.
 * Every probe must know of a shadow before any is treated, since it may be the one that fills it.
 */
bool resolve_demands(struct plan *plan, const struct probe_list *probes, struct error *error);

/* Every value that the need's address and size may have. A list may be empty. */
bool resolve_need(struct plan *plan, const struct slice_need *need, struct term_list *addresses,
                  struct term_list *sizes, struct error *error);

/* `saving->place` is NULL if the store changes no shadow. Its guard is not yet weakened. */
bool resolve_store(struct plan *plan, const struct slice *slice, const struct slice_store *store,
                   struct saving *saving, struct error *error);

/* The error for an expression that cannot be recorded. Always false. */
bool resolve_refuse(const struct d_node *node, struct error *error, const char *format, ...)
    PRINTF_LIKE(3, 4);

#endif

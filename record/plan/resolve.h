/* From what the program reads to terms that the kernel side can compute. */
#ifndef RECORD_PLAN_RESOLVE_H
#define RECORD_PLAN_RESOLVE_H

#include "record/plan/state.h"

/*
 * Finds the variables that need shadows, over all probes, and refuses what cannot be planned. This
 * comes before any probe is planned, since any probe may be the one that must fill a shadow.
 */
bool resolve_demands(struct plan *plan, const struct probe_list *probes, struct error *error);

/* Every value that the need's address and size may have. A list may be empty. */
bool resolve_need(struct plan *plan, const struct slice_need *need, struct term_list *addresses,
                  struct term_list *sizes, struct error *error);

/*
 * `saving->place` is NULL if the store changes no shadow. `saving->guard` is the store's exact
 * condition, which the kernel side may not be able to test.
 */
bool resolve_store(struct plan *plan, const struct slice *slice, const struct slice_store *store,
                   struct saving *saving, struct error *error);

/* The error for an expression that cannot be recorded. Always false. */
bool resolve_refuse(const struct d_node *node, struct error *error, const char *format, ...)
    PRINTF_LIKE(3, 4);

#endif

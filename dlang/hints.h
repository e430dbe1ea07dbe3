/* Advice about probe descriptions, shared by the recorder and the analyzer. */
#ifndef DLANG_HINTS_H
#define DLANG_HINTS_H

#include "dlang/compile.h"

enum d_verdict {
    D_VERDICT_NONE,
    D_VERDICT_PERHAPS_MISSPELT,
    D_VERDICT_MISTAKEN, /* as it is written, no machine has it */
};

/*
 * For a description that matched nothing, adds to the error's detail the Linux name of a Solaris
 * or macOS probe, or the nearest of the probes that `catalog` (which may be NULL) matches.
 */
enum d_verdict d_hint_unmatched(const struct d_description *description,
                                const struct d_catalog *catalog, struct error *error);

/* For a variable or function of DTrace that is not here, adds to the error what to use instead. */
bool d_hint_absent_builtin(const char *name, struct error *error);

/* Whether the description is of a provider or a probe that Linux is known not to have. */
bool d_hint_is_absent(const struct d_description *description);

#endif

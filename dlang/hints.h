/* Advice about probe descriptions, shared by the recorder and the analyzer. */
#ifndef DLANG_HINTS_H
#define DLANG_HINTS_H

#include "dlang/compile.h"

/*
 * For a description that matched nothing, adds to the error's detail the Linux name of a Solaris
 * or macOS probe, or the nearest of the probes that `catalog` (which may be NULL) matches.
 */
void d_hint_unmatched(const struct d_description *description, const struct d_catalog *catalog,
                      struct error *error);

/* For a variable or function of DTrace that is not here, adds to the error what to use instead. */
bool d_hint_absent_builtin(const char *name, struct error *error);

/*
 * Notes each clause whose wildcard takes in system calls that disagree about the argument that it
 * reads as a path, and each that names a call which programs on Linux rarely make.
 */
void d_hint_system_calls(const struct d_program *program, const struct notes *notes);

#endif

/* What the recorder is allowed to do, and how to say what it lacks. */
#ifndef RECORD_KERNEL_PRIVILEGE_H
#define RECORD_KERNEL_PRIVILEGE_H

#include "base/error.h"

/* Whether a CAP_* is in the effective set. */
bool privilege_has(int capability);

/* If the error is the kernel's refusal for lack of privilege, says so in it and returns true. */
bool privilege_explain(struct error *error);

/* The same for an error of perf_event_open(), which has rules of its own. */
void privilege_explain_perf(struct error *error);

#endif

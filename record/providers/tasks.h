/* The translators from a task_struct, and from a CPU's number. */
#ifndef RECORD_PROVIDERS_TASKS_H
#define RECORD_PROVIDERS_TASKS_H

#include "record/providers/traced.h"

extern const struct translator psinfo_translator, lwpsinfo_translator, cpuinfo_translator;

/* R0 = the resident bytes of the process of the typed task in a register. */
void emit_resident_bytes(struct emitter *e, int task);

#endif

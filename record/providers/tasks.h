/* The translators from a task_struct, and from a CPU's number. */
#ifndef RECORD_PROVIDERS_TASKS_H
#define RECORD_PROVIDERS_TASKS_H

#include "record/providers/traced.h"

extern const struct translator psinfo_translator, lwpsinfo_translator, cpuinfo_translator;

/* The members of curlwpsinfo that a thread's record does not hold. */
extern const struct translator thread_state_translator;

#endif

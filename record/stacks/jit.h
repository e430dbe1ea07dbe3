/* The names of one process's generated code, from the perf-PID.map in its own /tmp. */
#ifndef RECORD_STACKS_JIT_H
#define RECORD_STACKS_JIT_H

#include "symbolize/symbol_table.h"

struct jit_source;

/* Holds on to the process's /tmp; the map may appear there later. NULL when memory runs out. */
struct jit_source *jit_source_open(uint32_t pid);
void jit_source_close(struct jit_source *source);

/* Reads the map again unless that was done for this `turn`. Valid until the next call, or NULL. */
const struct symbol *jit_source_find(struct jit_source *source, uint64_t address, uint64_t turn);

#endif

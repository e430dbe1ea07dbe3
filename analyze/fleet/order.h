/* Whether a program can run over each recording apart, with its aggregations merged afterwards. */
#ifndef ANALYZE_FLEET_ORDER_H
#define ANALYZE_FLEET_ORDER_H

#include "dlang/program.h"

/* If not, the error gives the clause and the reason. It depends on the program's text alone. */
bool fleet_is_mergeable(const struct d_program *program, struct error *error);

/* Whether one event of a mergeable program can affect a later one of the same recording. */
bool fleet_keeps_state(const struct d_program *program);

/* Equal for two compilations that mean the same, whatever capture each was compiled against. */
uint64_t fleet_meaning_of(const struct d_program *program);

/* Equal for programs whose aggregations can be merged. */
uint64_t fleet_shape_of(const struct d_program *program);

#endif

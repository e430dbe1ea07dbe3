/* The state that the kernel side keeps for a program: marks, and shadows of variables. */
#ifndef RECORD_PLAN_SHADOWS_H
#define RECORD_PLAN_SHADOWS_H

#include "record/plan/code.h"

/* Makes the map of shadows, with what BEGIN assigns. */
bool shadows_prepare(struct plan *plan, struct machine *machine, struct error *error);

/* R0 = a variable's shadow, or the hash that stands for a string or for an array's keys. */
void shadows_emit_value(struct code *c, const struct term *term);

/* An enabling's `emit_last`. */
void shadows_emit_updates(struct emitter *e, const struct enabling *enabling);

#endif

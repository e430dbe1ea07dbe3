/* The events that a window carries, for a copy of it that starts later. */
#ifndef EDIT_CARRY_H
#define EDIT_CARRY_H

#include "edit/edit.h"
#include "format/reader.h"

/* Fills `out` as edit_carry() would have if the window in `paths` had started at `time`. */
bool carry_until(struct capture_strings paths, const struct capture_status *window, uint64_t time,
                 struct buffer *out, struct error *error);

#endif

/* The two forms of `dttool info`. Failure shows in `out`. */
#ifndef EDIT_INSPECT_INFO_H
#define EDIT_INSPECT_INFO_H

#include "edit/inspect/inventory.h"

/* `lists_all` includes the probes that never fired. */
void info_as_text(const struct inventory *inventory, bool lists_all, struct buffer *out);
void info_as_json(const struct inventory *inventory, struct buffer *out);

/* A time of the capture on the recorded host's wall clock: "2026-03-01T03:12:45.250+01:00". */
void info_add_date(struct buffer *out, const struct capture_info *info, uint64_t time);

#endif

/*
 * Reads one recording to its end, and appends a report on it to `out`. The paths are its files, a
 * directory of them, or - for standard input. Text from the capture is escaped. If memory runs out
 * while the report is written, that shows in `out`.
 */
#ifndef EDIT_INSPECT_H
#define EDIT_INSPECT_H

#include "base/buffer.h"
#include "base/error.h"
#include "format/model.h"

struct inspect_style {
    bool json;
    bool lists_all; /* the text also has the probes that never fired, as JSON always does */
};

/* Who recorded what, how many events and losses there are, and which data is sensitive. */
bool inspect_info(struct capture_strings paths, struct inspect_style style, struct buffer *out,
                  struct error *error);

/*
 * Decodes every column, lists the damage and the losses, and says whether there were none. Unless
 * `label` is NULL, it starts each line. Damage that keeps the capture from opening is a failure,
 * with the code EBADMSG.
 */
bool inspect_verify(struct capture_strings paths, const char *label, struct buffer *out,
                    bool *is_whole, struct error *error);

#endif

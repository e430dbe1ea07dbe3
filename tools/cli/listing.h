/* The table of -l, laid out as dtrace(8) does. */
#ifndef TOOLS_CLI_LISTING_H
#define TOOLS_CLI_LISTING_H

#include "base/buffer.h"
#include "format/model.h"

void cli_listing_header(struct buffer *out);

/* Uses the probe's id and names, and under -v the types of its arguments. */
void cli_listing_row(struct buffer *out, const struct capture_probe *probe, bool verbose);

#endif

#ifndef ANALYZE_QUERY_ADVICE_H
#define ANALYZE_QUERY_ADVICE_H

#include "dlang/compile.h"
#include "format/model.h"

/*
 * Appends the dtrec command that made the capture, with what it takes to record the request's needs
 * as well. `info` may be NULL. If the request is the capture's own program, give it no sources.
 */
void advice_record_command(const struct d_request *request, const struct capture_info *info,
                           struct buffer *out);

#endif

#ifndef ANALYZE_QUERY_ADVICE_H
#define ANALYZE_QUERY_ADVICE_H

#include "dlang/compile.h"
#include "format/model.h"

/*
 * Appends the dtrec command that records what the request needs, from the same processes as the
 * capture did. `info` may be NULL.
 */
void advice_record_command(const struct d_request *request, const struct capture_info *info,
                           struct buffer *out);

#endif

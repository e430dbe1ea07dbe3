#ifndef RECORD_STACKS_TRACE_H
#define RECORD_STACKS_TRACE_H

#include "format/model.h"

/* A stack as addresses, innermost first. Those after the first are return addresses. */
struct trace {
    uint32_t depth;
    enum capture_stack_end end;
    uint64_t addresses[CAPTURE_MAX_FRAMES];
};

#endif

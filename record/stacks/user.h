/* User stacks and addresses, from raw bytes to frames with names. */
#ifndef RECORD_STACKS_USER_H
#define RECORD_STACKS_USER_H

#include "record/stacks/images.h"
#include "record/stacks/trace.h"
#include "symbolize/spaces.h"

/* The process of the event being finished. */
struct user_view {
    const struct space *space; /* NULL if nothing is known of it */
    struct finishing *event;
    uint64_t turn; /* changes when JIT maps should be read again */
};

void user_unwind(const struct user_view *view, const struct taken *taken, uint32_t limit,
                 struct trace *trace);

/* Embeds what names the address. For a return address, that is the call before it. */
struct capture_frame user_frame(const struct user_view *view, uint64_t address,
                                bool is_return_address);

#endif

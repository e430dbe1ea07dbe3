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
    uint64_t poll; /* counts calls of stacks_poll(); files that grow are read once for each */
    const struct patience *patience; /* for what is read in the background */
    struct perf_maps *perf_maps;
    struct map *noted_images; /* the keys of those that the user has been told about */
};

/* Adds to an empty trace at most `limit` machine frames, and the interpreted ones among them. */
void user_unwind(const struct user_view *view, const struct taken *taken, uint32_t limit,
                 struct trace *trace);

/* Adds the tagged frames that one machine frame stands for. */
void user_add_frames(const struct user_view *view, struct trace_frame frame, struct trace *trace);

/* Embeds what names a frame of any kind but the kernel's. */
struct capture_frame user_frame(const struct user_view *view, const struct trace_frame *frame);

/* For runtimes: embeds the mapping of an image that is embedded, and gives an address's frame. */
struct capture_frame user_mapped_frame(const struct user_view *view, const struct mapping *mapping,
                                       uint64_t address);

#endif

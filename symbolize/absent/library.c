/*
 * With ELFUTILS=no, this folder stands in for all of symbolize/ but the address spaces. The names
 * that a capture holds need none of it.
 */
#include "symbolize/debug/library.h"

struct debug_library *debug_library_open(const struct debug_sources *sources,
                                         const struct notes *notes, struct error *error)
{
    (void)sources, (void)notes;
    error_begin(error, 0, "cannot read debug files: this program was built without elfutils");
    error_add_detail(
        error, "leave out --debug-dir, --debuginfod and --perf-map, or build without ELFUTILS=no");
    return NULL;
}

void debug_library_close(struct debug_library *library)
{
    (void)library;
}

void debug_library_describe(struct debug_library *library, const struct capture_file *file,
                            uint64_t offset,
                            void (*visit)(void *context, const struct debug_frame *frame),
                            void *context)
{
    (void)library, (void)file, (void)offset, (void)visit, (void)context;
}

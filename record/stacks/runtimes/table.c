#include "record/stacks/runtimes/runtime.h"

extern const struct runtime python_runtime, ruby_runtime, go_runtime, hotspot_runtime,
    perf_map_runtime;

/* Frames are offered in this order. Perf maps accept all generated code, so they come last. */
static const struct runtime *const runtimes[] = {
    &python_runtime, &ruby_runtime, &go_runtime, &hotspot_runtime, &perf_map_runtime,
};

bool runtimes_attach(struct image *image, uint32_t pid)
{
    for (size_t i = 0; i < COUNT_OF(runtimes); i++) {
        struct attached_runtime attached = {.runtime = runtimes[i]};
        if (!attached.runtime->attach(image, pid, &attached.state))
            return false;
        if (attached.state && !VECTOR_PUSH(&image->runtimes, attached)) {
            attached.runtime->detach(attached.state);
            return false;
        }
        if (attached.state && attached.runtime->is_interpreter)
            image->interpreter = attached.state;
        image->is_perishable |= attached.state && attached.runtime->reads_process;
    }
    return true;
}

void runtimes_detach(struct image *image)
{
    VECTOR_EACH(attached, &image->runtimes)
        attached->runtime->detach(attached->state);
    VECTOR_FREE(&image->runtimes);
}

/* The probes that an engine knows: its own, and those of the capture. */
#ifndef ANALYZE_ENGINE_PROBES_H
#define ANALYZE_ENGINE_PROBES_H

#include "analyze/engine/share.h"
#include "analyze/engine/state.h"
#include "format/probes.h"

enum {
    ERROR_ARGUMENT_COUNT = 6
};

/* Makes BEGIN, END, ERROR, census:::unfinished and the program's ticks. False when memory runs out.
 */
bool engine_probes_open(struct engine *engine);
void engine_probes_close(struct engine *engine);

/* Compiles the probe on first use. NULL after a failure, which is in `engine->error`. */
const struct compiled_probe *engine_compiled_probe(struct engine *engine,
                                                   const struct capture_probe *probe);

/* Runs one of the engine's own probes for the firing in `engine->now`. */
void engine_run_own_probe(struct engine *engine, size_t index);

/* Whether no capture holds the probe's events, so that no fact can be said to be missing. */
static inline bool engine_probe_is_own(const struct capture_probe *probe)
{
    return capture_probe_is(probe, PROBE_IS_ANALYZERS);
}

#endif

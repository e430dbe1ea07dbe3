/*
 * Lets one engine run the events of several recordings. Global variables, aggregations and output
 * are common to them. Each origin has its own probes, threads, self-> variables, ids and clock.
 */
#ifndef ANALYZE_ENGINE_ORIGINS_H
#define ANALYZE_ENGINE_ORIGINS_H

#include "analyze/engine/engine.h"

struct engine_origin;

/* It lasts as long as the engine. `timestamp` will be its events' times plus `clock_shift`. */
struct engine_origin *engine_add_origin(struct engine *engine, const struct capture_info *info,
                                        uint64_t clock_shift, struct error *error);

/* Probes, rounds, losses and events are that origin's from now on. BEGIN, END and ticks need NULL.
 */
void engine_visit(struct engine *engine, struct engine_origin *origin);

/* For the engine itself. */
void engine_origins_mark(const struct engine *engine);
void engine_origins_close(struct engine *engine);

#endif

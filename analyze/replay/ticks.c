#include "analyze/replay/ticks.h"

#include <stdlib.h>

static uint64_t saturating_add(uint64_t a, uint64_t b)
{
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

static void find_first(struct ticks *ticks)
{
    ticks->next = TIME_NEVER;
    for (size_t i = 0; i < ticks->count; i++) {
        if (ticks->items[i].next < ticks->next) {
            ticks->next = ticks->items[i].next;
            ticks->first = i;
        }
    }
}

bool ticks_open(struct ticks *ticks, const struct engine *engine, uint64_t start_time,
                struct error *error)
{
    size_t count = engine_tick_count(engine);
    *ticks = (struct ticks){.items = calloc(count + 1, sizeof *ticks->items), .count = count};
    if (!ticks->items)
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        uint64_t period = engine_tick_period(engine, i);
        ticks->items[i] = (struct tick){period, saturating_add(start_time, period)};
    }
    find_first(ticks);
    return true;
}

void ticks_close(struct ticks *ticks)
{
    free(ticks->items);
}

bool ticks_fire(struct ticks *ticks, struct engine *engine)
{
    struct tick *tick = &ticks->items[ticks->first];
    bool running = engine_fire_tick(engine, ticks->first, tick->next);
    tick->next = saturating_add(tick->next, tick->period);
    find_first(ticks);
    return running;
}

uint64_t ticks_due(const struct ticks *ticks, uint64_t time)
{
    uint64_t due = 0;
    for (const struct tick *tick = ticks->items; tick < ticks->items + ticks->count; tick++)
        if (tick->next <= time)
            due = saturating_add(due, (time - tick->next) / tick->period + 1);
    return due;
}

void ticks_skip(struct ticks *ticks, uint64_t time)
{
    for (struct tick *tick = ticks->items; tick < ticks->items + ticks->count; tick++)
        if (tick->next <= time)
            tick->next = saturating_add(time - (time - tick->next) % tick->period, tick->period);
    find_first(ticks);
}

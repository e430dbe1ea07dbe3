/* Output that is held back until commit() shows it or discard() drops it. Ids count from 1. */
#ifndef ANALYZE_ENGINE_SPECULATIONS_H
#define ANALYZE_ENGINE_SPECULATIONS_H

#include "base/buffer.h"
#include "base/vector.h"
#include "dlang/options.h"

struct speculation {
    bool is_active;
    struct buffer held;
};

struct speculations {
    VECTOR(struct speculation) all; /* by id - 1 */
    size_t lowest_free;             /* all before it are active */
    uint64_t most, most_bytes;
    uint64_t current; /* what the clause under way gave to speculate(), or 0 */
    uint64_t refused, drops;
};

void speculations_init(struct speculations *speculations, const struct d_options *options);
void speculations_free(struct speculations *speculations);

/* The lowest free id, or 0 if there is none. False when memory runs out. */
bool speculations_start(struct speculations *speculations, uint64_t *id);

/* NULL unless the speculation is active. */
struct buffer *speculations_held(struct speculations *speculations, uint64_t id);

/* The speculation must be active. */
void speculations_end(struct speculations *speculations, uint64_t id);

#endif

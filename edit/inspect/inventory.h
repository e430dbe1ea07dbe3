/* One pass over a capture that counts what it holds, and collects its damage and loss. */
#ifndef EDIT_INSPECT_INVENTORY_H
#define EDIT_INSPECT_INVENTORY_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/map.h"
#include "base/vector.h"
#include "format/reader.h"

enum {
    INVENTORY_MOST_LISTED = 100, /* of damage and of loss; the totals count all */
};

struct inventory {
    struct capture_reader *reader;
    VECTOR(uint64_t) counts; /* events, by probe index */
    uint64_t event_count, round_count, segment_count;
    struct map pids;
    uint32_t sensitive; /* a set of enum capture_redaction: present, and not redacted */
    bool has_symbols;

    VECTOR(struct capture_loss) losses;
    uint64_t loss_count, lost_events;
    struct map lost_by_probe; /* by probe index: the events that are known to be its own */
    VECTOR(const char *) damage;
    uint64_t damage_count;
    VECTOR(const char *) gaps; /* between files that do not follow each other */
    uint64_t gap_count;

    struct arena arena;
    bool out_of_memory;
    uint64_t serial;
    uint32_t threads_seen;
};

struct sensitive_kind {
    enum capture_redaction kind;
    const char *key, *description;
};

extern const struct sensitive_kind sensitive_kinds[7];

/* `decodes` also checks every column. The inventory must not move; free it either way. */
bool inventory_take(struct inventory *inventory, struct capture_strings paths, bool decodes,
                    struct error *error);

/* "ring_full" and the like. */
const char *inventory_loss_key(const struct capture_loss *loss);

/* The one probe that lost the events, or NULL. */
const struct capture_probe *inventory_loss_probe(const struct inventory *inventory,
                                                 const struct capture_loss *loss);
void inventory_name_lost_probe(const struct capture_probe *probe, const struct capture_loss *loss,
                               struct buffer *out);

/* One line, without its end: how many, of which probe, on which CPU, when and why. */
void inventory_describe_loss(const struct inventory *inventory, const struct capture_loss *loss,
                             struct buffer *out);

void inventory_free(struct inventory *inventory);

#endif

/*
 * One site may serve hundreds of probes, but few of them differ in their filter or their facts.
 * So equal pieces of code are shared, and a table indexed by the site's key says which to run.
 */
#ifndef RECORD_BPF_ROUTES_H
#define RECORD_BPF_ROUTES_H

#include "base/interner.h"
#include "base/map.h"
#include "record/bpf/site.h"

enum {
    SHARED_FILE_COUNT = 2,
    NO_SHARED_FILE = UINT8_MAX,
};

struct route {
    uint32_t number;
    uint32_t room; /* 0 if no probe is enabled here */
    uint16_t filter, facts;
    uint16_t flags;
    uint16_t goes_on;                 /* a later site of the program has this key too */
    uint8_t files[SHARED_FILE_COUNT]; /* the fields of the descriptors that shared code describes */
};

struct code_pieces {
    void (*emit)(struct emitter *e, const struct enabling *enabling);
    struct interner distinct;
    VECTOR(const struct enabling *) examples; /* one for each */
};

struct routes {
    struct route *table;
    uint32_t count;
    int fd;
    uint32_t shared_files; /* the most that any route has */
    struct code_pieces filters, facts;
};

/*
 * For the first of the sites. The others follow it in its program, and get their keys as it does.
 * `numbers` maps the address of each enabling to the number that its records carry. Free the
 * routes after a failure too.
 */
bool routes_build(struct routes *routes, struct site *const *sites, size_t site_count,
                  struct machine *machine, const struct map *numbers, struct error *error);
void routes_free(struct routes *routes);

/* Whether an event of the enabling is sure to take no more than `most` bytes of a ring. */
bool routes_check_room(const struct enabling *enabling, uint32_t most, struct error *error);

bool routes_filter_by_state(const struct routes *routes);
/* Whether one jump might not reach across both the filters and the facts. */
bool routes_are_long(const struct routes *routes);

/* Finds the route of the key in R0, which the rest need, or ends the program. */
void emit_find_route(struct emitter *e, const struct routes *routes);

#define EMIT_FROM_ROUTE(e, routes, to, member)                     \
    emit_from_route(e, routes, to, offsetof(struct route, member), \
                    sizeof((struct route *)0)->member)
void emit_from_route(struct emitter *e, const struct routes *routes, int to, size_t offset,
                     size_t size);

void emit_routed_filter(struct emitter *e, const struct routes *routes);
void emit_routed_facts(struct emitter *e, const struct routes *routes);

#endif

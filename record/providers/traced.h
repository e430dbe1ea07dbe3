/*
 * Providers that are tables over the kernel's tracepoints, and so work on a locked-down kernel.
 *
 * A row says how one tracepoint fires one probe. Argument N is left in slot N, and recorded as
 * argN. If it has a translator, each of its members is recorded too, as "args[N]->member".
 */
#ifndef RECORD_PROVIDERS_TRACED_H
#define RECORD_PROVIDERS_TRACED_H

#include "record/bpf/fileinfo.h"
#include "record/providers/provider.h"

struct member {
    const char *name;
    /*
     * Its `slot` becomes that of the argument. Without an `emit` it is an integer, and `data` is a
     * chain for emit_member() from the translator's structure.
     */
    struct fact fact;
    bool is_costly; /* a row that `is_hot` takes it only when the program names it */
};

struct translator {
    const char *type;      /* "psinfo_t *" */
    const char *structure; /* the kernel's struct that the slot points to, with its type known */
    const struct member *members;
    size_t member_count;
    /* Makes it a fileinfo_t, as in struct file_source. `members` then replace those so named. */
    void (*emit_file)(struct emitter *e, const struct file_source *source);
    bool has_socket; /* with the members that describe a socket */
};

enum {
    TRACED_MAX_ARGUMENTS = 8
};

/* Where an argument comes from. By default the row's `emit` fills its slot. */
#define FROM_TRACEPOINT(n) ((n) + 1)

struct traced_argument {
    int source;
    const char *type; /* or NULL, with a translator */
    const struct translator *translator;
    const struct fact *text; /* makes args[N] a string, which this takes from the slot */
};

struct traced_probe {
    const char *name; /* neighbouring rows of one name are one probe, with the first's arguments */
    const char *tracepoint; /* a row whose tracepoint this kernel lacks is left out */
    /* Optional. Runs with the context in R1 once the other slots are filled; may end the program.
     */
    void (*emit)(struct emitter *e);
    struct traced_argument arguments[TRACED_MAX_ARGUMENTS];
    int thread; /* FROM_TRACEPOINT() if the event belongs to that task, not the current one */
    bool recalls_stacks; /* the provider finds that task's stacks; otherwise they are not taken */
    bool is_hot;
    enum glance glance;
    bool is_fragile;              /* see struct site */
    const struct site_kind *kind; /* optional; built on the two functions below */
    uint32_t detail;              /* for `emit`, which finds the row in the site's `data` */
};

void traced_emit_task(struct emitter *e);
void traced_emit_arguments(struct emitter *e);

/*
 * The `kind` of a row in which a thread or an interrupt acts on the task that is argument 0: see
 * emit_choose_actor(). If `detail` is not 0, the cause becomes the argument of that number.
 */
extern const struct site_kind traced_actor_kind;

struct traced_provider {
    const char *name;
    const struct traced_probe *rows;
    size_t row_count;
    const char *always_current; /* a member of curlwpsinfo that every probe records, or NULL */
};

bool traced_offer(const struct traced_provider *provider, struct provider_context *context,
                  struct error *error);
/* A provider's `offer`, for all the rows of its `table`. */
bool traced_offer_table(struct provider_context *context, const struct probe_pattern *pattern,
                        struct error *error);

/* A provider's `place`. Sites are attached, and so fire, in the order of the table. */
bool traced_place(struct provider_context *context, struct enabling *const *enablings, size_t count,
                  struct sites *sites, struct error *error);

/* The fact of a name such as "curlwpsinfo->pr_pri", which any probe can give. False if none. */
bool traced_current_fact(struct arena *arena, const char *name, struct fact *fact);

const struct traced_probe *traced_first_row(const struct probe *probe);

/* Whether the kernel has the row's tracepoint. Without its types, that is assumed. */
bool traced_is_present(struct kernel_types *kernel, const struct traced_probe *row);

/* Adds the site of one row. `enabling` may be NULL. */
bool traced_place_row(const struct traced_probe *row, const struct enabling *enabling,
                      struct sites *sites, struct error *error);

/* to = the tracepoint's argument `index`, with its type. */
void emit_tracepoint_argument(struct emitter *e, int to, int index);
/* On sched_exit_tp: ends the program if the scheduler made no switch. */
void emit_require_switch(struct emitter *e);
/* Fills a slot from a register, or with a constant. */
void emit_fill_slot(struct emitter *e, int slot, int from);
void emit_fill_slot_constant(struct emitter *e, int slot, int32_t value);
/* For a member's `emit`: to = its argument. */
void emit_member_source(struct emitter *e, int to, const struct fact *fact);

#endif

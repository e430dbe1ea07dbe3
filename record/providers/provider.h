/* One descriptor for each provider. record/providers/table.c lists them. */
#ifndef RECORD_PROVIDERS_PROVIDER_H
#define RECORD_PROVIDERS_PROVIDER_H

#include "base/arena.h"
#include "base/notes.h"
#include "record/bpf/site.h"

/* Globs; "" matches everything. */
struct probe_pattern {
    const char *provider, *module, *function, *name;
};

/* Takes probes one at a time. They last only for the call, and have no facts. */
struct probe_lister {
    void (*visit)(void *context, const struct probe *probe);
    void *context;
    bool wants_arguments;
};

/* What a provider works with. Neither `offer` nor `place` may need privilege or attach anything. */
struct provider_context {
    struct arena *arena;         /* lasts as long as the recording */
    struct kernel_types *kernel; /* NULL if the kernel has no BTF */
    const struct notes *notes;
    const struct scope_options *scope;
    uint32_t first_id;
    const struct traced_provider *table;
    /* While set, a provider that `numbers_probes` may hand its probes here and keep none. */
    const struct probe_lister *lister;
    void *state;                   /* the provider's own, NULL at first */
    VECTOR(struct probe *) probes; /* all that it has offered */
    /* Named among the capture's other probes, though they were never offered. */
    VECTOR(struct probe *) published;
};

/* What has appeared while recording. */
struct probe_news {
    VECTOR(const struct probe *) probes; /* offered, and matched by an earlier pattern */
    VECTOR(const struct enabling *)
    /* These need no attaching: a shared enabling's program serves them already. */
    process_probes;
};

struct provider {
    /* NULL if it makes up its names, as pid does. It is asked only if no other has a match. */
    const char *name;
    uint32_t first_id;   /* its probes are numbered from here, in the order offered */
    bool numbers_probes; /* instead, it gives each an `id` that counts from `first_id` */

    const struct traced_provider *table; /* optional: see traced.h */

    /*
     * Adds, with provider_offer(), the probes that may match the pattern and that it has not yet
     * offered; more do no harm. An error says why the provider is unavailable.
     */
    bool (*offer)(struct provider_context *context, const struct probe_pattern *pattern,
                  struct error *error);

    /* Adds the sites for its enabled probes. It may replace the way that a fact is taken. */
    bool (*place)(struct provider_context *context, struct enabling *const *enablings, size_t count,
                  struct sites *sites, struct error *error);
    /* Instead of `place`, where the probes have nothing to do with each other. */
    bool (*place_one)(struct provider_context *context, struct enabling *enabling,
                      struct sites *sites, struct error *error);

    /*
     * Both or neither. `watch` may set a descriptor that is readable when `look` has work that
     * should not wait. `look` appends to the news.
     */
    bool (*watch)(struct provider_context *context, const struct machine *machine, int *fd,
                  struct error *error);
    bool (*look)(struct provider_context *context, struct probe_news *news, struct error *error);

    /* Optional. Frees `state`. */
    void (*close)(struct provider_context *context);
};

/* Copies the probe, but not what it points to. `owner` and `id` are filled in later. */
bool provider_offer(struct provider_context *context, const struct probe *probe,
                    struct error *error);

/*
 * The capture names a probe that exists but cannot be placed. Where functions are too many to list,
 * it says what was asked for instead. The strings are not copied. False when memory runs out.
 */
bool provider_publish_name(struct provider_context *context, const struct probe_pattern *name);
bool provider_publish_request(struct provider_context *context,
                              const struct probe_pattern *pattern);

bool probe_matches(const struct probe *probe, const struct probe_pattern *pattern);

/* Ends with NULL. */
extern const struct provider cpc_provider, fbt_provider, lockstat_provider, proc_provider,
    sched_provider, sdt_provider, sysinfo_provider, vminfo_provider;
extern const struct provider long_wait_provider, oom_provider, throttle_provider;
extern const struct provider fsinfo_provider, io_provider, ip_provider, tcp_provider, udp_provider;
extern const struct provider *const provider_table[];

extern const struct provider census_provider, profile_provider, sample_provider, syscall_provider,
    user_provider;

#endif

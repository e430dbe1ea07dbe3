#include "record/bpf/bundles.h"

#include "base/thread_pool.h"
#include "record/bpf/program.h"

enum {
    MOST_HELPERS = 3
};

struct bundle {
    VECTOR(struct site *) sites;
    struct prepared_program program;
    struct error ignored;
    int fd;
};

struct bundles {
    struct bundle *items;
    size_t count, capacity;
};

/*
 * Whether the site can share a program: it is a required tracepoint with no callbacks of its own.
 */
static bool is_plain(const struct site *site)
{
    const struct site_kind *kind = site->kind;
    return kind->program_type == BPF_PROG_TYPE_TRACING && kind->attach_type == BPF_TRACE_RAW_TP &&
           !kind->attach && !kind->start && !kind->fallback && !kind->emit_ending &&
           !site->is_optional;
}

static bool is_beside(const struct site *site, const struct site *other)
{
    return site->btf_id == other->btf_id && site->btf_fd == other->btf_fd;
}

/*
 * The bundle that sites[at] can join, or NULL. The sites of a tracepoint must fire in their order,
 * so it can only be the bundle that ends with the previous site of the same tracepoint.
 */
static struct bundle *find_open(const struct bundles *bundles, struct site *const *sites, size_t at)
{
    size_t after = at;
    while (after > 0 && !is_beside(sites[after - 1], sites[at]))
        after--;
    VECTOR_EACH(bundle, bundles)
        if (after > 0 && bundle->sites.items[bundle->sites.count - 1] == sites[after - 1])
            return bundle;
    return NULL;
}

static bool gather(struct bundles *bundles, struct site *const *sites, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!is_plain(sites[i]))
            continue;
        struct bundle *bundle = find_open(bundles, sites, i);
        if (!bundle) {
            if (!VECTOR_PUSH(bundles, (struct bundle){.fd = -1}))
                return false;
            bundle = &bundles->items[bundles->count - 1];
        }
        if (!VECTOR_PUSH(&bundle->sites, sites[i]))
            return false;
    }
    return true;
}

static void verify(void *context, size_t index)
{
    struct bundle *bundle = (struct bundle *)context + index;
    struct program_target target = program_target_of(bundle->sites.items[0]);
    bundle->fd = load_prepared(&bundle->program, &target);
}

/* Emitting looks up the kernel's types, which only one thread may do. */
static void load_all(struct bundles *bundles, struct machine *machine, const struct map *numbers)
{
    VECTOR_EACH(bundle, bundles) {
        struct emitter e = {machine->kernel, machine, .error = &bundle->ignored};
        program_emit(&e, bundle->sites.items, bundle->sites.count, machine, numbers);
        load_prepare(&bundle->program, &e);
    }
    size_t hands = MIN_OF(bundles->count, machine->rings.online_count);
    struct thread_pool *pool =
        hands > 1 ? thread_pool_open(MIN_OF(hands - 1, (size_t)MOST_HELPERS)) : NULL;
    thread_pool_run(pool, bundles->count, verify, bundles->items);
    thread_pool_close(pool);
}

bool bundles_load(struct site *const *sites, size_t count, struct machine *machine,
                  const struct map *numbers, struct error *error)
{
    struct bundles bundles = {0};
    bool ok = gather(&bundles, sites, count) || error_no_memory(error);
    if (ok)
        load_all(&bundles, machine, numbers);
    VECTOR_EACH(bundle, &bundles) {
        if (bundle->fd >= 0 && !machine_keep(machine, bundle->fd, error)) {
            ok = false;
        } else if (bundle->fd >= 0) {
            bundle->sites.items[0]->program_fd = bundle->fd;
            VECTOR_EACH(site, &bundle->sites)
                (*site)->is_bundled = true;
        }
        VECTOR_FREE(&bundle->sites);
    }
    VECTOR_FREE(&bundles);
    return ok;
}

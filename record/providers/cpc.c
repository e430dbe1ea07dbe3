/*
 * The cpc provider: a sample each time a counter has grown by a count. A probe is named
 * EVENT-MODE-COUNT, where the mode is user, kernel or all.
 */
#include <linux/perf_event.h>

#include "base/glob.h"
#include "record/providers/sampler.h"

/* Hardware events can come every nanosecond, and more interrupts than this starve the machine. */
enum {
    LEAST_HARDWARE_COUNT = 5000,
    LEAST_CLOCK_COUNT = 200000
};

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name, LEAST_HARDWARE_COUNT
#define CACHE_MISSES(cache)                                                                  \
    PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_RESULT_MISS << 16, \
        LEAST_HARDWARE_COUNT
#define SOFTWARE(name, least) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name, least

static const struct event {
    const char *name, *generic_name; /* perf's, and DTrace's if it has one */
    uint32_t type;
    uint64_t config, least_count;
} events[] = {
    {"cycles", "PAPI_tot_cyc", HARDWARE(CPU_CYCLES)},
    {"instructions", "PAPI_tot_ins", HARDWARE(INSTRUCTIONS)},
    {"branches", "PAPI_br_ins", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch_misses", "PAPI_br_msp", HARDWARE(BRANCH_MISSES)},
    {"cache_references", "PAPI_l3_tca", HARDWARE(CACHE_REFERENCES)},
    {"cache_misses", "PAPI_l3_tcm", HARDWARE(CACHE_MISSES)},
    {"stalled_cycles_frontend", "PAPI_stl_icy", HARDWARE(STALLED_CYCLES_FRONTEND)},
    {"stalled_cycles_backend", "PAPI_res_stl", HARDWARE(STALLED_CYCLES_BACKEND)},
    {"l1d_misses", "PAPI_l1_dcm", CACHE_MISSES(L1D)},
    {"l1i_misses", "PAPI_l1_icm", CACHE_MISSES(L1I)},
    {"dtlb_misses", "PAPI_tlb_dm", CACHE_MISSES(DTLB)},
    {"itlb_misses", "PAPI_tlb_im", CACHE_MISSES(ITLB)},
    {"cpu_clock", NULL, SOFTWARE(CPU_CLOCK, LEAST_CLOCK_COUNT)},
    {"page_faults", NULL, SOFTWARE(PAGE_FAULTS, 1)},
    {"minor_faults", NULL, SOFTWARE(PAGE_FAULTS_MIN, 1)},
    {"major_faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ, 1)},
    {"context_switches", NULL, SOFTWARE(CONTEXT_SWITCHES, 1)},
    {"cpu_migrations", NULL, SOFTWARE(CPU_MIGRATIONS, 1)},
};

static bool is_word(const char *word, const char *text, size_t length)
{
    return word && strlen(word) == length && strncmp(word, text, length) == 0;
}

/* A raw event is "r" and its code in hexadecimal, as for perf. */
static bool find_event(const char *name, size_t length, struct event *found)
{
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        *found = events[i];
        if (is_word(found->name, name, length) || is_word(found->generic_name, name, length))
            return true;
    }
    if (length < 2 || name[0] != 'r' || strspn(name + 1, "0123456789abcdefABCDEF") != length - 1)
        return false;
    *found = (struct event){name, NULL, PERF_TYPE_RAW, strtoull(name + 1, NULL, 16),
                            LEAST_HARDWARE_COUNT};
    return true;
}

static bool offer_name(struct provider_context *context, const char *name, struct error *error)
{
    struct event event;
    size_t length = strcspn(name, "-");
    if (name[length] != '-' || !find_event(name, length, &event))
        return true;
    const char *mode = name + length + 1;
    length = strcspn(mode, "-");
    struct sampler sampler = {event.type, event.config,
                              .excludes_user = is_word("kernel", mode, length),
                              .excludes_kernel = is_word("user", mode, length)};
    if (mode[length] != '-' ||
        !(sampler.excludes_user || sampler.excludes_kernel || is_word("all", mode, length)))
        return true;
    char *end;
    sampler.period = strtoull(mode + length + 1, &end, 10);
    if (*end != '\0' || sampler.period > INT64_MAX)
        return true;
    if (sampler.period < event.least_count)
        return error_set(error, "%s would sample too often; give it a count of at least %ju", name,
                         (uintmax_t)event.least_count);
    return sampler_offer(context, "cpc", name, &sampler, error);
}

/* One example of each event is offered only to a pattern that names the provider. */
static bool offer(struct provider_context *context, const struct probe_pattern *pattern,
                  struct error *error)
{
    if (glob_is_literal(pattern->name))
        return offer_name(context, pattern->name, error);
    for (size_t i = 0; pattern->provider[0] && i < COUNT_OF(events); i++) {
        const char *name = arena_printf(context->arena, "%s-all-%d", events[i].name,
                                        events[i].least_count > 1 ? 10000000 : 100);
        if (!name)
            return error_no_memory(error);
        if (!offer_name(context, name, error))
            return false;
    }
    return true;
}

const struct provider cpc_provider = {
    .name = "cpc",
    .first_id = 2500,
    .offer = offer,
    .place_one = sampler_place,
};

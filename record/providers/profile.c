/* The profile provider: samples of every CPU at any rate that a description names. */
#include <linux/perf_event.h>

#include "base/glob.h"
#include "base/units.h"
#include "record/providers/sampler.h"

#define PREFIX "profile-"

/* Much faster, and the interrupts alone would starve the machine. DTrace has the same limit. */
static const uint64_t shortest_period = 200 * NS_PER_US;

/* What wildcards and listings see. Primes keep clear of periodic work. */
static const char *const usual_names[] = {"profile-97",  "profile-199",  "profile-499",
                                          "profile-997", "profile-1999", "profile-4001",
                                          "profile-4999"};

static bool offer_name(struct provider_context *context, const char *name, struct error *error)
{
    struct sampler sampler = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK};
    if (strncmp(name, PREFIX, strlen(PREFIX)) != 0 ||
        !units_parse_period(name + strlen(PREFIX), &sampler.period))
        return true;
    if (sampler.period < shortest_period) {
        error_begin(error, 0, "%s would sample more than 5000 times a second", name);
        return error_hint(error, "use profile-4999 or a lower rate");
    }
    return sampler_offer(context, "profile", name, &sampler, error);
}

static bool offer(struct provider_context *context, const struct probe_pattern *pattern,
                  struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(usual_names); i++)
        if (!offer_name(context, usual_names[i], error))
            return false;
    return !glob_is_literal(pattern->name) || offer_name(context, pattern->name, error);
}

const struct provider profile_provider = {
    .name = "profile",
    .first_id = 2000,
    .offer = offer,
    .place_one = sampler_place,
};

/*
 * A capture lists the probes that it left out only for providers that it has some probe of. This
 * says what the other providers would have offered to a description.
 */
#include <stdio.h>

#include "analyze/replay/honesty.h"
#include "base/glob.h"
#include "base/probe_names.h"
#include "dlang/hints.h"

static const struct provider_row {
    const char *provider;
    const char *names; /* with a space after each */
} providers[] = {
    {"syscall", "entry return "},
    {"fbt", "entry return "},
    {"profile", "profile-97 profile-997 "},
    {"sched", "wakeup sleep preempt enqueue dequeue off-cpu on-cpu "},
    {"proc",
     "create lwp-create start lwp-start exec exec-success exec-failure lwp-exit exit signal-send "
     "signal-discard signal-handle signal-clear "},
    {"vminfo", "pgin pgpgin pgout pgpgout scan dfree as_fault maj_fault "},
    {"sysinfo",
     "pswitch inv_swtch cpumigrate intr syscall sysfork sysexec sysread syswrite readch writech "},
    {"lockstat", "adaptive-block adaptive-spin rw-block rw-spin spin-spin "},
    {"io", "start done wait-start wait-done "},
    {"fsinfo", "open close read write readdir seek fsync "},
    {"ip", "send receive "},
    {"tcp", "send receive state-change connect-request connect-established connect-refused "
            "accept-established accept-refused retransmit "},
    {"udp", "send receive "},
};

static bool is_listed(const struct catalog *catalog, const char *provider)
{
    for (uint32_t i = 0; i < catalog_probe_count(catalog); i++)
        if (strcmp(catalog_probe(catalog, i)->provider, provider) == 0)
            return true;
    VECTOR_EACH(probe, &catalog->passed_over)
        if (strcmp(probe->provider, provider) == 0)
            return true;
    return false;
}

/* A pattern for some functions, such as read*, is taken to mean those of the recorded providers. */
static bool offers(const struct provider_row *row, const struct d_description *description)
{
    if (!glob_matches(description->provider, row->provider) ||
        !glob_matches(description->function, "") ||
        !probe_module_matches(description->module, row->provider, "vmlinux"))
        return false;
    for (const char *at = row->names; *at; at += strcspn(at, " ") + 1) {
        char name[32];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(at, " "), at);
        if (glob_matches(description->name, name))
            return true;
    }
    return false;
}

const char *honesty_absent_provider(const struct catalog *catalog,
                                    const struct d_description *description)
{
    /* ::: asks for whatever was recorded. */
    if (strcmp(description->text, ":::") == 0 || description->id != 0)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(providers); i++)
        if (offers(&providers[i], description) && !is_listed(catalog, providers[i].provider))
            return providers[i].provider;
    return NULL;
}

bool honesty_machine_lacked(const struct catalog *catalog, const struct d_description *description)
{
    const char *provider = description->provider;
    if (description->id != 0 || !glob_is_literal(provider) || !*provider ||
        probe_is_in_process(provider) || catalog->info->lacks != 0)
        return false;
    /* These make up their probes, or have too many to list. */
    if (strcmp(provider, "profile") == 0 || strcmp(provider, "cpc") == 0 ||
        strcmp(provider, "fbt") == 0 || strcmp(provider, "sdt") == 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(providers); i++)
        if (strcmp(providers[i].provider, provider) == 0)
            return is_listed(catalog, provider);
    return d_hint_is_absent(description);
}

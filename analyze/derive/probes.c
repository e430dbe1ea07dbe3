/* The probes that can be derived. Each has the id and the arguments that dtrec gives it. */
#include <string.h>

#include "analyze/replay/catalog.h"
#include "base/glob.h"
#include "base/units.h"

enum {
    FIRST_RATE_ID = 2900,
    MOST_FIRINGS_PER_SAMPLE = 256,
};

struct made_field {
    const char *name;
    struct supply supply;
    enum capture_field_kind kind;
    uint32_t flags;
};

struct shape {
    struct capture_argument arguments[3];
    struct made_field fields[10];
};

#define THREAD_ADDRESS {SUPPLY_THREAD_ADDRESS, NULL}, .flags = FIELD_IS_KERNEL_ADDRESS

static const struct shape no_arguments;
static const struct shape one = {{{"uint64_t", 0}}, {{"arg0", .supply = {SUPPLY_ONE, NULL}}}};
static const struct shape result = {{{"uint64_t", 0}},
                                    {{"arg0", .supply = {SUPPLY_SOURCE, "arg0"}}}};
static const struct shape queued = {
    {{"lwpsinfo_t *", 0}, {"psinfo_t *", 1}, {"cpuinfo_t *", 2}},
    {
        {"arg0", .supply = THREAD_ADDRESS},
        {"arg1", .supply = THREAD_ADDRESS},
        {"arg2", .supply = {SUPPLY_CPU, NULL}},
        {"args[0]->pr_state", .supply = {SUPPLY_SOURCE, FIELD_NAME_STATE}},
        {"args[0]->pr_lwpid", .supply = {SUPPLY_TID, NULL}},
        {"args[0]->pr_addr", .supply = THREAD_ADDRESS},
        {"args[1]->pr_pid", .supply = {SUPPLY_PID, NULL}},
        {"args[1]->pr_fname", {SUPPLY_PROCESS_NAME, NULL}, FIELD_STRING, FIELD_IS_COMMAND},
        {"args[2]->cpu_id", .supply = {SUPPLY_CPU, NULL}},
    },
};

/* Recorded probes: those of a provider that have a name, and one of the functions if any. */
struct family {
    const char *text, *provider, *name;
    const char *functions[6];
};

static const struct family leaving = {"sched:::off-cpu", "sched", "off-cpu", {0}};
static const struct family arriving = {"sched:::on-cpu", "sched", "on-cpu", {0}};
static const struct family calls = {"syscall:::entry", "syscall", "entry", {0}};
static const struct family forks = {"proc:::create", "proc", "create", {0}};
static const struct family execs = {"proc:::exec-success", "proc", "exec-success", {0}};
static const struct family reads = {"the returns of read() and its kin",
                                    "syscall",
                                    "return",
                                    {"read", "readv", "pread64", "preadv", "preadv2"}};
static const struct family writes = {"the returns of write() and its kin",
                                     "syscall",
                                     "return",
                                     {"write", "writev", "pwrite64", "pwritev", "pwritev2"}};

/* A row without sources cannot be derived. It is here so that a wildcard is known to miss it. */
static const struct rule {
    uint32_t id;
    enum derived_firing firing;
    const char *provider, *name;
    const struct family *sources;
    const struct shape *shape;
} rules[] = {
    {3001, FIRES_IF_ASLEEP, "sched", "sleep", &leaving, &no_arguments},
    {3002, FIRES_IF_PREEMPTED, "sched", "preempt", &leaving, &no_arguments},
    {3005, FIRES_UNLESS_IDLE, "sched", "dequeue", &arriving, &queued},
    {3300, FIRES_ALWAYS, "sysinfo", "pswitch", &leaving, &one},
    {3301, FIRES_IF_PREEMPTED, "sysinfo", "inv_swtch", &leaving, &one},
    {3302, FIRES_ALWAYS, "sysinfo", "cpumigrate", NULL, NULL},
    {3303, FIRES_ALWAYS, "sysinfo", "intr", NULL, NULL},
    {3304, FIRES_ALWAYS, "sysinfo", "syscall", &calls, &one},
    {3305, FIRES_ALWAYS, "sysinfo", "sysfork", &forks, &one},
    {3306, FIRES_ALWAYS, "sysinfo", "sysexec", &execs, &one},
    {3307, FIRES_ALWAYS, "sysinfo", "sysread", &reads, &one},
    {3308, FIRES_ALWAYS, "sysinfo", "syswrite", &writes, &one},
    {3309, FIRES_IF_SUCCEEDED, "sysinfo", "readch", &reads, &result},
    {3310, FIRES_IF_SUCCEEDED, "sysinfo", "writech", &writes, &result},
};

static bool is_in_family(const struct family *family, const struct capture_probe *probe)
{
    bool has_function = !family->functions[0];
    for (const char *const *function = family->functions; *function; function++)
        has_function |= strcmp(*function, probe->function) == 0;
    return has_function && strcmp(family->name, probe->name) == 0 &&
           strcmp(family->provider, probe->provider) == 0;
}

static bool has_integer(const struct capture_probe *probe, const char *name)
{
    return capture_find_field(probe, name, FIELD_INTEGER) != CAPTURE_NO_FIELD;
}

static bool can_serve(const struct rule *rule, const struct capture_probe *source)
{
    bool reads_state = rule->firing == FIRES_IF_ASLEEP || rule->firing == FIRES_IF_PREEMPTED;
    for (const struct made_field *field = rule->shape->fields; field->name; field++)
        if (field->supply.kind == SUPPLY_SOURCE && !has_integer(source, field->supply.name))
            return false;
    return filter_is_of_thread(source->filter) &&
           (!reads_state || has_integer(source, FIELD_NAME_STATE));
}

/* The first source, or NULL unless all of them were recorded, under one filter. */
static const struct capture_probe *check_sources(const struct catalog *catalog,
                                                 const struct rule *rule)
{
    const struct capture_probe *first = NULL;
    if (!rule->sources || catalog->info->lacks)
        return NULL;
    VECTOR_EACH(probe, &catalog->passed_over)
        if (is_in_family(rule->sources, probe))
            return NULL;
    for (uint32_t i = 0; i < capture_reader_probe_count(catalog->reader); i++) {
        const struct capture_probe *probe = capture_reader_probe(catalog->reader, i);
        if (!is_in_family(rule->sources, probe))
            continue;
        first = first ? first : probe;
        if (!can_serve(rule, probe) || strcmp(probe->filter, first->filter) != 0)
            return NULL;
    }
    return first;
}

/* These describe the thread and not the probe, so they hold for another probe at that moment. */
static bool is_shared(const struct derived_probe *derived, const struct capture_field *field)
{
    bool is_of_thread = strcmp(field->name, FIELD_NAME_VTIMESTAMP) == 0 ||
                        glob_matches("cur*info->*", field->name) || field->kind == FIELD_STACK;
    if (!is_of_thread || field->kind > FIELD_STACK)
        return false;
    VECTOR_EACH(source, &derived->sources)
        if (capture_find_field(*source, field->name, field->kind) == CAPTURE_NO_FIELD)
            return false;
    return true;
}

static bool add_fields(struct derived_probe *derived, const struct shape *shape,
                       const struct capture_probe *first)
{
    bool ok = true;
    for (const struct made_field *made = shape->fields; ok && made->name; made++)
        ok = derived_add_field(derived,
                               (struct capture_field){made->name, made->kind, .flags = made->flags},
                               made->supply);
    for (uint32_t i = 0; ok && i < first->field_count; i++)
        if (is_shared(derived, &first->fields[i]))
            ok = derived_add_field(derived, first->fields[i],
                                   (struct supply){SUPPLY_SOURCE, first->fields[i].name});
    return ok;
}

static bool add_by_rule(struct catalog *catalog, const struct rule *rule,
                        struct capture_probe probe, const struct capture_probe *first)
{
    probe.index = catalog_probe_count(catalog);
    probe.filter = first->filter;
    probe.arguments = rule->shape->arguments;
    while (probe.argument_count < COUNT_OF(rule->shape->arguments) &&
           probe.arguments[probe.argument_count].type)
        probe.argument_count++;
    struct derived_probe *derived = derivations_add(&catalog->derivations, &probe);
    if (!derived)
        return false;
    derived->firing = rule->firing;
    derived->origin = rule->sources->text;
    for (uint32_t i = 0; i < capture_reader_probe_count(catalog->reader); i++) {
        const struct capture_probe *source = capture_reader_probe(catalog->reader, i);
        if (!is_in_family(rule->sources, source))
            continue;
        derived->probe.attach_time = MAX_OF(derived->probe.attach_time, source->attach_time);
        if (!VECTOR_PUSH(&derived->sources, source) ||
            !map_insert(&catalog->derivations.sources, i))
            return false;
    }
    return add_fields(derived, rule->shape, first);
}

static bool pass_over(struct catalog *catalog, const struct capture_probe *probe)
{
    VECTOR_EACH(known, &catalog->passed_over)
        if (strcmp(known->name, probe->name) == 0 && strcmp(known->provider, probe->provider) == 0)
            return true;
    return VECTOR_PUSH(&catalog->passed_over, *probe);
}

static struct capture_probe probe_of(const struct rule *rule)
{
    return (struct capture_probe){.id = rule->id,
                                  .provider = rule->provider,
                                  .module = "vmlinux",
                                  .function = "",
                                  .name = rule->name,
                                  .filter = "",
                                  .marks = ""};
}

static bool try_rule(struct catalog *catalog, const struct rule *rule,
                     const struct d_description *description)
{
    const struct capture_probe probe = probe_of(rule);
    if (!catalog_matches(description, &probe) || derivations_include(&catalog->derivations, &probe))
        return true;
    const struct capture_probe *first = check_sources(catalog, rule);
    return first ? add_by_rule(catalog, rule, probe, first) : pass_over(catalog, &probe);
}

/* 0 unless the name is that of a profile probe. */
static uint64_t sampling_period(const char *name)
{
    static const char prefix[] = "profile-";
    uint64_t period;
    bool is_rate = strncmp(name, prefix, strlen(prefix)) == 0 &&
                   units_parse_period(name + strlen(prefix), &period);
    return is_rate ? period : 0;
}

/* The recorded profile with the most samples. NULL also if one has the wanted rate already. */
static const struct capture_probe *best_profile(const struct capture_reader *reader,
                                                uint64_t wanted)
{
    const struct capture_probe *best = NULL;
    for (uint32_t i = 0; i < capture_reader_probe_count(reader); i++) {
        const struct capture_probe *probe = capture_reader_probe(reader, i);
        uint64_t period = sampling_period(probe->name);
        if (period == wanted)
            return NULL;
        if (period > 0 && period / wanted < MOST_FIRINGS_PER_SAMPLE &&
            (!best || period < sampling_period(best->name)))
            best = probe;
    }
    return best;
}

static bool try_rate(struct catalog *catalog, const struct d_description *description)
{
    uint64_t period = sampling_period(description->name);
    const struct capture_probe *source = period ? best_profile(catalog->reader, period) : NULL;
    if (!source)
        return true;
    struct capture_probe probe = *source;
    probe.index = catalog_probe_count(catalog);
    probe.id = FIRST_RATE_ID + probe.index - capture_reader_probe_count(catalog->reader);
    if (!(probe.name = arena_string(&catalog->derivations.arena, description->name)))
        return false;
    if (!catalog_matches(description, &probe))
        return true;
    struct derived_probe *derived = derivations_add(&catalog->derivations, &probe);
    bool ok = derived && VECTOR_PUSH(&derived->sources, source) &&
              map_insert(&catalog->derivations.sources, source->index);
    for (uint32_t i = 0; ok && i < source->field_count; i++)
        ok = derived_add_field(derived, source->fields[i],
                               (struct supply){SUPPLY_SOURCE, source->fields[i].name});
    if (ok) {
        derived->firing = FIRES_AT_RATE;
        derived->period = period;
        derived->source_period = sampling_period(source->name);
        derived->origin = source->name;
    }
    return ok;
}

/* Rules need their provider named: `syscall` alone is a slip for `syscall:::`, not sysinfo's. */
static bool may_derive(const struct d_description *description)
{
    bool may = sampling_period(description->name) > 0;
    for (const struct rule *rule = rules; !may && rule < rules + COUNT_OF(rules); rule++) {
        const struct capture_probe probe = probe_of(rule);
        may = description->provider[0] && catalog_matches(description, &probe);
    }
    return may;
}

bool derive_probes(struct catalog *catalog, const struct d_description *description,
                   struct error *error)
{
    if (!catalog->reader || !capture_reader_status(catalog->reader)->is_seekable ||
        !may_derive(description) || catalog_tally(catalog, description).builtin > 0)
        return true;
    for (uint32_t i = 0; i < capture_reader_probe_count(catalog->reader); i++)
        if (catalog_matches(description, capture_reader_probe(catalog->reader, i)))
            return true;
    bool ok = catalog_tally(catalog, description).recorded > 0 || try_rate(catalog, description);
    for (const struct rule *rule = rules; ok && rule < rules + COUNT_OF(rules); rule++)
        ok = try_rule(catalog, rule, description);
    return ok || error_no_memory(error);
}

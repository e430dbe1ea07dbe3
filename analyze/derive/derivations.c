#include "analyze/derive/derivations.h"

#include <ctype.h>
#include <string.h>

struct derived_probe *derivations_add(struct derivations *derivations,
                                      const struct capture_probe *probe)
{
    size_t count = MAX_OF(capture_reader_probe_count(derivations->reader), probe->index + 1);
    while (derivations->probes.count < count)
        if (!VECTOR_PUSH(&derivations->probes, NULL))
            return NULL;
    struct derived_probe *derived = ARENA_NEW(&derivations->arena, struct derived_probe);
    if (derived) {
        *derived = (struct derived_probe){.probe = *probe};
        derived->probe.field_count = 0;
    }
    return derivations->probes.items[probe->index] = derived;
}

bool derived_add_field(struct derived_probe *derived, struct capture_field field,
                       struct supply supply)
{
    /* What finds no room stays absent, which the honesty checks report. */
    if (derived->fields.count == CAPTURE_MAX_FIELDS)
        return true;
    if (!VECTOR_PUSH(&derived->supplies, supply) || !VECTOR_PUSH(&derived->fields, field))
        return false;
    derived->probe.fields = derived->fields.items;
    derived->probe.field_count++;
    return true;
}

static bool is_named(const struct capture_probe *probe, const char *provider, const char *function,
                     const char *name)
{
    return strcmp(probe->function, function) == 0 && strcmp(probe->name, name) == 0 &&
           strcmp(probe->provider, provider) == 0;
}

const struct capture_probe *derivations_find(const struct derivations *derivations,
                                             const char *provider, const char *function,
                                             const char *name)
{
    const struct capture_probe *found = NULL;
    for (uint32_t i = 0; i < capture_reader_probe_count(derivations->reader); i++) {
        const struct capture_probe *probe = capture_reader_probe(derivations->reader, i);
        if (!is_named(probe, provider, function, name))
            continue;
        if (found)
            return NULL;
        found = probe;
    }
    return found;
}

bool derivations_include(const struct derivations *derivations, const struct capture_probe *names)
{
    for (size_t i = derivations->probes.count; i-- > 0;) {
        const struct derived_probe *derived = derivations->probes.items[i];
        if (!derived || !derived->origin)
            break;
        if (is_named(&derived->probe, names->provider, names->function, names->name))
            return true;
    }
    return false;
}

static bool is_identity(const char *word, size_t size)
{
    static const char *const variables[] = {"pid", "tid", "uid", "gid", "execname", "procname"};
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (strlen(variables[i]) == size && strncmp(variables[i], word, size) == 0)
            return true;
    return false;
}

bool filter_is_of_thread(const char *filter)
{
    bool is_quoted = false;
    for (const char *at = filter; *at;) {
        size_t size = 0;
        while (isalnum((unsigned char)at[size]) || at[size] == '_')
            size++;
        if (size > 0 && !is_quoted && !isdigit((unsigned char)*at) && !is_identity(at, size))
            return false;
        is_quoted ^= *at == '"';
        at += size > 0 ? size : *at == '\\' && at[1] ? 2 : 1;
    }
    return true;
}

bool source_covers(const struct capture_probe *source, const struct capture_probe *probe)
{
    return source && (!source->filter[0] || (strcmp(source->filter, probe->filter) == 0 &&
                                             filter_is_of_thread(source->filter)));
}

static void note_estimate(const struct derived_probe *derived, const struct notes *notes)
{
    note(notes, "%s was not recorded, so it is estimated from %.40s: each sample counts %.3g times",
         derived->probe.name, derived->origin,
         (double)derived->source_period / (double)derived->period);
}

bool derivations_note(const struct derivations *derivations, bool explains,
                      const struct notes *notes)
{
    static const char *const facts[] = {
        "vtimestamp, from sched:::on-cpu and off-cpu",
        "fds[] at a call's return, from its entry",
        "stacks at sched:::on-cpu, from off-cpu",
    };
    bool has_estimate = false;
    VECTOR_EACH(each, &derivations->probes) {
        const struct derived_probe *derived = *each;
        if (derived && derived->firing == FIRES_AT_RATE) {
            note_estimate(derived, notes);
            has_estimate = true;
        } else if (derived && derived->origin && explains) {
            note(notes, "derived: %s:::%s, from %s", derived->probe.provider, derived->probe.name,
                 derived->origin);
        }
    }
    for (size_t i = 0; explains && i < COUNT_OF(facts); i++)
        if (derivations->facts & 1U << i)
            note(notes, "derived: %s", facts[i]);
    return has_estimate;
}

void derivations_clear(struct derivations *derivations)
{
    VECTOR_EACH(each, &derivations->probes) {
        if (*each) {
            VECTOR_FREE(&(*each)->fields);
            VECTOR_FREE(&(*each)->supplies);
            VECTOR_FREE(&(*each)->sources);
        }
    }
    VECTOR_FREE(&derivations->probes);
    map_free(&derivations->sources);
    arena_free(&derivations->arena);
    *derivations = (struct derivations){.reader = derivations->reader};
}

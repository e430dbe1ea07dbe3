#include "format/probes.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "base/probe_names.h"

#define FILE_FIELD_PREFIX "fds["

/* A probe has the flags of every row that it matches. NULL matches any text. */
static const struct flag_rule {
    const char *provider, *name;
    uint32_t flags;
} flag_rules[] = {
    {NULL, "entry", PROBE_IS_ENTRY},
    {NULL, "return", PROBE_IS_RETURN},
    {"syscall", NULL, PROBE_IS_SYSTEM_CALL},
    {"fbt", NULL, PROBE_IS_IN_FUNCTION},
    {"profile", NULL, PROBE_IS_TIMED},
    {"dtrace", NULL, PROBE_IS_OF_TRACER},
    {"dtrace", "sample", PROBE_IS_MEMORY_SAMPLE},
    {NULL, "on-cpu", PROBE_IS_ON_CPU},
};

static bool matches(const char *wanted, const char *text)
{
    return !wanted || strcmp(wanted, text) == 0;
}

uint32_t capture_probe_flags(const char *provider, const char *name)
{
    uint32_t flags = probe_is_of_pid_provider(provider) ? PROBE_IS_IN_FUNCTION : 0;
    for (const struct flag_rule *rule = flag_rules; rule < flag_rules + COUNT_OF(flag_rules);
         rule++)
        if (matches(rule->provider, provider) && matches(rule->name, name))
            flags |= rule->flags;
    return flags;
}

bool capture_probe_ends_thread(const struct capture_probe *probe)
{
    if (capture_probe_is(probe, PROBE_IS_SYSTEM_CALL | PROBE_IS_ENTRY))
        return matches("exit", probe->function) || matches("exit_group", probe->function);
    return matches("proc", probe->provider) &&
           (matches("lwp-exit", probe->name) || matches("exit", probe->name));
}

uint32_t capture_find_field(const struct capture_probe *probe, const char *name,
                            enum capture_field_kind kind)
{
    for (uint32_t i = 0; i < probe->field_count; i++)
        if (probe->fields[i].kind == kind && strcmp(probe->fields[i].name, name) == 0)
            return i;
    return CAPTURE_NO_FIELD;
}

struct file_field_name capture_file_field_name(uint32_t file, const char *member)
{
    struct file_field_name name;
    (void)snprintf(name.text, sizeof name.text, FILE_FIELD_PREFIX "%" PRIu32 "]%s%s", file,
                   member ? "." : "", member ? member : "");
    return name;
}

bool capture_is_file_field(const struct capture_field *field)
{
    return strncmp(field->name, FILE_FIELD_PREFIX, strlen(FILE_FIELD_PREFIX)) == 0;
}

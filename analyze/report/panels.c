#include "analyze/report/panels.h"

#include <inttypes.h>

#include "base/units.h"
#include "report_panels.h"

#define HEAT_MAP(title)                                                        \
    {                                                                          \
        VIEW_HEAT_MAP, title, .columns = { {"", UNIT_NANOSECONDS, "columns"} } \
    }

const struct panel report_panels[] = {
    {"activity", "Activity", activity_d, .subject = SUBJECT_RECORDED_EVENTS,
     .views = {{VIEW_ACTIVITY, "Events",
                .columns = {{"", UNIT_COUNT, "events"}, {"", UNIT_COUNT, "columns"}}}}},
    {"cpu", "CPU", cpu_d,
     .views = {{VIEW_FLAME, "CPU samples", .columns = {{"samples", UNIT_COUNT, "samples"}}}}},
    {"processes", "Processes", processes_d, .subject = SUBJECT_RECORDED_EVENTS, .is_narrow = true,
     .views = {{VIEW_TABLE, "Events by process", .keys = {{"Command"}, {"PID"}},
                .columns = {{"Events", UNIT_COUNT, "events"}}}}},
    {"probes", "Probes", probes_d, .subject = SUBJECT_RECORDED_EVENTS, .is_narrow = true,
     .views = {{VIEW_TABLE, "Events by probe", .keys = {{"Provider"}, {"Function"}, {"Name"}},
                .columns = {{"Events", UNIT_COUNT, "events"}}}}},
    {"syscalls", "System calls", syscalls_d,
     .views = {{VIEW_TABLE, "Time in system calls", .keys = {{"Call"}},
                .columns = {{"Total time", UNIT_NANOSECONDS, "total"},
                            {"Calls", UNIT_COUNT, "calls"},
                            {"Median", UNIT_NANOSECONDS, "median"},
                            {"99%", UNIT_NANOSECONDS, "p99"},
                            {"Longest", UNIT_NANOSECONDS, "longest"},
                            {"Latency", UNIT_NANOSECONDS, "latency"}}},
               HEAT_MAP("System call latency")}},
    {"errors", "Errors", errors_d,
     .views = {{VIEW_TABLE, "Failed system calls",
                .keys = {{"Command"}, {"Call"}, {"Error", UNIT_ERRNO}},
                .columns = {{"Failures", UNIT_COUNT, "failures"}}}}},
    {"scheduler", "Scheduler", scheduler_d,
     .views = {{VIEW_TABLE, "Time on a CPU", .keys = {{"Command"}},
                .columns = {{"Running", UNIT_NANOSECONDS, "running"},
                            {"Switches", UNIT_COUNT, "switches"},
                            {"Waiting for a CPU", UNIT_NANOSECONDS, "waiting"},
                            {"Longest wait", UNIT_NANOSECONDS, "longest"}}},
               HEAT_MAP("Run queue latency")}},
    {"off-cpu", "Off-CPU", off_cpu_d, .stack_probe = "on-cpu",
     .views = {{VIEW_FLAME, "Time off the CPU", .columns = {{"", UNIT_NANOSECONDS, "away"}}}}},
    {"disk", "Disk", disk_d,
     .views = {{VIEW_TABLE, "Disk I/O", .keys = {{"Device"}, {"Direction"}},
                .columns = {{"Bytes", UNIT_BYTES, "bytes"},
                            {"Operations", UNIT_COUNT, "operations"},
                            {"Median", UNIT_NANOSECONDS, "median"},
                            {"99%", UNIT_NANOSECONDS, "p99"},
                            {"Latency", UNIT_NANOSECONDS, "latency"}}},
               HEAT_MAP("Disk latency")}},
    {"files", "Files", files_d,
     .views = {{VIEW_TABLE, "File I/O", .keys = {{"Command"}, {"Direction"}, {"File"}},
                .columns = {{"Bytes", UNIT_BYTES, "bytes"}, {"Calls", UNIT_COUNT, "calls"}}}}},
    {"tcp", "TCP", tcp_d, .is_narrow = true,
     .views = {{VIEW_TABLE, "TCP data", .keys = {{"Command"}, {"Direction"}, {"Peer"}},
                .columns = {{"Bytes", UNIT_BYTES, "bytes"},
                            {"Segments", UNIT_COUNT, "segments"}}}}},
    {"connections", "Connections", connections_d, .subject = SUBJECT_RECORDED_PROBES,
     .is_narrow = true,
     .views = {{VIEW_TABLE, "TCP events", .keys = {{"Command"}, {"Event"}, {"Peer"}},
                .columns = {{"Count", UNIT_COUNT, "events"}}}}},
};

const size_t report_panel_count = COUNT_OF(report_panels);

/* A capture's text goes into a program here, so only a plain rate is taken. */
static const char *sampler_name(const struct catalog *catalog)
{
    static const char prefix[] = "profile-";

    for (uint32_t i = 0; i < catalog_probe_count(catalog); i++) {
        const char *name = catalog_probe(catalog, i)->name;
        uint64_t period;
        if (strncmp(name, prefix, strlen(prefix)) == 0 &&
            name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")] == '\0' &&
            units_parse_period(name + strlen(prefix), &period))
            return name;
    }
    return "profile-99";
}

static const struct capture_field *find_stack(const struct catalog *catalog, const char *probe_name,
                                              const char *name)
{
    for (uint32_t i = 0; i < catalog_probe_count(catalog); i++) {
        const struct capture_probe *probe = catalog_probe(catalog, i);
        for (uint32_t at = 0; strcmp(probe->name, probe_name) == 0 && at < probe->field_count; at++)
            if (probe->fields[at].kind == FIELD_STACK && strcmp(probe->fields[at].name, name) == 0)
                return &probe->fields[at];
    }
    return NULL;
}

static void add_stacks(const struct catalog *catalog, const char *probe_name, struct buffer *out)
{
    enum {
        USUAL_DEPTH = 100
    };
    static const char *const names[] = {"stack", "ustack"};
    const struct capture_field *fields[] = {find_stack(catalog, probe_name, names[0]),
                                            find_stack(catalog, probe_name, names[1])};
    const char *separator = "";

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!fields[i] && fields[1 - i])
            continue;
        buffer_printf(out, "%s%s(%" PRIu32 ")", separator, names[i],
                      fields[i] && fields[i]->limit ? fields[i]->limit : USUAL_DEPTH);
        separator = ", ";
    }
}

static bool skip_word(const char **text, const char *word)
{
    if (strncmp(*text, word, strlen(word)) != 0)
        return false;
    *text += strlen(word);
    return true;
}

void panel_write_program(const struct panel *panel, const struct catalog *catalog, uint64_t step,
                         struct buffer *out)
{
    const char *sampler = sampler_name(catalog);

    for (const char *text = panel->program; *text;) {
        if (skip_word(&text, "$step"))
            buffer_printf(out, "%" PRIu64, step);
        else if (skip_word(&text, "$sampler"))
            buffer_add_string(out, sampler);
        else if (skip_word(&text, "$stacks"))
            add_stacks(catalog, panel->stack_probe ? panel->stack_probe : sampler, out);
        else
            buffer_add_char(out, *text++);
    }
}

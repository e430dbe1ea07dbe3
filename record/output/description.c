#include "record/output/description.h"

#include <errno.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/version.h"
#include "format/probes.h"

/* Not getpwuid(), which may wait on the network and does not work in a static binary. */
static const char *user_name(struct arena *arena)
{
    static const char *const variables[] = {"SUDO_USER", "USER", "LOGNAME"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *name = getenv(variables[i]);
        if (name && name[0])
            return name;
    }
    return getuid() == 0 ? "root" : arena_printf(arena, "uid %u", getuid());
}

static const char *boot_id(struct arena *arena)
{
    struct buffer text = {0};
    struct error ignored;
    file_read("/proc/sys/kernel/random/boot_id", 64, &text, &ignored);
    const char *id = arena_copy(arena, text.data, strcspn(buffer_text(&text), "\n"));
    buffer_free(&text);
    return id;
}

static void describe_time(struct capture_info *info, const struct identity *identity,
                          struct arena *arena)
{
    time_t wall = time(NULL);
    struct tm local = {.tm_zone = "UTC"};
    localtime_r(&wall, &local);
    info->utc_offset = (int32_t)local.tm_gmtoff;
    info->time_zone = arena_string(arena, local.tm_zone);
    info->wall_offset = identity_wall_offset(identity);
    info->start_time = identity_now(identity);
}

bool describe_machine(struct capture_info *info, const struct machine *machine, struct arena *arena,
                      struct error *error)
{
    struct utsname names;
    if (uname(&names) != 0 || getrandom(info->recording, sizeof info->recording, GRND_INSECURE) < 0)
        return error_system(error, errno, "cannot describe this machine");
    info->recorder = "dtrec " TOOLKIT_VERSION;
    info->user = user_name(arena);
    info->host = arena_string(arena, names.nodename);
    info->kernel = arena_string(arena, names.release);
    info->architecture = arena_string(arena, names.machine);
    info->boot_id = boot_id(arena);
    info->recorder_pid = (uint32_t)getpid();
    info->sees_all_pids = machine->identity.pid_level == 0;
    info->watches_psargs = machine->reads_arguments;
    info->watches_cwd = machine->reads_cwd;
    info->cpu_count = machine->rings.cpu_count;
    describe_time(info, &machine->identity, arena);
    return (info->user && info->host && info->kernel && info->architecture && info->boot_id &&
            info->time_zone) ||
           error_no_memory(error);
}

static bool name_all(const struct probe_list *probes, struct arena *arena,
                     struct capture_strings *strings)
{
    const char **names = arena_array(arena, probes->count, sizeof *names);
    *strings = (struct capture_strings){names, probes->count};
    for (size_t i = 0; names && i < probes->count; i++) {
        const struct probe *probe = probes->items[i];
        names[i] = arena_printf(arena, "%s:%s:%s:%s", probe->provider, probe->module,
                                probe->function, probe->name);
        if (!names[i])
            return false;
    }
    return names != NULL;
}

bool describe_others(struct capture_info *info, struct registry *registry, const struct plan *plan,
                     struct arena *arena, struct error *error)
{
    size_t count;
    struct enabling *const *enablings = plan_enablings(plan, &count);
    struct probe_list others = {0};
    bool ok = registry_others(registry, enablings, count, &others, error) &&
              (name_all(&others, arena, &info->other_probes) || error_no_memory(error));
    VECTOR_FREE(&others);
    return ok;
}

struct capture_probe describe_names(const struct probe *probe)
{
    return (struct capture_probe){
        .id = probe->id,
        .provider = probe->provider,
        .module = probe->module,
        .function = probe->function,
        .name = probe->name,
        .flags = capture_probe_flags(probe->provider, probe->name),
        .arguments = probe->arguments,
        .argument_count = probe->argument_count,
    };
}

bool describe_probe(struct capture_writer *writer, const struct enabling *enabling,
                    uint64_t attach_time, struct error *error)
{
    const struct probe *probe = enabling->probe;
    struct capture_field fields[CAPTURE_MAX_FIELDS];
    if (enabling->fact_count > CAPTURE_MAX_FIELDS)
        return error_set(error, "%s:%s would have %u fields, and the limit is %d; read less there",
                         probe->function, probe->name, enabling->fact_count, CAPTURE_MAX_FIELDS);
    for (uint32_t i = 0; i < enabling->fact_count; i++)
        fields[i] = enabling->facts[i].field;
    struct capture_probe described = describe_names(probe);
    described.fields = fields;
    described.field_count = enabling->fact_count;
    described.attach_time = attach_time;
    described.filter = enabling->filter;
    described.marks = enabling->marks;
    return capture_writer_add_probe(writer, &described, error);
}

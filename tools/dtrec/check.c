/*
 * Versions and settings do not tell what a kernel will allow, so each ability is tried: a small
 * program is attached as for a recording, and detached again. Its scope is a command that is never
 * let run, and the probes are never switched on, so nothing is recorded.
 */
#include "tools/dtrec/check.h"

#include <linux/capability.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/escape.h"
#include "record/kernel/privilege.h"
#include "record/plan/language.h"
#include "record/providers/user/uprobes.h"
#include "record/recorder.h"
#include "tools/cli/report.h"
#include "tools/dtrec/job.h"

/* One of the three ways to find out is set. */
struct ability {
    const char *name;
    const char *program;
    bool (*try)(struct error *error);
    int capability;
    const char *capability_name;
    bool extends_previous; /* it is out of reach if the row before it is */
};

#define NEEDS(name) .capability = (name), .capability_name = #name

static bool sees_kernel_symbols(struct error *error)
{
    struct d_catalog catalog = registry_as_catalog(NULL);
    return catalog.kernel_symbol(catalog.context, "_stext", &(uint64_t){0}, error);
}

/* If the first fails, so would all the others. */
static const struct ability abilities[] = {
    {"system calls (syscall, fsinfo)", .program = "syscall::read:, fsinfo:::read"},
    {"scheduling and processes (sched, proc)", .program = "sched:::off-cpu, proc:::exec-success"},
    {"disk I/O (io)", .program = "io:::start"},
    {"the network (ip, tcp, udp)", .program = "tcp:::send"},
    {"kernel locks (lockstat)", .program = "lockstat:::adaptive-block"},
    {"sampling (profile)", .program = "profile-97"},
    {"hardware counters (cpc)", .program = "cpc:::cycles-all-10000000"},
    {"kernel functions (fbt)", .program = "fbt:vmlinux:vfs_read:entry"},
    {"functions of kernel modules (fbt)", NEEDS(CAP_SYS_ADMIN), .extends_previous = true},
    {"functions and USDT probes of programs (pid)", .try = uprobes_are_allowed},
    {"user stacks", .program = "syscall::read:entry { ustack(); }"},
    {"names in kernel stacks", .try = sees_kernel_symbols},
    {"names in other users' processes", NEEDS(CAP_SYS_PTRACE)},
    {"names from files of other users", NEEDS(CAP_DAC_READ_SEARCH)},
    {"names from deleted libraries", NEEDS(CAP_CHECKPOINT_RESTORE)},
};

static bool attaches(struct job *job, struct error *error)
{
    static const struct notes unheard; /* what they would say has a row of its own */
    struct recorder_options options = {.plan = job->plan,
                                       .registry = job->registry,
                                       .scope = &job->scope,
                                       .ring_size = job->settings->ring_size,
                                       .notes = &unheard,
                                       .early_rings = &job->early_rings};
    struct recorder *recorder = recorder_open(&options, error);
    recorder_close(recorder);
    return recorder != NULL;
}

static bool try_program(const char *program, struct error *error)
{
    const char *words[] = {"dtrec", "--plan", "--tree", "-c",    "/proc/self/exe",
                           "-b",    "256k",   "-qn",    program, NULL};
    struct dtrec_settings settings;
    int status;
    bool ok = settings_parse(&settings, (int)COUNT_OF(words) - 1, (char **)words, &status) ||
              error_no_memory(error);
    if (ok) {
        struct job job;
        ok = job_open(&job, &settings, error) && attaches(&job, error);
        job_close(&job);
    }
    settings_free(&settings);
    return ok;
}

static void add_lines(struct buffer *text, const char *lines)
{
    for (const char *line = lines; *line; line += *line == '\n') {
        size_t length = strcspn(line, "\n");
        buffer_add_string(text, "       ");
        escape_line(text, line, length);
        buffer_add_char(text, '\n');
        line += length;
    }
}

static bool try_ability(const struct ability *ability, struct error *error)
{
    if (ability->program)
        return try_program(ability->program, error);
    return ability->try ? ability->try(error) : privilege_has(ability->capability);
}

/* `previous` is the error of the latest failure before this one. */
static void add_failure(struct buffer *text, const struct ability *ability,
                        const struct error *error, const struct error *previous)
{
    if (ability->capability_name) {
        buffer_printf(text, "NO   %s: grant %s\n", ability->name, ability->capability_name);
    } else if (error->detail[0] && strcmp(error->detail, previous->detail) == 0) {
        buffer_printf(text, "NO   %s: as above\n", ability->name);
    } else {
        buffer_printf(text, "NO   %s\n",
                      ability == abilities ? "probes of any kind" : ability->name);
        add_lines(text, error->message);
        add_lines(text, error->detail);
    }
}

/* False if nothing can be recorded. */
static bool add_findings(struct buffer *text)
{
    struct error previous = {0};
    bool is_able = true;
    for (const struct ability *ability = abilities; ability < abilities + COUNT_OF(abilities);
         ability++) {
        struct error error = {0};
        if (ability->extends_previous && !is_able) {
            buffer_printf(text, "NO   %s: as above\n", ability->name);
            continue;
        }
        is_able = try_ability(ability, &error);
        if (is_able) {
            buffer_printf(text, "yes  %s\n", ability->name);
            continue;
        }
        add_failure(text, ability, &error, &previous);
        if (ability == abilities)
            return false;
        previous = error;
    }
    return true;
}

int check_run(void)
{
    struct utsname system = {0};
    struct buffer text = {0};
    struct error error;
    uname(&system);
    buffer_printf(&text, "On Linux %s (%s), user %u can record:\n", system.release, system.machine,
                  geteuid());
    bool can_record = add_findings(&text);
    bool is_printed = cli_print(&text, &error);
    buffer_free(&text);
    if (!is_printed)
        return cli_fail("dtrec", &error);
    return can_record ? CLI_SUCCESS : CLI_FAILURE;
}

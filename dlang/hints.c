#include "dlang/hints.h"

#include <string.h>

#include "base/glob.h"
#include "dlang/spelling.h"

enum field {
    PROVIDER,
    MODULE,
    FUNCTION,
    NAME,
    FIELD_COUNT
};

struct rename {
    enum field field;
    const char *foreign, *native;
};

static const struct rename renames[] = {
    {MODULE, "kernel", "vmlinux"},
    {MODULE, "freebsd", "vmlinux"},
    {MODULE, "libc.so.1", "libc.so.6"},
    {MODULE, "libSystem.B.dylib", "libc.so.6"},
    {MODULE, "libsystem_malloc.dylib", "libc.so.6"},
    {FUNCTION, "open64", "openat"},
    {FUNCTION, "openat64", "openat"},
    {FUNCTION, "open_nocancel", "openat"},
    {FUNCTION, "open_extended", "openat"},
    {FUNCTION, "creat64", "creat"},
    {FUNCTION, "exece", "execve"},
    {FUNCTION, "exec", "execve"},
    {FUNCTION, "posix_spawn", "execve"},
    {FUNCTION, "rexit", "exit_group"},
    {FUNCTION, "lwp_exit", "exit"},
    {FUNCTION, "forksys", "clone"},
    {FUNCTION, "fork1", "clone"},
    {FUNCTION, "forkall", "clone"},
    {FUNCTION, "lwp_create", "clone"},
    {FUNCTION, "bsdthread_create", "clone"},
    {FUNCTION, "waitsys", "wait4"},
    {FUNCTION, "stat64", "newfstatat"},
    {FUNCTION, "lstat64", "newfstatat"},
    {FUNCTION, "fstat64", "newfstatat"},
    {FUNCTION, "xstat", "newfstatat"},
    {FUNCTION, "pread", "pread64"},
    {FUNCTION, "pwrite", "pwrite64"},
    {FUNCTION, "llseek", "lseek"},
    {FUNCTION, "smmap", "mmap"},
    {FUNCTION, "mmap64", "mmap"},
    {FUNCTION, "pollsys", "poll"},
    {FUNCTION, "portfs", "epoll_wait"},
    {FUNCTION, "kevent", "epoll_wait"},
    {FUNCTION, "lwp_park", "futex"},
    {FUNCTION, "psynch_cvwait", "futex"},
    {FUNCTION, "so_socket", "socket"},
    {FUNCTION, "send", "sendto"},
    {FUNCTION, "recv", "recvfrom"},
    {FUNCTION, "fdsync", "fsync"},
    {FUNCTION, "gtime", "time"},
    {FUNCTION, "sigaction", "rt_sigaction"},
    {FUNCTION, "getdirentries64", "getdents64"},
    {FUNCTION, "read_nocancel", "read"},
    {FUNCTION, "write_nocancel", "write"},
    {FUNCTION, "close_nocancel", "close"},
};

/* Providers that Linux cannot offer, and what comes nearest. Each is a glob. */
static const struct {
    const char *provider, *substitute;
} absent_providers[] = {
    {"plockstat*", "a contended user lock waits in syscall::futex:, and "
                   "pid$target::pthread_mutex_lock: sees every use"},
    {"mib", "the tcp, udp and ip providers show the events behind those counters"},
    {"nfs*", "NFS has tracepoints: see sdt:::nfs*"},
    {"iscsi", "see sdt:::scsi_* and the io provider"},
    {"fc", "see sdt:::scsi_* and the io provider"},
    {"srp", "see sdt:::scsi_* and the io provider"},
    {"fpuinfo", "count floating-point events with a raw cpc event"},
    {"vfs", "file operations are in the fsinfo provider"},
    {"mach_trap", "every entry to the kernel is in the syscall provider"},
    {"objc*", "methods are functions: use the pid provider"},
    {"rawtp", "the sdt provider has every tracepoint with its raw arguments"},
    {"tracepoint", "the sdt provider has every tracepoint"},
    {"vtrace", "the sdt provider has every tracepoint"},
    {"rawfbt", "kernel functions are in the fbt provider"},
    {"kinst", "kernel functions are in the fbt provider"},
    {"kprobe", "kernel functions are in the fbt provider"},
    {"xpv", "see sdt:::kvm_* on a host"},
};

/* Probes that Linux has no place for in a provider that it does offer. */
static const struct {
    const char *provider, *name, *substitute;
} absent_probes[] = {
    {"lockstat", "*-acquire", "Linux shows only contention: see dtrec -l -P lockstat"},
    {"lockstat", "*-release", "Linux shows only contention: see dtrec -l -P lockstat"},
    {"sched", "tick", "sample with profile-N"},
    {"sched", "remain-cpu", "a thread stays on its CPU from sched:::on-cpu to off-cpu"},
    {"sched", "change-pri", "see syscall::sched_set*: and syscall::setpriority:"},
    {"proc", "fault", "a fault that is not resolved shows as proc:::signal-send"},
    {"vminfo", "cow_fault", "vminfo:::as_fault has every fault"},
    {"vminfo", "prot_fault", "vminfo:::as_fault has every fault"},
    {"vminfo", "zfod", "vminfo:::as_fault has every fault"},
};

static const struct {
    const char *name, *advice;
} absent_builtins[] = {
    {"uregs",
     "registers are not recorded; ucaller, ustack() and a profile probe's arg1 give addresses"},
    {"d_path", "paths are recorded as fds[].fi_pathname, cwd and the io provider's args[2]"},
    {"pcap", "packets are not recorded; the ip, tcp and udp providers give their headers"},
    {"mutex_owned", "the state of locks is not recorded; the lockstat provider shows contention"},
    {"mutex_owner", "the state of locks is not recorded; the lockstat provider shows contention"},
    {"rw_read_held", "the state of locks is not recorded; the lockstat provider shows contention"},
    {"rw_write_held", "the state of locks is not recorded; the lockstat provider shows contention"},
    {"curproc", "on Linux, use curpsinfo or curthread"},
    {"machtimestamp", "on Linux, use timestamp"},
    {"chip", "the layout of the CPUs is not recorded; use cpu"},
    {"lgrp", "the layout of the CPUs is not recorded; use cpu"},
    {"pset", "on Linux, use cpu or cgroup"},
    {"zoneid", "on Linux, use container or cgroup"},
};

bool d_hint_absent_builtin(const char *name, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(absent_builtins); i++) {
        if (strcmp(absent_builtins[i].name, name) == 0) {
            error_add_detail(error, "%s", absent_builtins[i].advice);
            return true;
        }
    }
    return false;
}

struct search {
    enum field field;
    struct d_spelling spelling;
};

static void consider_probe(void *state, const struct d_probe *probe)
{
    struct search *search = state;
    const char *fields[] = {probe->provider, probe->module, probe->function, probe->name};
    d_spelling_consider(&search->spelling, fields[search->field]);
}

/* Asks for the probes that match in every other field. */
static bool suggest_field(const struct d_description *description, const struct d_catalog *catalog,
                          enum field field, struct error *error)
{
    struct d_description wider = *description;
    const char **fields[] = {&wider.provider, &wider.module, &wider.function, &wider.name};
    struct search search = {.field = field, .spelling.word = *fields[field]};
    struct error ignored;
    if (!**fields[field] || !glob_is_literal(*fields[field]))
        return false;
    *fields[field] = "";
    if (field == NAME && !*description->function && glob_matches(description->provider, "dtrace")) {
        d_spelling_consider(&search.spelling, "BEGIN");
        d_spelling_consider(&search.spelling, "END");
        d_spelling_consider(&search.spelling, "ERROR");
    }
    if (!search.spelling.best[0] && catalog && catalog->match)
        catalog->match(catalog->context, &wider, consider_probe, &search, &ignored);
    d_spelling_suggest(&search.spelling, "", error);
    return search.spelling.best[0] != '\0';
}

/* With too few colons, as in io::start or kprobe:vfs_read, the provider lands in a later field. */
static const char *first_word(const struct d_description *description)
{
    return *description->provider   ? description->provider
           : *description->module   ? description->module
           : *description->function ? description->function
                                    : description->name;
}

static const char *substitute_for(const struct d_description *description)
{
    bool is_bpftrace = strcmp(first_word(description), "kprobe") == 0 ||
                       strcmp(first_word(description), "tracepoint") == 0;
    const char *provider = is_bpftrace ? first_word(description) : description->provider;
    for (size_t i = 0; i < COUNT_OF(absent_providers); i++)
        if (glob_matches(absent_providers[i].provider, provider))
            return absent_providers[i].substitute;
    for (size_t i = 0; i < COUNT_OF(absent_probes); i++)
        if (strcmp(absent_probes[i].provider, description->provider) == 0 &&
            glob_matches(absent_probes[i].name, description->name))
            return absent_probes[i].substitute;
    return NULL;
}

bool d_hint_is_absent(const struct d_description *description)
{
    return substitute_for(description) != NULL;
}

static void count_probe(void *state, const struct d_probe *probe)
{
    (void)probe;
    ++*(size_t *)state;
}

static bool suggest_colons(const struct d_description *description, const struct d_catalog *catalog,
                           struct error *error)
{
    const char *provider = first_word(description);
    const char *middle = *description->module ? description->function : "";
    const char *last = *description->module || *description->function ? description->name : "";
    if (*description->provider || !*provider || !glob_is_literal(provider) || !catalog ||
        !catalog->match)
        return false;
    const char *const layouts[][2] = {{middle, last}, {last, ""}};
    for (size_t i = 0; i < (*middle ? 1 : COUNT_OF(layouts)); i++) {
        struct d_description meant = *description;
        meant.provider = provider;
        meant.module = "";
        meant.function = layouts[i][0];
        meant.name = layouts[i][1];
        size_t count = 0;
        struct error ignored;
        if (catalog->match(catalog->context, &meant, count_probe, &count, &ignored) && count > 0) {
            error_add_detail(error, "did you mean '%s::%s:%s'? Fields fill from the right",
                             provider, meant.function, meant.name);
            return true;
        }
    }
    return false;
}

enum d_verdict d_hint_unmatched(const struct d_description *description,
                                const struct d_catalog *catalog, struct error *error)
{
    const char *fields[] = {description->provider, description->module, description->function,
                            description->name};
    if (substitute_for(description)) {
        error_add_detail(error, "there is no such probe on Linux; %s", substitute_for(description));
        return D_VERDICT_MISTAKEN;
    }
    if (glob_matches("tick-*", description->name) && !*description->function) {
        error_add_detail(error,
                         "ticks are profile:::tick-N, as in tick-5s, tick-100ms or tick-10hz");
        return D_VERDICT_MISTAKEN;
    }
    bool is_system_call = glob_matches(description->provider, "syscall");
    for (const struct rename *row = renames; row < renames + COUNT_OF(renames); row++) {
        if (strcmp(fields[row->field], row->foreign) == 0 &&
            (row->field != FUNCTION || is_system_call)) {
            error_add_detail(error, "on Linux, %s is %s", row->foreign, row->native);
            return D_VERDICT_MISTAKEN;
        }
    }
    if (suggest_colons(description, catalog, error))
        return D_VERDICT_MISTAKEN;
    for (enum field field = FIELD_COUNT; field-- > 0;)
        if (suggest_field(description, catalog, field, error))
            return D_VERDICT_PERHAPS_MISSPELT;
    return D_VERDICT_NONE;
}

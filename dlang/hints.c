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
    {MODULE, "genunix", "vmlinux"},
    {MODULE, "unix", "vmlinux"},
    {MODULE, "mach_kernel", "vmlinux"},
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

/* Calls that the C library has stopped making, and what it makes instead. */
static const struct rename successors[] = {
    {FUNCTION, "open", "openat"},
    {FUNCTION, "stat", "newfstatat"},
    {FUNCTION, "lstat", "newfstatat"},
    {FUNCTION, "fork", "clone"},
};

/* The arguments that are not paths, in calls whose names a wildcard for a path call also matches.
 */
static const struct {
    const char *name;
    uint32_t arguments; /* a bit for each */
} not_paths[] = {
    {"openat", 1},     {"openat2", 1},    {"open_by_handle_at", 3},
    {"open_tree", 1},  {"execveat", 1},   {"mkdirat", 1},
    {"mknodat", 1},    {"unlinkat", 1},   {"renameat", 5},
    {"renameat2", 5},  {"linkat", 5},     {"symlinkat", 2},
    {"readlinkat", 1}, {"fchmodat", 1},   {"fchownat", 1},
    {"faccessat", 1},  {"faccessat2", 1}, {"newfstatat", 1},
    {"statx", 1},      {"utimensat", 1},  {"fstat", 1},
    {"fstatfs", 1},    {"fchmod", 1},     {"fchown", 1},
    {"fchdir", 1},     {"ftruncate", 1},  {"mount_setattr", 1},
    {"open", 2},       {"mkdir", 2},      {"unlink", 2},
    {"stat", 2},       {"lstat", 2},      {"access", 2},
    {"execve", 2},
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
    if (field == NAME && !*description->function) {
        d_spelling_consider(&search.spelling, "BEGIN");
        d_spelling_consider(&search.spelling, "END");
        d_spelling_consider(&search.spelling, "ERROR");
    }
    if (!search.spelling.best[0] && catalog && catalog->match)
        catalog->match(catalog->context, &wider, consider_probe, &search, &ignored);
    d_spelling_suggest(&search.spelling, "", error);
    return search.spelling.best[0] != '\0';
}

static const char *substitute_for(const struct d_description *description)
{
    for (size_t i = 0; i < COUNT_OF(absent_providers); i++)
        if (glob_matches(absent_providers[i].provider, description->provider))
            return absent_providers[i].substitute;
    for (size_t i = 0; i < COUNT_OF(absent_probes); i++)
        if (strcmp(absent_probes[i].provider, description->provider) == 0 &&
            glob_matches(absent_probes[i].name, description->name))
            return absent_probes[i].substitute;
    return NULL;
}

void d_hint_unmatched(const struct d_description *description, const struct d_catalog *catalog,
                      struct error *error)
{
    const char *fields[] = {description->provider, description->module, description->function,
                            description->name};
    if (substitute_for(description)) {
        error_add_detail(error, "there is no such probe on Linux; %s", substitute_for(description));
        return;
    }
    bool is_system_call = glob_matches(description->provider, "syscall");
    for (const struct rename *row = renames; row < renames + COUNT_OF(renames); row++) {
        if (strcmp(fields[row->field], row->foreign) == 0 &&
            (row->field != FUNCTION || is_system_call)) {
            error_add_detail(error, "on Linux, %s is %s", row->foreign, row->native);
            return;
        }
    }
    for (enum field field = FIELD_COUNT;
         field-- > 0 && !suggest_field(description, catalog, field, error);)
        continue;
}

static bool names_call(const struct d_description *description, const char *call)
{
    return description->id == 0 && *description->provider &&
           glob_matches(description->provider, "syscall") &&
           glob_matches(description->function, call) && glob_matches(description->name, "entry");
}

struct reading {
    uint32_t arguments; /* those that the clause reads as strings */
    bool tests_function;
};

static const struct d_node *unconverted(const struct d_node *node)
{
    while (node->kind == D_NODE_CONVERT)
        node = node->children[0];
    return node;
}

static bool find_reading(void *context, const struct d_node *node)
{
    struct reading *reading = context;
    if (node->kind == D_NODE_CALL && node->subroutine == D_SUB_COPYINSTR) {
        const struct d_node *address = unconverted(node->children[0]);
        if (address->kind == D_NODE_ARGUMENT)
            reading->arguments |= 1U << address->integer;
    }
    for (uint32_t i = 0; node->kind == D_NODE_BINARY && i < node->child_count; i++)
        reading->tests_function |= node->children[i]->kind == D_NODE_BUILTIN &&
                                   node->children[i]->builtin == D_VAR_PROBEFUNC;
    return true;
}

static void note_at(const struct notes *notes, struct d_location where, struct buffer *text)
{
    struct buffer place = {0};
    d_location_describe(where, &place);
    note(notes, "%s: %s", buffer_text(&place), buffer_text(text));
    buffer_free(&place);
    buffer_free(text);
}

static void check_wildcard(const struct d_description *description, uint32_t arguments,
                           const struct notes *notes)
{
    if (!*description->function || glob_is_literal(description->function))
        return;
    for (size_t i = 0; i < COUNT_OF(not_paths); i++) {
        uint32_t wrong = not_paths[i].arguments & arguments;
        if (!wrong || !names_call(description, not_paths[i].name))
            continue;
        struct buffer text = {0};
        d_location_quote(description->where, &text);
        buffer_printf(
            &text,
            " also matches %s, whose arg%d is not a path; give that call a clause of its own",
            not_paths[i].name, __builtin_ctz(wrong));
        note_at(notes, description->where, &text);
        return;
    }
}

/* Says nothing if the program also has the call that replaced it. */
static void check_successor(const struct d_program *program, const struct rename *row,
                            const struct notes *notes)
{
    const struct d_description *old = NULL;
    for (uint32_t c = 0; c < program->clause_count; c++) {
        for (uint32_t d = 0; d < program->clauses[c].description_count; d++) {
            const struct d_description *description = &program->clauses[c].descriptions[d];
            if (!glob_matches(description->provider, "syscall") || !*description->function)
                continue;
            if (glob_matches(description->function, row->native))
                return;
            if (!old && strcmp(description->function, row->foreign) == 0)
                old = description;
        }
    }
    if (old) {
        struct buffer text = {0};
        buffer_printf(&text, "most programs on Linux call %s, not %s", row->native, row->foreign);
        note_at(notes, old->where, &text);
    }
}

void d_hint_system_calls(const struct d_program *program, const struct notes *notes)
{
    for (const struct d_clause *clause = program->clauses;
         clause < program->clauses + program->clause_count; clause++) {
        struct reading reading = {0};
        if (clause->predicate)
            d_node_walk(clause->predicate, find_reading, &reading);
        d_node_walk(clause->body, find_reading, &reading);
        for (uint32_t i = 0; i < clause->description_count && !reading.tests_function; i++)
            check_wildcard(&clause->descriptions[i], reading.arguments, notes);
    }
    for (size_t i = 0; i < COUNT_OF(successors); i++)
        check_successor(program, &successors[i], notes);
}

/*
 * What a capture holds, as the writer takes it and the reader gives it back.
 *
 * An event is a time, a CPU, a probe, a thread and one 64-bit value for each of the probe's
 * fields. Anything larger than a number (a thread's identity, a string, a stack) is defined once
 * in a segment and named by an id that means nothing outside that segment.
 *
 * Strings are NUL-terminated. The reader never gives NULL for one unless its comment says so;
 * the writer takes NULL for "". Times are nanoseconds of the recorded kernel's CLOCK_MONOTONIC.
 */
#ifndef FORMAT_MODEL_H
#define FORMAT_MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/thread_members.h"

enum {
    CAPTURE_MAX_CPUS = 8192,
    CAPTURE_MAX_PROBES = 1 << 18,
    CAPTURE_MAX_FIELDS = 128,
    CAPTURE_MAX_ARGUMENTS = 16,
    CAPTURE_MAX_FRAMES = 1024,
    CAPTURE_MAX_BLOB = 64 * 1024,
    CAPTURE_MAX_BUILD_ID = 32,
    CAPTURE_MAX_CODE = 4,
    CAPTURE_MAX_ANCESTORS = 32,
    CAPTURE_USUAL_PSARGS = 1024, /* bytes of a command line, unless strsize asks for more */
    CAPTURE_MAX_PSARGS = 16 * 1024,
    CAPTURE_FIRST_TICK_ID = 900000, /* up to 1000000, ids belong to the analyzer's ticks */
};

struct capture_strings {
    const char *const *items;
    size_t count;
};

/* One -n, -s, -P, -m, -f or -i of the recording. */
struct capture_source {
    char flag;        /* that option's letter */
    const char *name; /* the script's path as typed, or "" */
    const char *text; /* after the preprocessor, if one ran */
};

/* The address that `name had in the recorded kernel. */
struct capture_variable {
    const char *name;
    uint64_t address;
};

/* Kinds of data that `dttool redact` replaced. Fields that it changed have FIELD_IS_REDACTED. */
enum capture_redaction {
    REDACTED_STRINGS = 1 << 0,  /* text that is of no other kind */
    REDACTED_PATHS = 1 << 1,    /* also a thread's cwd, root and cgroup, and files' paths */
    REDACTED_COMMANDS = 1 << 2, /* also a thread's execname and psargs */
    REDACTED_BUFFERS = 1 << 3,  /* copied memory that is not text */
    REDACTED_HOST = 1 << 4,     /* the names of the host and the user */
    REDACTED_NETWORK = 1 << 5,
    REDACTED_KERNEL_ADDRESSES = 1 << 6,
};

/* What was done to the capture after it was recorded. Probes that were cut join other_probes. */
struct capture_edits {
    uint64_t cut_from, cut_until;     /* events before and after these were removed; 0 if none */
    struct capture_strings processes; /* each cut by process, as in "pid 12, execname sh" */
    uint32_t redacted;                /* a set of enum capture_redaction */
    struct capture_strings kept;      /* texts that every redaction left as they were */
    struct capture_strings merged;    /* what each of several merged recordings covers */
};

/* What the tracer behind an imported capture did not record. Ask through format/lacks.h. */
enum capture_lack {
    LACKS_THREAD_STATE = 1 << 0, /* all but ids, name, and the parents that it saw; also errno */
    LACKS_CPU = 1 << 1,          /* events are filed under CPU 0 */
    LACKS_WALL_CLOCK = 1 << 2,   /* wall offsets are a guess */
    LACKS_HOST = 1 << 3,
};

/* An edited copy has a new id, but keeps the bytes from this one on. */
#define CAPTURE_LINEAGE 8

/* The recording as a whole. Every segment restates it. */
struct capture_info {
    uint8_t recording[16]; /* random; equal in all files of one recording. See CAPTURE_LINEAGE. */
    const char *recorder;  /* "dtrec 0.1.0" */
    const char *user, *host, *kernel, *architecture;
    uint32_t cpu_count; /* CPU numbers are below this */
    uint64_t start_time;
    int64_t wall_offset; /* wall clock minus monotonic at the start; rounds carry later values */
    int32_t utc_offset;  /* seconds east of UTC */
    const char *time_zone;

    const struct capture_source *sources;
    size_t source_count;
    struct capture_strings macro_arguments; /* $1 onwards */
    struct capture_strings options;         /* "name" or "name=value", from -x, -q, -F and -Z */
    struct capture_strings with;            /* the facts of --with */
    uint32_t target;                        /* $target, or 0 */
    const char *command;                    /* the text of the first -c, or "" */
    const char *scope;                      /* as typed: "--tree", "--cgroup PATH", or "" */

    struct capture_strings other_probes; /* "provider:module:function:name", not recorded */
    const void *types;                   /* BTF for the kernel types in use */
    size_t types_size;
    const struct capture_variable *variables;
    size_t variable_count;

    const char *boot_id; /* recordings with the same one share a clock; "" if unknown */
    struct capture_edits edits;
    uint32_t lacks; /* a set of enum capture_lack */

    struct capture_strings command_line;    /* dtrec's options, each as "-x" or "-x VALUE" */
    struct capture_strings target_commands; /* the command line of each process of -p */
    uint32_t recorder_pid;                  /* 0 if unknown */
    bool sees_all_pids;                     /* it ran in the first pid namespace */
    uint64_t long_wait;                     /* the shortest sleep that sched:::long-wait took */
    bool watches_psargs, watches_cwd;       /* every event looked for any change of this text */
};

enum capture_field_kind {
    FIELD_INTEGER,
    FIELD_STRING,      /* a blob id: text that the kernel side worked out, such as a file's path */
    FIELD_STACK,       /* a stack id */
    FIELD_USER_MEMORY, /* a blob id: the bytes at an address of the thread's process */
    FIELD_KERNEL_MEMORY, /* a blob id: the bytes at a kernel address */
};

enum capture_field_flag {
    FIELD_IS_TEXT = 1 << 0,            /* memory that was read up to a NUL, which is not stored */
    FIELD_IS_PATH = 1 << 1,            /* text that names a file */
    FIELD_IS_KERNEL_ADDRESS = 1 << 2,  /* an integer that may reveal the kernel's layout */
    FIELD_IS_NETWORK_ADDRESS = 1 << 3, /* an integer or text that names a host */
    FIELD_IS_COMMAND = 1 << 4,         /* text that holds a process's name or command line */
    FIELD_IS_REDACTED = 1 << 5,        /* values are tokens: equal where the originals were */
};

/*
 * A field is named by the D expression that it answers: "arg0", "errno", "stack", "ustack",
 * "vtimestamp", "args[0]->b_bcount", "copyinstr(arg1)". Memory is found by its address, so the
 * name of a memory field only describes it.
 */
struct capture_field {
    const char *name;
    enum capture_field_kind kind;
    uint32_t flags;
    uint32_t address_field; /* for memory: the earlier integer field that holds its address */
    uint32_t limit;         /* the most bytes or frames that were asked for */
};

/* Values of a blob or stack field that are not ids. */
enum {
    FACT_NOT_TAKEN = 0,
    FACT_UNREADABLE = 1,
    FACT_FIRST_ID = 2,
};

#define CAPTURE_NO_FIELD UINT32_MAX

/* argN and args[N]. Past the last argument, argN is 0. */
struct capture_argument {
    const char *type; /* in D's syntax */
    uint32_t field;   /* the integer field that holds argN, or CAPTURE_NO_FIELD for 0 */
};

/* What kind of probe it is. These are not stored: format/probes.h works them out from its names. */
enum capture_probe_flag {
    PROBE_IS_ENTRY = 1 << 0,
    PROBE_IS_RETURN = 1 << 1,
    PROBE_IS_SYSTEM_CALL = 1 << 2,
    PROBE_IS_IN_FUNCTION = 1 << 3,   /* of the fbt or pid provider */
    PROBE_IS_TIMED = 1 << 4,         /* profile-N or tick-N */
    PROBE_IS_ON_CPU = 1 << 5,        /* its thread has just been given a CPU */
    PROBE_IS_OF_TRACER = 1 << 6,     /* of the dtrace provider, such as BEGIN */
    PROBE_IS_MEMORY_SAMPLE = 1 << 7, /* holds the kernel memory that BEGIN, END and ticks read */
    PROBE_IS_ANALYZERS = 1 << 8,     /* made and fired by the analyzer, so in no capture */
};

struct capture_probe {
    uint32_t index; /* set by the reader: its number in the writer, so dense from 0 */
    uint32_t id;    /* what D's `id` gives; 1 to 3 belong to BEGIN, END and ERROR */
    const char *provider, *module, *function, *name;
    const struct capture_argument *arguments;
    uint32_t argument_count;
    const struct capture_field *fields;
    uint32_t field_count;
    uint64_t attach_time; /* later than the recording's start if it was attached late */
    const char *filter;   /* the D predicate that events had to pass, or "" */
    const char *marks;    /* how this probe set and cleared the state that filters test, or "" */
    uint32_t flags;       /* set by the reader: a set of enum capture_probe_flag */
};

/* The bits of a thread's `inexact`. */
enum capture_inexact {
    INEXACT_PSARGS = 1 << 0,   /* the command line went on */
    INEXACT_PROCNAME = 1 << 1, /* it is only the thread's own name */
};

#define DECLARE_U64(name) uint64_t name;
#define DECLARE_U32(name) uint32_t name;
#define DECLARE_FLAG(name) bool name;
#define DECLARE_STRING(name) const char *name;
#define DECLARE_OPTIONAL(name) const char *name;
#define DECLARE_DERIVED(name)
#define DECLARE_ANCESTORS(name) \
    const uint32_t *name;       \
    uint32_t ancestor_count;
#define DECLARE_THREAD_MEMBER(id, name, form, ...) DECLARE_##form(name)

/*
 * One thread at one moment. A change of any member makes a new definition. The members, such as
 * `pid` and `execname`, are the rows of base/thread_members.h.
 */
struct capture_thread {
    THREAD_MEMBERS(DECLARE_THREAD_MEMBER, DECLARE_THREAD_MEMBER)
};

struct capture_blob {
    const char *bytes; /* the reader puts a NUL after them */
    uint32_t size;
    bool truncated; /* the original went on */
};

enum capture_file_kind {
    FILE_USER,
    FILE_KERNEL, /* "vmlinux", a module's name, or "bpf" */
    FILE_JIT,    /* offsets are addresses */
};

/* An executable segment. Debug files know only link-time addresses, not offsets. */
struct capture_code {
    uint64_t offset, size, address;
};

/* A mapped file. Ids count from 1. */
struct capture_file {
    enum capture_file_kind kind;
    const char *path;
    uint8_t build_id[CAPTURE_MAX_BUILD_ID];
    uint32_t build_id_size;
    struct capture_code code[CAPTURE_MAX_CODE];
    uint32_t code_count; /* 0 when unknown */
    uint64_t edition;    /* tells apart contents that have one path and no build ID; else 0 */
    uint32_t is_late;    /* it only carries symbols for earlier files of this path and edition */
};

/* A function, as a range of offsets in a file. */
struct capture_symbol {
    uint32_t file;
    uint64_t offset, size;
    const char *name;
};

#define CAPTURE_KERNEL_SPACE UINT64_C(0)

/* Executable memory. Of those that cover an address, the latest not after the event counts. */
struct capture_mapping {
    uint64_t space, since;
    uint64_t start, end, offset;
    uint32_t file;
};

/* File 0 means that nothing was known to be mapped there, and `offset` is the address. */
struct capture_frame {
    uint32_t file;
    uint64_t offset;
};

enum capture_stack_end {
    STACK_WHOLE,
    STACK_TOO_DEEP, /* cut at the field's limit */
    STACK_BROKEN,   /* the unwinder could not go on */
};

/* A function of an interpreted language, and the path of its source. Ids count from 1. */
struct capture_function {
    const char *name, *path;
};

/* A call that has no machine frame of its own. */
struct capture_interpreted_frame {
    uint32_t before; /* the number of machine frames that are further in; it never falls */
    uint32_t function;
    uint32_t line; /* 0 if unknown */
};

/* Where a machine frame is in its source. */
struct capture_line {
    uint32_t function; /* only its path counts */
    uint32_t line;     /* 0 if unknown */
};

/*
 * Innermost first. Frames after the first are return addresses: look up the byte before.
 * The machine frames alone are the native stack. With the interpreted ones it is the mixed stack.
 */
struct capture_stack {
    const struct capture_frame *frames;
    uint32_t depth;
    enum capture_stack_end end;
    const struct capture_interpreted_frame *interpreted;
    uint32_t interpreted_count;
    enum capture_stack_end interpreted_end; /* unless whole, some are missing after the last */
    const struct capture_line *lines;       /* of the first machine frames, in the mixed stack */
    uint32_t line_count;
};

enum capture_loss_cause {
    LOSS_RING_FULL,
    LOSS_SKIPPED,   /* the kernel did not run the program, as it was running on that CPU already */
    LOSS_THROTTLED, /* the kernel held back samples */
    LOSS_DAMAGED,   /* `dttool repair` could not read them; their number is unknown, and count 0 */
};

enum capture_loss_flag {
    LOSS_IN_ANY_PROCESS = 1, /* or of the probes that other processes have under the same names */
    LOSS_UNATTACHED = 2,     /* of processes' probes that were never attached; the count is 0 */
    LOSS_SHED = 4,           /* the probes were off, to keep within --overhead; the count is 0 */
    LOSS_IS_GAP = 8, /* with LOSS_DAMAGED: nothing was damaged, but no file covered that time */
};

#define CAPTURE_ANY_CPU UINT32_MAX

/* Events that fired and were not recorded. It is stored no later than the round of `from`. */
struct capture_loss {
    enum capture_loss_cause cause;
    uint32_t cpu;
    uint64_t count;
    uint64_t from, until;
    uint32_t first_probe, probe_count; /* the events are of these; of any if the count is 0 */
    uint32_t flags;
};

/* Widens the range of a loss's probes, or begins it. */
static inline void capture_loss_cover(struct capture_loss *loss, uint32_t probe)
{
    uint32_t end = loss->first_probe + loss->probe_count;
    if (loss->probe_count == 0 || probe >= end)
        end = probe + 1;
    if (loss->probe_count == 0 || probe < loss->first_probe)
        loss->first_probe = probe;
    loss->probe_count = end - loss->first_probe;
}

/* Whether the loss is confined to probes, all of which are among the capture's first `count`. */
static inline bool capture_loss_names_probes(const struct capture_loss *loss, size_t count)
{
    return loss->probe_count > 0 && (uint64_t)loss->first_probe + loss->probe_count <= count;
}

#endif

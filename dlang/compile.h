/* D source in, a typed program out. */
#ifndef DLANG_COMPILE_H
#define DLANG_COMPILE_H

#include "base/notes.h"
#include "dlang/program.h"

enum {
    D_MAX_SOURCE_SIZE = 16 << 20
};

struct d_strings {
    const char *const *items;
    size_t count;
};

/*
 * One -n, -s, -P, -m, -f or -i. The caller reads a script's file.
 *
 * The last sources may make up companion programs, which are recorded for and never run. Each has
 * its own variables and declarations, so any programs can be recorded for together. Its options can
 * only widen the recording.
 */
struct d_source {
    char flag;        /* that option's letter */
    const char *name; /* the script's path, or "" */
    const char *text;
    size_t size;                      /* 0 for "up to the NUL" */
    uint32_t companion;               /* which of them it belongs to, from 1; or 0 */
    struct d_strings macro_arguments; /* a companion's, if they are not the request's */
    struct d_strings options;         /* a companion's, as for -x */
};

/*
 * A probe, as far as args[] cares. Types are in D's syntax. A pointer to a standard struct such as
 * "bufinfo_t *" makes its members facts; "string" makes args[N] the fact "args[N]".
 */
struct d_probe {
    const char *provider, *module, *function, *name;
    const char *const *argument_types;
    uint32_t argument_count;
};

/* Takes one probe, which need only last for the call. */
typedef void d_probe_visitor(void *state, const struct d_probe *probe);

/* What the compiler asks of its caller, and only if the program needs it. Any may be NULL. */
struct d_catalog {
    void *context;
    /* Visits the probes that match. It is called for a clause that uses args[]. */
    bool (*match)(void *context, const struct d_description *description, d_probe_visitor *visit,
                  void *state, struct error *error);
    /* The kernel's BTF, which must outlive the program. It need not be trustworthy. */
    bool (*kernel_types)(void *context, const void **bytes, size_t *size, struct error *error);
    /* The address of `name. The error says why there is none. */
    bool (*kernel_symbol)(void *context, const char *name, uint64_t *address, struct error *error);
};

/* All but the sources may be left zero. Nothing here need outlive the call. */
struct d_request {
    const struct d_source *sources;
    size_t source_count;
    /* "name" or "name=value", from -x, -q, -F, -Z, -w and -C ("cpp"). They win over pragmas. */
    struct d_strings options;
    struct d_strings macro_arguments;        /* $1 onwards */
    struct d_strings preprocessor_arguments; /* "-DNAME=1", "-UNAME", "-Idirectory" */
    struct d_strings library_directories;    /* -L */
    uint32_t target;                         /* $target, or 0 */
    uint32_t own_pid;                        /* $pid, or 0 for this process's */
    bool is_untrusted; /* it came from a capture: read no file and run no preprocessor */
    struct d_catalog catalog;
    struct notes notes;
};

/* It is for the caller to match descriptions to probes, and to refuse those that match none. */
struct d_program *d_compile(const struct d_request *request, struct error *error);

/*
 * Appends BTF that holds the kernel types that the program uses, and those that `type_names` (the
 * argument types of the recorded probes) reach. It appends nothing if there are none.
 */
bool d_program_export_types(struct d_program *program, struct d_strings type_names,
                            struct buffer *btf, struct error *error);

#endif

#include "record/bpf/load.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "record/kernel/privilege.h"

enum {
    VERIFIER_LOG_SIZE = 16 << 20,
    VERIFIER_LINES_SHOWN = 6
};

static int try_load(const struct emitter *e, const struct program_target *target,
                    const struct routine_table *routines, char *log)
{
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = target->attach_type,
                .attach_btf_id = target->btf_id, .attach_btf_obj_fd = (uint32_t)target->btf_fd,
                .prog_flags = target->may_sleep ? BPF_F_SLEEPABLE : 0, .log_buf = log,
                .log_size = log ? VERIFIER_LOG_SIZE : 0, .log_level = log != NULL);
    if (routines->btf) {
        options.prog_btf_fd = (uint32_t)btf__fd(routines->btf);
        options.func_info = routines->functions.items;
        options.func_info_cnt = (uint32_t)routines->functions.count;
        options.func_info_rec_size = sizeof *routines->functions.items;
    }
    return bpf_prog_load(target->type, "dtrec", "Dual MIT/GPL", e->code.items, e->code.count,
                         &options);
}

/* The verifier's reason is in its last lines. Asking for them is slow, so it takes a second try. */
static void add_verifier_reason(const struct emitter *e, const struct program_target *target,
                                const struct routine_table *routines)
{
    char *log = calloc(1, VERIFIER_LOG_SIZE);
    if (!log)
        return;
    int fd = try_load(e, target, routines, log);
    if (fd >= 0)
        close(fd);
    /* Lockdown takes this helper away, and the verifier then calls it unknown or unusable. */
    if (strstr(log, "unknown func bpf_probe_read_kernel#") ||
        strstr(log, "cannot use helper bpf_probe_read_kernel#")) {
        error_begin(e->error, 0,
                    "kernel lockdown, in its confidentiality mode, forbids all tracing");
        error_add_detail(e->error, "boot with lockdown=integrity, which allows it");
        log[0] = '\0';
    }
    char *start = log + strlen(log);
    for (int lines = 0; start > log; start--)
        if (start[-1] == '\n' && ++lines > VERIFIER_LINES_SHOWN)
            break;
    char *rest;
    for (char *line = strtok_r(start, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        error_add_detail(e->error, "verifier: %.200s", line);
    free(log);
}

void load_prepare(struct prepared_program *program, const struct emitter *e)
{
    *program = (struct prepared_program){.e = *e};
    if (!emitter_finish(&program->e) || !routines_link(&program->e, &program->routines))
        program->e.failed = true;
}

static int load_and_free(struct prepared_program *program, const struct program_target *target,
                         bool explains)
{
    struct emitter *e = &program->e;
    int fd = -1;
    if (!e->failed && (fd = try_load(e, target, &program->routines, NULL)) < 0 && explains) {
        error_begin(e->error, errno, "the kernel refused the BPF program");
        if (!privilege_explain(e->error))
            add_verifier_reason(e, target, &program->routines);
    }
    routine_table_free(&program->routines);
    emitter_free(e);
    return MAX_OF(fd, -1);
}

int load_prepared_quietly(struct prepared_program *program, const struct program_target *target)
{
    return load_and_free(program, target, false);
}

int load_program(struct emitter *e, const struct program_target *target)
{
    struct prepared_program program;
    load_prepare(&program, e);
    return load_and_free(&program, target, true);
}

bool load_is_accepted(struct emitter *e, const struct program_target *target)
{
    struct prepared_program program;
    load_prepare(&program, e);
    int fd = load_prepared_quietly(&program, target);
    return fd >= 0 && close(fd) == 0;
}

int load_tracing_link(int program_fd, struct error *error)
{
    int fd = bpf_raw_tracepoint_open(NULL, program_fd);
    if (fd < 0) {
        error_begin(error, errno, "the kernel would not attach the BPF program");
        privilege_explain(error);
    }
    return MAX_OF(fd, -1);
}

bool load_run_iterator(int program_fd, struct error *error)
{
    if (program_fd < 0)
        return false;
    int link = bpf_link_create(program_fd, 0, BPF_TRACE_ITER, NULL);
    int walk = link < 0 ? -1 : bpf_iter_create(link);
    ssize_t got = -1;
    char nothing;
    while (walk >= 0 && (got = read(walk, &nothing, 1)) < 0 && (errno == EAGAIN || errno == EINTR))
        continue;
    bool ok = got == 0 || error_system(error, errno, "cannot visit the running threads");
    if (walk >= 0)
        close(walk);
    if (link >= 0)
        close(link);
    close(program_fd);
    return ok;
}

uint32_t load_find_tracepoint(struct kernel_types *kernel, const char *name, struct error *error)
{
    char type_name[256];
    snprintf(type_name, sizeof type_name, "btf_trace_%s", name);
    uint32_t id = kernel_types_find(kernel, type_name, BTF_KIND_TYPEDEF);
    if (id == 0)
        error_begin(error, 0, "this kernel has no tracepoint %s", name);
    return id;
}

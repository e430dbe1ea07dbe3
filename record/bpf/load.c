#include "record/bpf/load.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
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
    /* Lockdown takes this helper away, and the verifier then calls it unknown. */
    if (strstr(log, "bpf_probe_read_kernel#113\nprocessed")) {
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

int load_prepared(struct prepared_program *program, const struct program_target *target)
{
    struct emitter *e = &program->e;
    int fd = -1;
    if (!e->failed && (fd = try_load(e, target, &program->routines, NULL)) < 0) {
        error_begin(e->error, errno, "the kernel refused the BPF program");
        if (!privilege_explain(e->error))
            add_verifier_reason(e, target, &program->routines);
    }
    routine_table_free(&program->routines);
    emitter_free(e);
    return MAX_OF(fd, -1);
}

int load_program(struct emitter *e, const struct program_target *target)
{
    struct prepared_program program;
    load_prepare(&program, e);
    return load_prepared(&program, target);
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

static int checked_map(int fd, struct error *error)
{
    if (fd < 0) {
        error_begin(error, errno, "cannot create a BPF map");
        privilege_explain(error);
    }
    return MAX_OF(fd, -1);
}

static int create_map(enum bpf_map_type type, const char *name, uint32_t value_size, uint32_t count,
                      const struct bpf_map_create_opts *options, struct error *error)
{
    return checked_map(bpf_map_create(type, name, sizeof(uint32_t), value_size, count, options),
                       error);
}

int load_table(enum bpf_map_type type, const char *name, uint32_t key_size, uint32_t value_size,
               uint32_t count, struct error *error)
{
    return checked_map(bpf_map_create(type, name, key_size, value_size, count, NULL), error);
}

static size_t array_size(uint32_t value_size, uint32_t count)
{
    return ROUND_UP((size_t)value_size, 8) * count;
}

int load_array(const char *name, uint32_t value_size, uint32_t count, void **memory,
               struct error *error)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = memory ? BPF_F_MMAPABLE : 0);
    int fd = create_map(BPF_MAP_TYPE_ARRAY, name, value_size, count, &options, error);
    if (fd < 0 || !memory)
        return fd;
    void *mapped =
        mmap(NULL, array_size(value_size, count), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED) {
        error_begin(error, errno, "cannot map a BPF array");
        close(fd);
        return -1;
    }
    *memory = mapped;
    return fd;
}

void unload_array(int fd, void *memory, uint32_t value_size, uint32_t count)
{
    if (!memory)
        return;
    munmap(memory, array_size(value_size, count));
    close(fd);
}

/* The kernel insists on BTF for the key and value of task storage. */
int load_task_storage(uint32_t size, struct error *error)
{
    struct btf *btf = btf__new_empty();
    int key = btf ? btf__add_int(btf, "int", sizeof(int), BTF_INT_SIGNED) : -1;
    int value = key > 0 ? btf__add_array(btf, key, key, size / sizeof(int)) : -1;
    int fd = -1;
    if (value < 0 || btf__load_into_kernel(btf) != 0) {
        error_begin(error, errno, "cannot describe per-thread storage to the kernel");
        privilege_explain(error);
    } else {
        LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_NO_PREALLOC,
                    .btf_fd = (uint32_t)btf__fd(btf), .btf_key_type_id = (uint32_t)key,
                    .btf_value_type_id = (uint32_t)value);
        fd = create_map(BPF_MAP_TYPE_TASK_STORAGE, "dtrec_threads", size, 0, &options, error);
    }
    btf__free(btf);
    return fd;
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

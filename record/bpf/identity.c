#include "record/bpf/identity.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "record/bpf/load.h"

struct answer {
    uint64_t level, pid_namespace, cgroup_root, cgroup_level;
};

static void emit_question(struct emitter *e, int answer_fd)
{
    int32_t first = emit_offset(e, "pid", "numbers[0].ns");
    int32_t stride = emit_offset(e, "pid", "numbers[1].ns") - first;
    emit_map_value(e, R7, answer_fd, 0);
    emit_call(e, BPF_FUNC_get_current_task);
    emit_read_member(e, R6, R0, "task_struct", "thread_pid");
    emit_read_member(e, R0, R6, "pid", "level");
    emit_store(e, 8, R7, offsetof(struct answer, level), R0);
    emit_alu_constant(e, BPF_MUL, R0, stride);
    emit_alu(e, BPF_ADD, R0, R6);
    emit_read_kernel(e, 8, R0, R0, first);
    emit_store(e, 8, R7, offsetof(struct answer, pid_namespace), R0);
    if (emit_has_member(e, "cgroup", "level")) {
        emit_call(e, BPF_FUNC_get_current_task);
        emit_read_member(e, R0, R0, "task_struct", "nsproxy->cgroup_ns->root_cset->dfl_cgrp");
        emit_store(e, 8, R7, offsetof(struct answer, cgroup_root), R0);
        emit_read_member(e, R0, R0, "cgroup", "level");
        emit_store(e, 8, R7, offsetof(struct answer, cgroup_level), R0);
    }
    emit_exit(e);
}

static bool ask_kernel(struct identity *identity, struct kernel_types *kernel, struct error *error)
{
    struct answer *answer = NULL;
    int answer_fd = load_array("dtrec_identity", sizeof *answer, 1, (void **)&answer, error);
    if (answer_fd < 0)
        return false;
    struct emitter e = {.kernel = kernel, .error = error};
    emit_question(&e, answer_fd);
    int program = load_program(&e, &(struct program_target){.type = BPF_PROG_TYPE_RAW_TRACEPOINT});
    bool ok = program >= 0;
    if (ok) {
        LIBBPF_OPTS(bpf_test_run_opts, run);
        ok = bpf_prog_test_run_opts(program, &run) == 0 ||
             error_system(error, errno, "cannot run a BPF program; Linux 6.1 or later is needed");
        close(program);
    }
    identity->pid_level = (uint32_t)answer->level;
    identity->pid_namespace = answer->pid_namespace;
    identity->cgroup_root = answer->cgroup_root;
    identity->cgroup_level = (uint32_t)answer->cgroup_level;
    unload_array(answer_fd, answer, sizeof *answer, 1);
    return ok;
}

/* The file is absent where the kernel has no time namespaces. */
static int64_t time_namespace_offset(void)
{
    static const char clock_name[] = "monotonic";
    struct buffer text = {0};
    struct error ignored;
    int64_t offset = 0;
    if (file_read("/proc/self/timens_offsets", 4096, &text, &ignored)) {
        char *at = strstr(buffer_text(&text), clock_name);
        if (at) {
            offset = strtoll(at + strlen(clock_name), &at, 10) * (int64_t)NS_PER_SECOND;
            offset += strtoll(at, NULL, 10);
        }
    }
    buffer_free(&text);
    return offset;
}

bool identity_find(struct identity *identity, struct kernel_types *kernel, struct error *error)
{
    identity->clock_offset = -time_namespace_offset();
    return ask_kernel(identity, kernel, error);
}

uint64_t identity_now(const struct identity *identity)
{
    return (uint64_t)((int64_t)clock_read(CLOCK_MONOTONIC) + identity->clock_offset);
}

/* The two clocks cannot be read at once, so this takes the quickest of a few tries. */
int64_t identity_wall_offset(const struct identity *identity)
{
    int64_t best = 0;
    int64_t shortest = INT64_MAX;
    for (int i = 0; i < 3; i++) {
        int64_t before = (int64_t)identity_now(identity);
        int64_t wall = (int64_t)clock_read(CLOCK_REALTIME);
        int64_t spent = (int64_t)identity_now(identity) - before;
        if (spent < shortest) {
            shortest = spent;
            best = wall - before - spent / 2;
        }
    }
    return best;
}

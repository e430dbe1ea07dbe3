#include "record/scope/cgroup.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/file.h"
#include "record/bpf/frame.h"
#include "record/bpf/load.h"
#include "record/bpf/machine.h"

/* A cgroup never changes its name, so the verdict on it is kept, as its id and one more bit. */
enum {
    VERDICT_COUNT = 4096,
    MOST_LEVELS = 16
};

enum {
    TASK = FRAME_SLOTS - 8,
    GROUP = FRAME_SLOTS - 16,
    VERDICT_ADDRESS = FRAME_SLOTS - 24,
    NAME = FRAME_SLOTS - 32 - (NAME_MAX + 1 + 8),
};

/* If the path leads into a mounted cgroup2 filesystem, appends what it is called there. */
static bool add_mounted_path(const char *path, struct buffer *full)
{
    FILE *mounts = fopen("/proc/self/mountinfo", "re");
    bool found = false;
    char line[2 * PATH_MAX];
    while (mounts && !found && fgets(line, sizeof line, mounts)) {
        char root[PATH_MAX];
        char point[PATH_MAX];
        if (!strstr(line, " - cgroup2 ") ||
            sscanf(line, "%*s %*s %*s %4095s %4095s", root, point) != 2)
            continue;
        size_t length = strlen(point);
        found = strncmp(path, point, length) == 0 && (path[length] == '/' || path[length] == '\0');
        if (found)
            buffer_printf(full, "%s/%s", root, path + length);
    }
    if (mounts)
        fclose(mounts);
    return found;
}

static bool tidy_path(char *path, struct buffer *tidy, struct error *error)
{
    int levels = 0;
    char *rest;
    for (char *name = strtok_r(path, "/", &rest); name; name = strtok_r(NULL, "/", &rest)) {
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
            return error_set(error, "give the path without . or ..");
        if (strlen(name) > NAME_MAX || ++levels > MOST_LEVELS)
            return error_set(error, "the limits are %d levels and names of %d bytes", MOST_LEVELS,
                             NAME_MAX);
        buffer_printf(tidy, "/%s", name);
    }
    return true;
}

static bool resolve(const char *path, struct buffer *tidy, struct error *error)
{
    struct buffer full = {0};
    if (!add_mounted_path(path, &full)) {
        if (strncmp(path, "/sys/fs/cgroup/", strlen("/sys/fs/cgroup/")) == 0)
            return error_set(error, "that is not in a cgroup v2 filesystem; give the path that "
                                    "follows 0:: in /proc/PID/cgroup");
        buffer_printf(&full, "/%s", path);
    }
    buffer_add_char(&full, '\0');
    bool ok = full.failed ? error_no_memory(error) : tidy_path(full.data, tidy, error);
    buffer_free(&full);
    buffer_add_char(tidy, '\0');
    return ok && (!tidy->failed || error_no_memory(error));
}

bool cgroup_holds(const char *path, pid_t pid)
{
    char name[32];
    struct buffer tidy = {0}, text = {0};
    struct error ignored;
    snprintf(name, sizeof name, "/proc/%d/cgroup", pid);
    buffer_add_char(&text, '\n');
    const char *line = resolve(path, &tidy, &ignored) && file_read(name, 1 << 20, &text, &ignored)
                           ? strstr(buffer_text(&text), "\n0::")
                           : NULL;
    size_t length = line ? strlen(tidy.data) : 0;
    bool holds =
        line && strncmp(line + 4, tidy.data, length) == 0 && strchr("/\n", line[4 + length]);
    buffer_free(&tidy);
    buffer_free(&text);
    return holds;
}

bool cgroup_scope_open(struct cgroup_scope *scope, const char *path, struct machine *machine,
                       struct error *error)
{
    struct buffer tidy = {0};
    bool ok = resolve(path, &tidy, error);
    scope->path = tidy.data;
    if (!ok)
        return error_wrap(error, "--cgroup %s", path);
    scope->verdicts_fd = load_array("dtrec_cgroups", 8 * VERDICT_COUNT, 1, NULL, error);
    return machine_keep(machine, scope->verdicts_fd, error);
}

/* R0 = the address of the group's ancestor at this level. */
static void emit_ancestor(struct emitter *e, uint32_t level)
{
    emit_load(e, 8, R0, FP, GROUP);
    emit_read_kernel(e, 8, R0, R0, emit_offset(e, "cgroup", "ancestors") + 8 * (int32_t)level);
}

static void emit_compare_name(struct emitter *e, const char *name, size_t length,
                              struct label differs)
{
    emit_read_member(e, R3, R0, "cgroup", "kn->name");
    for (size_t at = 0; at < length + 2; at += 8)
        emit_store_constant(e, 8, FP, NAME + (int32_t)at, 0);
    emit_address(e, R1, FP, NAME);
    emit_constant(e, R2, (int64_t)length + 2);
    emit_call(e, BPF_FUNC_probe_read_kernel_str);
    for (size_t at = 0; at <= length; at += 8) {
        int64_t word = 0;
        memcpy(&word, name + at, MIN_OF(length - at, sizeof word));
        emit_load(e, 8, R0, FP, NAME + (int32_t)at);
        emit_constant(e, R1, word);
        emit_jump_if(e, BPF_JNE, R0, R1, differs);
    }
}

static void emit_compare_path(struct emitter *e, const char *path, struct label differs)
{
    const struct identity *identity = &e->machine->identity;
    uint32_t level = identity->cgroup_level;
    int32_t deepest = (int32_t)level;
    for (const char *at = path; *at; at++)
        deepest += *at == '/';
    emit_load(e, 8, R0, FP, GROUP);
    emit_member(e, R0, R0, "cgroup", "level");
    emit_jump_if_constant(e, BPF_JSLT, R0, deepest, differs);
    emit_ancestor(e, level);
    emit_constant(e, R1, (int64_t)identity->cgroup_root);
    emit_jump_if(e, BPF_JNE, R0, R1, differs);
    for (const char *name = path; *name++ == '/'; name += strcspn(name, "/")) {
        emit_ancestor(e, ++level);
        emit_compare_name(e, name, strcspn(name, "/"), differs);
    }
}

/* R0 = the group's id, shifted to make room for the verdict. */
static void emit_id(struct emitter *e)
{
    emit_load(e, 8, R0, FP, GROUP);
    emit_member(e, R0, R0, "cgroup", "kn->id");
    emit_alu_constant(e, BPF_LSH, R0, 1);
}

static void emit_keep_verdict(struct emitter *e, int32_t is_inside)
{
    emit_id(e);
    emit_alu_constant(e, BPF_OR, R0, is_inside);
    emit_load(e, 8, R1, FP, VERDICT_ADDRESS);
    emit_store(e, 8, R1, 0, R0);
}

void emit_jump_unless_in_cgroup(struct emitter *e, const struct cgroup_scope *scope,
                                struct label outside)
{
    struct label differs = emit_new_label(e);
    struct label inside = emit_new_label(e);
    emit_store(e, 8, FP, TASK, R1);
    emit_member(e, R1, R1, "task_struct", "cgroups->dfl_cgrp");
    emit_store(e, 8, FP, GROUP, R1);
    emit_id(e);
    emit_move(e, R2, R0);
    emit_alu_constant(e, BPF_LSH, R2, 2);
    emit_alu_constant(e, BPF_AND, R2, 8 * (VERDICT_COUNT - 1));
    emit_map_value(e, R1, scope->verdicts_fd, 0);
    emit_alu(e, BPF_ADD, R1, R2);
    emit_load(e, 8, R2, R1, 0);
    emit_alu(e, BPF_XOR, R2, R0);
    emit_jump_if_constant(e, BPF_JEQ, R2, 0, outside);
    emit_jump_if_constant(e, BPF_JEQ, R2, 1, inside);

    emit_store(e, 8, FP, VERDICT_ADDRESS, R1);
    emit_compare_path(e, scope->path, differs);
    emit_keep_verdict(e, 1);
    emit_jump(e, inside);
    emit_label(e, differs);
    emit_keep_verdict(e, 0);
    emit_jump(e, outside);
    emit_label(e, inside);
    emit_load(e, 8, R1, FP, TASK);
}

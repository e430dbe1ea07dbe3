#include "record/bpf/glance.h"

#include "record/bpf/changes.h"
#include "record/bpf/frame.h"
#include "record/bpf/site.h"

enum {
    REG_HASH = REG_PAYLOAD,
    MULTIPLIER = 0x5bd1e995,
    /* Only the thread itself can read its arguments, so another's look does not do for its own. */
    BY_ITSELF = 1,
};

static const struct glimpse {
    const char *pointer, *structure; /* no pointer means the task itself */
    const char *members[8];
} glimpses[] = {
    {NULL,
     "task_struct",
     {"self_exec_id", "real_parent", "real_cred", "nsproxy", "cgroups", "mm", "comm"}},
    {"group_leader", "task_struct", {"comm"}},
    {"signal", "signal_struct", {"pids[2]", "pids[3]"}},
    {"fs", "fs_struct", {"root.mnt", "root.dentry", "pwd.mnt", "pwd.dentry"}},
};

static void emit_mix(struct emitter *e, const struct glimpse *glimpse)
{
    if (glimpse->pointer)
        emit_member(e, R1, REG_TASK, "task_struct", glimpse->pointer);
    for (const char *const *name = glimpse->members; *name; name++) {
        struct kernel_member member;
        if (!kernel_types_member(e->kernel, glimpse->structure, *name, &member))
            continue; /* a kernel without cgroups */
        for (uint32_t at = 0; at < member.size; at += 8) {
            emit_load(e, MIN_OF(member.size, 8), R0, glimpse->pointer ? R1 : REG_TASK,
                      (int32_t)(member.offset + at));
            emit_forget(e);
            emit_alu(e, BPF_ADD, REG_HASH, R0);
            emit_alu_constant(e, BPF_MUL, REG_HASH, MULTIPLIER);
        }
    }
}

bool glance_suffices(const struct emitter *e)
{
    return e->site->only_glances && !e->machine->reads_arguments && !e->machine->reads_cwd;
}

void emit_glance(struct emitter *e, struct label unchanged)
{
    bool is_elsewhere = site_is_elsewhere(e->site);
    emit_call(e, BPF_FUNC_jiffies64);
    /* With the serial, as another site may have recorded a change that has since been undone. */
    emit_load(e, 4, REG_HASH, REG_THREAD, IN_THREAD(state));
    emit_alu_constant(e, BPF_LSH, REG_HASH, 32);
    emit_alu(e, BPF_ADD, REG_HASH, R0);
    emit_alu_constant(e, BPF_MUL, REG_HASH, MULTIPLIER);
    for (size_t i = 0; i < COUNT_OF(glimpses); i++)
        emit_mix(e, &glimpses[i]);
    emit_move(e, R0, REG_HASH);
    emit_alu_constant(e, BPF_RSH, R0, 32);
    emit_alu(e, BPF_XOR, REG_HASH, R0);
    emit_alu_constant(e, BPF_LSH, REG_HASH, 1);
    emit_alu_constant(e, BPF_OR, REG_HASH, is_elsewhere ? 0 : BY_ITSELF);

    emit_load(e, 8, R2, REG_THREAD, IN_THREAD(glance));
    emit_alu(e, BPF_XOR, R2, REG_HASH);
    emit_alu_constant(e, BPF_AND, R2, is_elsewhere ? ~BY_ITSELF : -1);
    emit_compare_epoch(e);
    emit_alu(e, BPF_OR, R0, R2);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, unchanged);
    emit_store(e, 8, REG_THREAD, IN_THREAD(glance), REG_HASH);
}

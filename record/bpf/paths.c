/*
 * Paths, walked in BPF from the leaf to the root.
 *
 * The count of bytes written lives in the payload's last word, not in a register. The verifier
 * cannot follow values through map memory, so every way round the loop looks the same to it and
 * it checks each turn once.
 */
#include "record/bpf/facts.h"
#include "record/bpf/frame.h"

enum {
    WRITTEN = PATH_ROOM - 8,

    NODE = FRAME_SLOTS - 8,
    MOUNT = FRAME_SLOTS - 16, /* a struct vfsmount */
    ROOT_NODE = FRAME_SLOTS - 24,
    ROOT_MOUNT = FRAME_SLOTS - 32,
    TURNS = FRAME_SLOTS - 40,

    MOST_FILE_TURNS = 48,
    MOST_SHALLOW_TURNS = 14,
};

struct walk {
    struct label turn, whole, cut;
};

static struct walk emit_walk_start(struct emitter *e, int32_t most_turns)
{
    struct walk walk = {emit_new_label(e), emit_new_label(e), emit_new_label(e)};
    emit_store_constant(e, 8, REG_PAYLOAD, WRITTEN, 0);
    emit_constant(e, R0, most_turns);
    emit_store(e, 8, FP, TURNS, R0);
    emit_label(e, walk.turn);
    emit_load(e, 8, R0, FP, TURNS);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, walk.cut);
    emit_alu_constant(e, BPF_SUB, R0, 1);
    emit_store(e, 8, FP, TURNS, R0);
    return walk;
}

static void emit_walk_end(struct emitter *e, const struct walk *walk)
{
    struct label done = emit_new_label(e);
    emit_jump(e, walk->turn);
    emit_label(e, walk->cut);
    emit_load(e, 8, R0, REG_PAYLOAD, WRITTEN);
    emit_alu_constant(e, BPF_ADD, R0, PAYLOAD_TRUNCATED);
    emit_jump(e, done);
    emit_label(e, walk->whole);
    emit_load(e, 8, R0, REG_PAYLOAD, WRITTEN);
    emit_label(e, done);
}

static void emit_from_slot(struct emitter *e, int32_t slot, const char *structure,
                           const char *chain)
{
    emit_load(e, 8, R0, FP, slot);
    emit_read_member(e, R0, R0, structure, chain);
}

/* Appends the name of NODE and moves on to its parent, or ends the walk if it has none. */
static void emit_climb(struct emitter *e, const struct walk *walk, const char *structure,
                       const char *name, const char *parent)
{
    emit_from_slot(e, NODE, structure, parent);
    emit_load(e, 8, R1, FP, NODE);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, walk->whole);
    emit_jump_if(e, BPF_JEQ, R0, R1, walk->whole);
    emit_store(e, 8, FP, NODE, R0);
    emit_read_member(e, R3, R1, structure, name);

    emit_load(e, 8, R0, REG_PAYLOAD, WRITTEN);
    emit_jump_if_constant(e, BPF_JGE, R0, PATH_LIMIT, walk->cut);
    emit_move(e, R1, REG_PAYLOAD);
    emit_alu(e, BPF_ADD, R1, R0);
    emit_constant(e, R2, PATH_NAME_ROOM);
    emit_call(e, BPF_FUNC_probe_read_kernel_str);
    emit_jump_if_constant(e, BPF_JSLE, R0, 0, walk->cut);
    emit_load(e, 8, R1, REG_PAYLOAD, WRITTEN);
    emit_alu(e, BPF_ADD, R1, R0);
    emit_store(e, 8, REG_PAYLOAD, WRITTEN, R1);
}

/* At the top of a mount, steps to the directory that it covers. */
static void emit_cross_mount(struct emitter *e, const struct walk *walk)
{
    struct label inside = emit_new_label(e);
    int32_t embedded = emit_offset(e, "mount", "mnt");
    emit_from_slot(e, MOUNT, "vfsmount", "mnt_root");
    emit_load(e, 8, R1, FP, NODE);
    emit_jump_if(e, BPF_JNE, R0, R1, inside);

    emit_load(e, 8, R0, FP, MOUNT);
    emit_read_kernel(e, 8, R0, R0, emit_offset(e, "mount", "mnt_mountpoint") - embedded);
    emit_store(e, 8, FP, NODE, R0);
    emit_load(e, 8, R0, FP, MOUNT);
    emit_read_kernel(e, 8, R0, R0, emit_offset(e, "mount", "mnt_parent") - embedded);
    emit_alu_constant(e, BPF_ADD, R0, embedded);
    emit_load(e, 8, R1, FP, MOUNT);
    emit_jump_if(e, BPF_JEQ, R0, R1, walk->whole);
    emit_store(e, 8, FP, MOUNT, R0);
    emit_jump(e, walk->turn);
    emit_label(e, inside);
}

static void emit_stop_at_root(struct emitter *e, const struct walk *walk)
{
    struct label below = emit_new_label(e);
    emit_load(e, 8, R0, FP, NODE);
    emit_load(e, 8, R1, FP, ROOT_NODE);
    emit_jump_if(e, BPF_JNE, R0, R1, below);
    emit_load(e, 8, R0, FP, MOUNT);
    emit_load(e, 8, R1, FP, ROOT_MOUNT);
    emit_jump_if(e, BPF_JEQ, R0, R1, walk->whole);
    emit_label(e, below);
}

/* Through the payload, so that the verifier forgets any type that the pointer had. */
static void emit_start_at(struct emitter *e, int32_t slot, int pointer)
{
    emit_store(e, 8, REG_PAYLOAD, WRITTEN, pointer);
    emit_load(e, 8, pointer, REG_PAYLOAD, WRITTEN);
    emit_store(e, 8, FP, slot, pointer);
}

static void emit_start_at_member(struct emitter *e, int32_t slot, const char *chain)
{
    emit_member(e, R0, REG_TASK, "task_struct", chain);
    emit_start_at(e, slot, R0);
}

void emit_copy_path(struct emitter *e)
{
    emit_start_at(e, NODE, R1);
    emit_start_at(e, MOUNT, R2);
    emit_start_at_member(e, ROOT_NODE, "fs->root.dentry");
    emit_start_at_member(e, ROOT_MOUNT, "fs->root.mnt");
    struct walk walk = emit_walk_start(e, MOST_FILE_TURNS);
    emit_stop_at_root(e, &walk);
    emit_cross_mount(e, &walk);
    emit_climb(e, &walk, "dentry", "d_name.name", "d_parent");
    emit_walk_end(e, &walk);
}

void emit_copy_root_path(struct emitter *e)
{
    emit_start_at_member(e, NODE, "fs->root.dentry");
    emit_start_at_member(e, MOUNT, "fs->root.mnt");
    struct walk walk = emit_walk_start(e, MOST_SHALLOW_TURNS);
    emit_cross_mount(e, &walk);
    emit_climb(e, &walk, "dentry", "d_name.name", "d_parent");
    emit_walk_end(e, &walk);
}

void emit_copy_cgroup_path(struct emitter *e)
{
    if (!emit_has_member(e, "task_struct", "cgroups")) {
        emit_constant(e, R0, 0);
        return;
    }
    emit_start_at_member(e, NODE, "cgroups->dfl_cgrp->kn");
    struct walk walk = emit_walk_start(e, MOST_SHALLOW_TURNS);
    emit_climb(e, &walk, "kernfs_node", "name",
               emit_has_member(e, "kernfs_node", "parent") ? "parent" : "__parent");
    emit_walk_end(e, &walk);
}

void path_text(const struct taken *taken, struct buffer *text)
{
    const char *names = taken->bytes;
    if (taken->truncated)
        buffer_add_string(text, "...");
    if (taken->size == 0)
        buffer_add_char(text, '/');
    for (size_t end = taken->size; end > 0;) {
        size_t start = end - 1;
        while (start > 0 && names[start - 1] != '\0')
            start--;
        buffer_add_char(text, '/');
        buffer_add(text, names + start, end - 1 - start);
        end = start;
    }
}

uint64_t fact_finish_path(const struct fact *fact, const struct taken *taken, struct moment *moment)
{
    (void)fact;
    struct buffer *text = moment->scratch;
    text->size = 0;
    path_text(taken, text);
    struct capture_blob blob = {buffer_text(text), (uint32_t)text->size, taken->truncated};
    return capture_define_blob(moment->writer, &blob);
}

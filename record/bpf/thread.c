#include "record/bpf/thread.h"

#include "record/bpf/facts.h"
#include "record/bpf/frame.h"
#include "record/bpf/records.h"
#include "record/bpf/site.h"
#include "record/kernel/command_line.h"

enum {
    NAME_SIZE = 16,
    MOST_ANCESTORS = 32,
};

static bool is_elsewhere(const struct emitter *e)
{
    return e->site->kind->emit_task != NULL;
}

static void emit_task_member(struct emitter *e, const struct fact *fact)
{
    emit_read_member(e, R0, REG_TASK, "task_struct", fact->data);
}

static void emit_epoch(struct emitter *e, const struct fact *fact)
{
    (void)fact;
    emit_map_value(e, R0, e->machine->shared_fd, IN_SHARED(epoch));
    emit_load(e, 4, R0, R0, 0);
}

static void emit_task_address(struct emitter *e, const struct fact *fact)
{
    (void)fact;
    emit_move(e, R0, REG_TASK);
}

/* A thread that calls exec takes over its leader's start time, and is still the same thread. */
static void emit_first_start_time(struct emitter *e, const struct fact *fact)
{
    (void)fact;
    struct label known = emit_new_label(e);
    emit_load(e, 8, R0, REG_THREAD, IN_THREAD(first_start_time));
    emit_jump_if_constant(e, BPF_JNE, R0, 0, known);
    emit_member(e, R0, REG_TASK, "task_struct", "start_time");
    emit_store(e, 8, REG_THREAD, IN_THREAD(first_start_time), R0);
    emit_label(e, known);
}

/* Of the task that `data` leads to, or of REG_TASK. */
static void emit_process_id(struct emitter *e, const struct fact *fact)
{
    if (fact->data)
        emit_member(e, R1, REG_TASK, "task_struct", fact->data);
    else
        emit_move(e, R1, REG_TASK);
    emit_pid(e);
}

static void emit_thread_id(struct emitter *e, const struct fact *fact)
{
    (void)fact;
    emit_move(e, R1, REG_TASK);
    emit_tid(e);
}

static void emit_group_id(struct emitter *e, const struct fact *fact)
{
    emit_read_member(e, R1, REG_TASK, "task_struct", fact->data);
    emit_pid_number(e);
}

static void emit_pid_namespace(struct emitter *e, const struct fact *fact)
{
    (void)fact;
    int32_t first = emit_offset(e, "pid", "numbers[0].ns");
    emit_read_member(e, R0, REG_TASK, "task_struct", "thread_pid");
    emit_store(e, 8, FP, FRAME_PID, R0);
    emit_read_member(e, R0, R0, "pid", "level");
    emit_alu_constant(e, BPF_MUL, R0, emit_offset(e, "pid", "numbers[1].ns") - first);
    emit_load(e, 8, R1, FP, FRAME_PID);
    emit_alu(e, BPF_ADD, R0, R1);
    emit_read_kernel(e, 8, R0, R0, first);
    emit_read_member(e, R0, R0, "pid_namespace", "ns.inum");
}

/* Every 64-bit process has its arguments above 4 GiB. */
static void emit_is_32_bit(struct emitter *e, const struct fact *fact)
{
    (void)fact;
    struct label done = emit_new_label(e);
    emit_read_member(e, R1, REG_TASK, "task_struct", "mm->arg_end");
    emit_constant(e, R0, 0);
    emit_jump_if_constant(e, BPF_JEQ, R1, 0, done);
    emit_alu_constant(e, BPF_RSH, R1, 32);
    emit_jump_if_constant(e, BPF_JNE, R1, 0, done);
    emit_constant(e, R0, 1);
    emit_label(e, done);
}

static void emit_name(struct emitter *e, const struct fact *fact)
{
    (void)fact;
    for (int32_t at = 0; at < NAME_SIZE; at += 8) {
        emit_load(e, 8, R0, REG_TASK, emit_offset(e, "task_struct", "comm") + at);
        emit_store(e, 8, REG_PAYLOAD, at, R0);
    }
    emit_constant(e, R0, NAME_SIZE);
}

/* It stops where the environment begins. */
static void emit_arguments(struct emitter *e, const struct fact *fact)
{
    (void)fact;
    if (is_elsewhere(e)) {
        emit_constant(e, R0, PAYLOAD_NOT_TAKEN);
        return;
    }
    struct label done = emit_new_label(e);
    emit_member(e, R3, REG_TASK, "task_struct", "mm->arg_start");
    emit_member(e, R2, REG_TASK, "task_struct", "mm->arg_end");
    emit_constant(e, R0, 0);
    emit_jump_if(e, BPF_JLE, R2, R3, done);
    emit_alu(e, BPF_SUB, R2, R3);
    emit_copy_bytes(e, true, COMMAND_LINE_LIMIT);
    emit_label(e, done);
}

/* A thread gives up its directories as it exits. */
static void emit_directory(struct emitter *e, const struct fact *fact)
{
    struct label done = emit_new_label(e);
    emit_read_member(e, R1, REG_TASK, "task_struct", "fs");
    emit_constant(e, R0, PAYLOAD_NOT_TAKEN);
    emit_jump_if_constant(e, BPF_JEQ, R1, 0, done);
    if (fact->slot == THREAD_ROOT) {
        emit_copy_root_path(e);
    } else {
        emit_member(e, R1, REG_TASK, "task_struct", "fs->pwd.dentry");
        emit_member(e, R2, REG_TASK, "task_struct", "fs->pwd.mnt");
        emit_copy_path(e);
    }
    emit_label(e, done);
}

static void emit_cgroup(struct emitter *e, const struct fact *fact)
{
    (void)fact;
    emit_copy_cgroup_path(e);
}

static void emit_ancestors(struct emitter *e, const struct fact *fact)
{
    (void)fact;
    enum {
        TASK = FRAME_SLOTS - 8,
        SIZE = FRAME_SLOTS - 16
    };
    struct label turn = emit_new_label(e);
    struct label done = emit_new_label(e);
    emit_store(e, 8, FP, TASK, REG_TASK);
    emit_constant(e, R2, 0);
    emit_label(e, turn);
    emit_store(e, 8, FP, SIZE, R2);
    emit_load(e, 8, R1, FP, TASK);
    emit_read_member(e, R1, R1, "task_struct", "real_parent");
    emit_store(e, 8, FP, TASK, R1);
    emit_read_member(e, R1, R1, "task_struct", "group_leader->thread_pid");
    emit_pid_number(e);
    emit_load(e, 8, R2, FP, SIZE);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, done);
    emit_move(e, R1, REG_PAYLOAD);
    emit_alu(e, BPF_ADD, R1, R2);
    emit_store(e, 4, R1, 0, R0);
    emit_alu_constant(e, BPF_ADD, R2, 4);
    emit_jump_if_constant(e, BPF_JLT, R2, 4 * MOST_ANCESTORS, turn);
    emit_label(e, done);
    emit_move(e, R0, R2);
}

#define MEMBER(chain)                             \
    {                                             \
        .emit = emit_task_member, .data = (chain) \
    }
#define PAYLOAD(function, size) .field = {.kind = FIELD_STRING}, .emit = (function), .room = (size)

static const struct fact thread_facts[THREAD_FIELD_COUNT] = {
    [THREAD_EPOCH] = {.emit = emit_epoch},
    [THREAD_ADDRESS] = {.emit = emit_task_address},
    [THREAD_FIRST_START_TIME] = {.emit = emit_first_start_time},
    [THREAD_START_TIME] = MEMBER("start_time"),
    [THREAD_PROCESS_START_TIME] = MEMBER("group_leader->start_time"),
    [THREAD_EXEC_COUNT] = MEMBER("self_exec_id"),
    [THREAD_PID] = {.emit = emit_process_id},
    [THREAD_TID] = {.emit = emit_thread_id},
    [THREAD_PPID] = {.emit = emit_process_id, .data = "real_parent"},
    [THREAD_PGID] = {.emit = emit_group_id, .data = "signal->pids[2]"},
    [THREAD_SID] = {.emit = emit_group_id, .data = "signal->pids[3]"},
    [THREAD_UID] = MEMBER("real_cred->uid.val"),
    [THREAD_GID] = MEMBER("real_cred->gid.val"),
    [THREAD_EUID] = MEMBER("real_cred->euid.val"),
    [THREAD_EGID] = MEMBER("real_cred->egid.val"),
    [THREAD_PID_NAMESPACE] = {.emit = emit_pid_namespace},
    [THREAD_MOUNT_NAMESPACE] = MEMBER("nsproxy->mnt_ns->ns.inum"),
    [THREAD_NET_NAMESPACE] = MEMBER("nsproxy->net_ns->ns.inum"),
    [THREAD_IS_32_BIT] = {.emit = emit_is_32_bit},
    [THREAD_NAME] = {PAYLOAD(emit_name, NAME_SIZE)},
    [THREAD_ARGUMENTS] = {PAYLOAD(emit_arguments, COMMAND_LINE_LIMIT)},
    [THREAD_CWD] = {PAYLOAD(emit_directory, PATH_ROOM), .slot = THREAD_CWD},
    [THREAD_ROOT] = {PAYLOAD(emit_directory, PATH_ROOM), .slot = THREAD_ROOT},
    [THREAD_CGROUP] = {PAYLOAD(emit_cgroup, PATH_ROOM)},
    [THREAD_ANCESTORS] = {PAYLOAD(emit_ancestors, 4 * MOST_ANCESTORS)},
};

/*
 * The words that are compared, after the name. A row with `in` reads from what that member of the
 * task points to, so that neighbours load the pointer once. Addresses get reused, hence the ids
 * beside the credentials' address.
 */
static const struct watched {
    const char *in, *structure, *member;
    bool needs_memory; /* it guards what only the thread itself can read */
} watched[] = {
    {.member = "self_exec_id"},
    {.member = "real_parent"},
    {.member = "nsproxy"},
    {.member = "cgroups"},
    {.member = "real_cred"},
    {"real_cred", "cred", "uid.val", false},
    {"real_cred", "cred", "gid.val", false},
    {"fs", "fs_struct", "pwd.dentry", false},
    {"fs", "fs_struct", "root.dentry", false},
    {"signal", "signal_struct", "pids[2]", false},
    {"mm", "mm_struct", "arg_end", true},
};

_Static_assert(NAME_SIZE / 8 + COUNT_OF(watched) <= WATCHED_COUNT, "too many watched words");

/* Stores the word in R0, or compares it and jumps to `changed`. */
static void emit_watch(struct emitter *e, size_t index, const struct label *changed)
{
    int32_t at = IN_THREAD(watched) + 8 * (int32_t)index;
    if (changed) {
        emit_load(e, 8, R1, REG_THREAD, at);
        emit_jump_if(e, BPF_JNE, R0, R1, *changed);
    } else {
        emit_store(e, 8, REG_THREAD, at, R0);
    }
}

/* This runs seldom, so it uses the loads that are quick to verify. */
static void emit_remember(struct emitter *e, const struct watched *row, size_t index)
{
    if (row->in) {
        emit_read_member(e, R0, REG_TASK, "task_struct", row->in);
        emit_read_member(e, R0, R0, row->structure, row->member);
    } else if (emit_has_member(e, "task_struct", row->member)) {
        emit_read_member(e, R0, REG_TASK, "task_struct", row->member);
    } else {
        return;
    }
    emit_watch(e, index, NULL);
}

static void emit_watched(struct emitter *e, const struct label *changed)
{
    size_t index = 0;
    for (int32_t at = 0; at < NAME_SIZE; at += 8) {
        emit_load(e, 8, R0, REG_TASK, emit_offset(e, "task_struct", "comm") + at);
        emit_watch(e, index++, changed);
    }
    const char *loaded = "";
    for (const struct watched *row = watched; row < watched + COUNT_OF(watched); row++, index++) {
        if (row->needs_memory && is_elsewhere(e)) {
            /* The thread's own next event must not find its record complete. */
            emit_constant(e, R0, 0);
            if (!changed)
                emit_watch(e, index, NULL);
        } else if (!changed) {
            emit_remember(e, row, index);
        } else if (row->in) {
            if (strcmp(loaded, row->in) != 0)
                emit_member(e, R2, REG_TASK, "task_struct", loaded = row->in);
            emit_member(e, R0, R2, row->structure, row->member);
            emit_watch(e, index, changed);
        } else if (emit_has_member(e, "task_struct", row->member)) {
            emit_member(e, R0, REG_TASK, "task_struct", row->member);
            emit_watch(e, index, changed);
        }
    }
}

/* The epoch is void throughout, so a program that interrupts this one writes a record of its own.
 */
static void emit_thread_record(struct emitter *e, struct label full)
{
    emit_store_constant(e, 4, REG_THREAD, IN_THREAD(epoch), -1);
    emit_watched(e, NULL);
    emit_constant(e, REG_PAYLOAD, record_room(thread_facts, THREAD_FIELD_COUNT));
    emit_reserve(e, full);
    emit_facts(e, thread_facts, THREAD_FIELD_COUNT);

    emit_map_value(e, R1, e->machine->shared_fd, IN_SHARED(last_state));
    emit_constant(e, R0, 1);
    emit_atomic(e, BPF_ADD | BPF_FETCH, 4, R1, 0, R0);
    emit_store(e, 4, REG_RECORD, IN_RECORD(state), R0);
    emit_store(e, 4, REG_THREAD, IN_THREAD(state), R0);
    emit_store_constant(e, 4, REG_RECORD, IN_RECORD(probe), RECORD_THREAD);
    emit_load(e, 8, REG_PAYLOAD, REG_RECORD, RECORD_FIELD(THREAD_EPOCH));
    emit_commit(e);
    emit_store(e, 4, REG_THREAD, IN_THREAD(epoch), REG_PAYLOAD);
}

void emit_thread_check(struct emitter *e, struct label full)
{
    struct label changed = emit_new_label(e);
    emit_epoch(e, NULL);
    emit_load(e, 4, R1, REG_THREAD, IN_THREAD(epoch));
    emit_jump_if(e, BPF_JNE, R0, R1, changed);
    emit_watched(e, &changed);
    emit_aside(e, changed);
    emit_thread_record(e, full);
    emit_aside_end(e);
}

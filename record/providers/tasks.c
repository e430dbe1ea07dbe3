#include "record/providers/tasks.h"

#include <stdio.h>
#include <unistd.h>

#include "record/bpf/facts.h"
#include "record/bpf/frame.h"
#include "record/bpf/scope_check.h"
#include "record/kernel/command_line.h"

enum {
    NAME_SIZE = 16,
    DEFAULT_PRIORITY = 120,
};

/* Of a process whose command line the recorder has to look up. */
struct process_name {
    char name[NAME_SIZE];
    uint32_t pid;
};

/* Of the argument, or of the task that `data` leads to from there. */
static void emit_process_id(struct emitter *e, const struct fact *fact)
{
    emit_member_source(e, R1, fact);
    if (fact->data)
        emit_member(e, R1, R1, "task_struct", fact->data);
    emit_pid(e);
}

static void emit_thread_id(struct emitter *e, const struct fact *fact)
{
    emit_member_source(e, R1, fact);
    emit_tid(e);
}

static void emit_group_id(struct emitter *e, const struct fact *fact)
{
    emit_member_source(e, R1, fact);
    emit_member(e, R1, R1, "task_struct", fact->data);
    emit_pid_number(e);
}

static void emit_itself(struct emitter *e, const struct fact *fact)
{
    emit_member_source(e, R0, fact);
}

/* A capture must not name a task outside the scope, even one that a recorded event refers to. */
static void emit_name(struct emitter *e, const struct fact *fact)
{
    struct label named = emit_new_label(e);
    struct label outside = emit_new_label(e);
    struct label done = emit_new_label(e);
    emit_member_source(e, R1, fact);
    emit_member(e, R0, R1, "task_struct", "flags");
    emit_jump_if_constant(e, BPF_JSET, R0, IS_KERNEL_THREAD, named);
    if (scope_is_narrow(&e->machine->scope))
        emit_jump_unless_in_scope(e, outside);
    emit_label(e, named);
    emit_member_source(e, R1, fact);
    emit_member(e, R1, R1, "task_struct", "group_leader");
    for (int32_t at = 0; at < NAME_SIZE; at += 8) {
        emit_load(e, 8, R0, R1, emit_offset(e, "task_struct", "comm") + at);
        emit_store(e, 8, REG_PAYLOAD, at, R0);
    }
    emit_constant(e, R0, NAME_SIZE);
    emit_jump(e, done);
    emit_label(e, outside);
    emit_constant(e, R0, PAYLOAD_NOT_TAKEN);
    emit_label(e, done);
}

/* An empty payload says that the task runs the image of the event's own process, as a new child
 * does. */
static void emit_command_line(struct emitter *e, const struct fact *fact)
{
    struct label other = emit_new_label(e);
    struct label done = emit_new_label(e);
    emit_member_source(e, R3, fact);
    static const char *const image[] = {"self_exec_id", "mm->arg_start", "mm->exe_file"};
    for (size_t i = 0; i < COUNT_OF(image); i++) {
        emit_member(e, R1, R3, "task_struct", image[i]);
        emit_member(e, R2, REG_TASK, "task_struct", image[i]);
        emit_jump_if(e, BPF_JNE, R1, R2, other);
    }
    emit_member(e, R1, R3, "task_struct", "mm->arg_start");
    emit_constant(e, R0, 0);
    emit_jump_if_constant(e, BPF_JNE, R1, 0, done);

    emit_label(e, other);
    emit_name(e, fact);
    emit_jump_if_constant(e, BPF_JSLT, R0, 0, done);
    emit_member_source(e, R1, fact);
    emit_pid(e);
    emit_store(e, 4, REG_PAYLOAD, offsetof(struct process_name, pid), R0);
    emit_constant(e, R0, sizeof(struct process_name));
    emit_label(e, done);
}

static uint64_t finish_command_line(const struct fact *fact, const struct taken *taken,
                                    struct finishing *event)
{
    (void)fact;
    struct buffer *text = event->scratch;
    bool is_cut = event->thread->inexact & INEXACT_PSARGS;
    text->size = 0;
    if (taken->size == sizeof(struct process_name)) {
        struct process_name process = *(const struct process_name *)taken->bytes;
        process.name[NAME_SIZE - 1] = '\0';
        if (!command_line_look_up(text, process.pid, process.pid, process.name, &is_cut))
            return FACT_NOT_TAKEN;
    } else if (event->thread->psargs) {
        buffer_add_string(text, event->thread->psargs);
    } else {
        return FACT_NOT_TAKEN;
    }
    return capture_define_blob(
        event->writer, &(struct capture_blob){buffer_text(text), (uint32_t)text->size, is_cut});
}

/* The kernel adds each CPU's or thread's share to these counts in batches, so they lag a little. */
void emit_resident_bytes(struct emitter *e, int task)
{
    enum {
        MEMORY = FRAME_SLOTS - 8,
        PAGES = FRAME_SLOTS - 16,
    };
    static const char *const kinds[] = {"MM_FILEPAGES", "MM_ANONPAGES", "MM_SHMEMPAGES"};
    bool is_per_cpu = emit_has_member(e, "mm_struct", "rss_stat[0].count");
    struct label done = emit_new_label(e);
    emit_read_member(e, R0, task, "task_struct", "mm");
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, done);
    emit_store(e, 8, FP, MEMORY, R0);
    emit_store_constant(e, 8, FP, PAGES, 0);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        char path[48];
        snprintf(path, sizeof path,
                 is_per_cpu ? "rss_stat[%d].count" : "rss_stat.count[%d].counter",
                 emit_enumerator(e, kinds[i]));
        emit_load(e, 8, R0, FP, MEMORY);
        emit_read_member(e, R0, R0, "mm_struct", path);
        emit_load(e, 8, R1, FP, PAGES);
        emit_alu(e, BPF_ADD, R0, R1);
        emit_store(e, 8, FP, PAGES, R0);
    }
    emit_alu_constant(e, BPF_MUL, R0, (int32_t)sysconf(_SC_PAGESIZE));
    emit_jump_if_constant(e, BPF_JSGE, R0, 0, done);
    emit_constant(e, R0, 0);
    emit_label(e, done);
}

static void emit_resident_size(struct emitter *e, const struct fact *fact)
{
    emit_member_source(e, R0, fact);
    emit_resident_bytes(e, R0);
    emit_alu_constant(e, BPF_RSH, R0, 10);
}

#define CHAIN(members)    \
    {                     \
        .data = (members) \
    }
#define ADDRESS(function, members)                                                    \
    {                                                                                 \
        .field.flags = FIELD_IS_KERNEL_ADDRESS, .emit = (function), .data = (members) \
    }
#define COMMAND .field = {.kind = FIELD_STRING, .flags = FIELD_IS_COMMAND}

static const struct member psinfo_members[] = {
    {"pr_pid", {.emit = emit_process_id}, false},
    {"pr_ppid", {.emit = emit_process_id, .data = "real_parent"}, true},
    {"pr_pgid", {.emit = emit_group_id, .data = "signal->pids[2]"}, true},
    {"pr_sid", {.emit = emit_group_id, .data = "signal->pids[3]"}, true},
    {"pr_uid", CHAIN("real_cred->uid.val"), true},
    {"pr_gid", CHAIN("real_cred->gid.val"), true},
    {"pr_euid", CHAIN("real_cred->euid.val"), true},
    {"pr_egid", CHAIN("real_cred->egid.val"), true},
    {"pr_nlwp", CHAIN("signal->nr_threads"), true},
    {"pr_rssize", {.emit = emit_resident_size}, true},
    {"pr_addr", ADDRESS(NULL, "group_leader"), true},
    {"pr_fname", {COMMAND, .emit = emit_name, .room = NAME_SIZE}, false},
    {"pr_psargs",
     {COMMAND, .emit = emit_command_line, .room = sizeof(struct process_name),
      .finish = finish_command_line},
     true},
};

const struct translator psinfo_translator = {"psinfo_t *", "task_struct", .members = psinfo_members,
                                             COUNT_OF(psinfo_members)};

/* Linux's state bits, and what DTrace calls them. The first that is set counts. */
static const struct {
    int32_t bits;
    int32_t as[2]; /* pr_state, pr_sname */
} states[] = {
    {0x80, {3, 'Z'}}, {0x0c, {4, 'T'}}, {0x400, {1, 'I'}}, {0x02, {1, 'D'}}, {-1, {1, 'S'}},
};

static void emit_state_as(struct emitter *e, const struct fact *fact, size_t which)
{
    struct label done = emit_new_label(e);
    emit_member_source(e, R1, fact);
    emit_member(e, R1, R1, "task_struct", "__state");
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        emit_constant(e, R0, states[i].as[which]);
        emit_jump_if_constant(e, BPF_JSET, R1, states[i].bits, done);
    }
    emit_constant(e, R0, which == 0 ? 2 : 'R');
    emit_label(e, done);
}

static void emit_state(struct emitter *e, const struct fact *fact)
{
    emit_state_as(e, fact, 0);
}

static void emit_state_letter(struct emitter *e, const struct fact *fact)
{
    emit_state_as(e, fact, 1);
}

static void emit_nice(struct emitter *e, const struct fact *fact)
{
    emit_member_source(e, R0, fact);
    emit_member(e, R0, R0, "task_struct", "static_prio");
    emit_alu_constant(e, BPF_SUB, R0, DEFAULT_PRIORITY);
}

static const struct member lwpsinfo_members[] = {
    {"pr_state", {.emit = emit_state}, false},
    {"pr_sname", {.emit = emit_state_letter}, true},
    {"pr_pri", CHAIN("prio"), true},
    {"pr_nice", {.emit = emit_nice}, true},
    {"pr_lwpid", {.emit = emit_thread_id}, false},
    {"pr_addr", ADDRESS(emit_itself, NULL), false},
    {"pr_onpro", CHAIN("thread_info.cpu"), true},
};

const struct translator lwpsinfo_translator = {
    "lwpsinfo_t *", "task_struct", .members = lwpsinfo_members, COUNT_OF(lwpsinfo_members)};

static const struct member cpuinfo_members[] = {{"cpu_id", {.emit = emit_itself}, false}};

const struct translator cpuinfo_translator = {"cpuinfo_t *", NULL, .members = cpuinfo_members,
                                              COUNT_OF(cpuinfo_members)};

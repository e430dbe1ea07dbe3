#include "record/stacks/sideband_hooks.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/bpf/facts.h"
#include "record/bpf/frame.h"
#include "record/bpf/hooks.h"
#include "record/bpf/load.h"
#include "record/bpf/site.h"

enum {
    RING_SIZE = 4 << 20,
    NAME_LIMIT = 255,
    REG_MESSAGE = REG_RECORD,
    REG_SUBJECT = REG_THREAD, /* the mapping or the task that the message is about */
};

/* What a program sends. It leaves out the room that `text` does not use. */
struct message {
    uint32_t kind, pid, parent;
    uint32_t is_path; /* the text is a file's path as emit_copy_path() gives it, not a plain name */
    uint64_t time, start, end, page_offset, device, inode, generation;
    char text[PATH_ROOM];
};

#define IN_MESSAGE(member) ((int32_t)offsetof(struct message, member))

enum {
    HOOK_COUNT = REPORT_GAP /* one for each other kind of report */
};

struct sideband_hooks {
    int ring_fd, drafts_fd, lost_fd;
    int programs[HOOK_COUNT], links[HOOK_COUNT];
    struct ring_buffer *ring;
    uint64_t *lost;             /* how many messages found the ring full */
    uint64_t missed, last_read; /* how many reports were missed before the last reading */
    struct report_batch *batch; /* during a reading */
    struct buffer path;
};

/* A program never interrupts itself, so each has one draft on each CPU. */
static void emit_begin(struct emitter *e, enum report_kind kind)
{
    const struct sideband_hooks *hooks = e->site->state;
    emit_store_constant(e, 4, FP, FRAME_READ, kind);
    emit_map(e, R1, hooks->drafts_fd);
    emit_address(e, R2, FP, FRAME_READ);
    emit_call(e, BPF_FUNC_map_lookup_elem);
    emit_exit_if_constant(e, BPF_JEQ, R0, 0);
    emit_move(e, REG_MESSAGE, R0);
    emit_address(e, REG_PAYLOAD, REG_MESSAGE, IN_MESSAGE(text));
    emit_store_constant(e, 4, REG_MESSAGE, IN_MESSAGE(kind), kind);
    emit_call(e, BPF_FUNC_ktime_get_ns);
    emit_store(e, 8, REG_MESSAGE, IN_MESSAGE(time), R0);
    emit_call(e, BPF_FUNC_get_current_task_btf);
    emit_move(e, REG_TASK, R0);
}

static void emit_pid_of(struct emitter *e, int task, int32_t place)
{
    emit_move(e, R1, task);
    emit_pid(e);
    emit_store(e, 4, REG_MESSAGE, place, R0);
}

/* Sends the draft with R0 bytes of text, or with none if R0 says that the text is not whole. */
static void emit_send(struct emitter *e)
{
    const struct sideband_hooks *hooks = e->site->state;
    emit_aside_if_constant(e, BPF_JGT, R0, PATH_ROOM);
    emit_constant(e, R0, 0);
    emit_aside_end(e);
    emit_address(e, R3, R0, IN_MESSAGE(text));
    emit_map(e, R1, hooks->ring_fd);
    emit_move(e, R2, REG_MESSAGE);
    emit_constant(e, R4, 0);
    emit_call(e, BPF_FUNC_ringbuf_output);
    emit_exit_if_constant(e, BPF_JEQ, R0, 0);
    emit_map_value(e, R1, hooks->lost_fd, 0);
    emit_constant(e, R2, 1);
    emit_atomic(e, BPF_ADD, 8, R1, 0, R2);
}

static void emit_argument(struct emitter *e, int to, int32_t index)
{
    emit_load(e, 8, to, FP, FRAME_CONTEXT);
    emit_load(e, 8, to, to, 8 * index);
}

static void emit_from_mapping(struct emitter *e, int to, const char *chain)
{
    emit_read_member(e, to, REG_SUBJECT, "vm_area_struct", chain);
}

/* Memory without a file has no name, unless it is the vDSO or the like. */
static void emit_special_name(struct emitter *e)
{
    emit_store_constant(e, 4, REG_MESSAGE, IN_MESSAGE(is_path), false);
    emit_from_mapping(e, R0, "vm_private_data");
    emit_read_member(e, R3, R0, "vm_special_mapping", "name");
    emit_copy_text(e, false, NAME_LIMIT);
}

/* A file that is in no directory, such as a memfd, has only a name. */
static void emit_file_path(struct emitter *e, struct label done)
{
    emit_store_constant(e, 4, REG_MESSAGE, IN_MESSAGE(is_path), true);
    emit_from_mapping(e, R0, "vm_file->f_path.dentry");
    emit_store(e, 8, FP, FRAME_SLOT(0), R0);
    emit_from_mapping(e, R2, "vm_file->f_path.mnt");
    emit_load(e, 8, R1, FP, FRAME_SLOT(0));
    emit_copy_path(e);
    emit_jump_if_constant(e, BPF_JNE, R0, 0, done);
    emit_from_mapping(e, R3, "vm_file->f_path.dentry->d_name.name");
    emit_copy_text(e, false, NAME_LIMIT);
    emit_jump(e, done);
}

/* The low bits of a mapping's flags are those of mmap()'s protection. */
static void emit_mapping(struct emitter *e)
{
    static const struct {
        int32_t place;
        const char *chain;
    } copies[] = {
        {IN_MESSAGE(start), "vm_start"},
        {IN_MESSAGE(end), "vm_end"},
        {IN_MESSAGE(page_offset), "vm_pgoff"},
        {IN_MESSAGE(device), "vm_file->f_inode->i_sb->s_dev"},
        {IN_MESSAGE(inode), "vm_file->f_inode->i_ino"},
        {IN_MESSAGE(generation), "vm_file->f_inode->i_generation"},
    };
    struct label no_file = emit_new_label(e), named = emit_new_label(e);
    emit_argument(e, REG_SUBJECT, 0);
    emit_member(e, R0, REG_SUBJECT, "vm_area_struct", "vm_flags");
    emit_alu_constant(e, BPF_AND, R0, PROT_EXEC);
    emit_exit_if_constant(e, BPF_JEQ, R0, 0);
    emit_begin(e, REPORT_MAP);
    emit_pid_of(e, REG_TASK, IN_MESSAGE(pid));
    for (size_t i = 0; i < COUNT_OF(copies); i++) {
        emit_from_mapping(e, R0, copies[i].chain);
        emit_store(e, 8, REG_MESSAGE, copies[i].place, R0);
    }
    emit_from_mapping(e, R0, "vm_file");
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, no_file);
    emit_file_path(e, named);
    emit_label(e, no_file);
    emit_special_name(e);
    emit_label(e, named);
    emit_send(e);
}

/* Of the task in the first argument, if it is the first thread of its process. */
static void emit_process(struct emitter *e, enum report_kind kind)
{
    emit_argument(e, REG_SUBJECT, 0);
    emit_member(e, R0, REG_SUBJECT, "task_struct", "pid");
    emit_member(e, R1, REG_SUBJECT, "task_struct", "tgid");
    emit_alu(e, BPF_SUB, R0, R1);
    emit_exit_if_constant(e, BPF_JNE, R0, 0);
    emit_begin(e, kind);
    emit_pid_of(e, REG_SUBJECT, IN_MESSAGE(pid));
    if (kind == REPORT_FORK)
        emit_pid_of(e, REG_TASK, IN_MESSAGE(parent));
    emit_constant(e, R0, 0);
    emit_send(e);
}

static void emit_fork(struct emitter *e)
{
    emit_process(e, REPORT_FORK);
}

static void emit_process_exit(struct emitter *e)
{
    emit_process(e, REPORT_EXIT);
}

static void emit_exec(struct emitter *e)
{
    emit_begin(e, REPORT_EXEC);
    emit_pid_of(e, REG_TASK, IN_MESSAGE(pid));
    emit_constant(e, R0, 0);
    emit_send(e);
}

static void emit_bpf_program(struct emitter *e)
{
    enum {
        TYPE,
        ADDRESS,
        LENGTH,
        IS_UNLOADED,
        NAME
    };
    struct label named = emit_new_label(e);
    emit_argument(e, R0, TYPE);
    emit_extend(e, R0, 2, false);
    emit_exit_if_constant(e, BPF_JNE, R0, PERF_RECORD_KSYMBOL_TYPE_BPF);
    emit_begin(e, REPORT_BPF_PROGRAM);
    emit_argument(e, R0, ADDRESS);
    emit_store(e, 8, REG_MESSAGE, IN_MESSAGE(start), R0);
    emit_argument(e, R1, LENGTH);
    emit_extend(e, R1, 4, false);
    emit_alu(e, BPF_ADD, R0, R1);
    emit_store(e, 8, REG_MESSAGE, IN_MESSAGE(end), R0);
    emit_argument(e, R1, IS_UNLOADED);
    emit_constant(e, R0, 0);
    emit_jump_if_constant(e, BPF_JSET, R1, 1, named);
    emit_argument(e, R3, NAME);
    emit_copy_text(e, false, NAME_LIMIT);
    emit_label(e, named);
    emit_send(e);
}

static const struct {
    const char *function;
    void (*emit_body)(struct emitter *e);
} rows[HOOK_COUNT] = {
    [REPORT_MAP] = {"perf_event_mmap", emit_mapping},
    [REPORT_FORK] = {"perf_event_fork", emit_fork},
    [REPORT_EXEC] = {"perf_event_exec", emit_exec},
    [REPORT_EXIT] = {"perf_event_exit_task", emit_process_exit},
    [REPORT_BPF_PROGRAM] = {"perf_event_ksymbol", emit_bpf_program},
};

static const char *text_of(struct sideband_hooks *hooks, const struct message *message, size_t size)
{
    struct buffer *path = &hooks->path;
    path->size = 0;
    if (message->is_path)
        path_text(&(struct taken){.bytes = message->text, .size = (uint32_t)size}, path);
    else
        buffer_add(path, message->text, size);
    return path->failed ? NULL : arena_string(&hooks->batch->paths, buffer_text(path));
}

static int take_message(void *context, void *data, size_t size)
{
    struct sideband_hooks *hooks = context;
    const struct message *message = data;
    struct sideband_report report = {
        .kind = message->kind,
        .pid = message->pid,
        .parent = message->parent,
        .time = message->time,
        .region = {.start = message->start,
                   .end = message->end,
                   .offset = message->page_offset * (uint64_t)getpagesize(),
                   .path = text_of(hooks, message, size - offsetof(struct message, text)),
                   .device = message->device,
                   .inode = message->inode,
                   .generation = message->generation},
    };
    return report.region.path && VECTOR_PUSH(&hooks->batch->reports, report) ? 0 : -ENOMEM;
}

static bool open_maps(struct sideband_hooks *hooks, struct error *error)
{
    hooks->ring_fd = load_table(BPF_MAP_TYPE_RINGBUF, "dtrec_sideband", 0, 0, RING_SIZE, error);
    if (hooks->ring_fd < 0)
        return false;
    hooks->drafts_fd = load_table(BPF_MAP_TYPE_PERCPU_ARRAY, "dtrec_drafts", sizeof(uint32_t),
                                  sizeof(struct message), HOOK_COUNT, error);
    if (hooks->drafts_fd < 0)
        return false;
    hooks->lost_fd = load_array("dtrec_lost", sizeof *hooks->lost, 1, (void **)&hooks->lost, error);
    if (hooks->lost_fd < 0)
        return false;
    hooks->ring = ring_buffer__new(hooks->ring_fd, take_message, hooks, NULL);
    return hooks->ring || error_system(error, errno, "cannot map a BPF ring buffer");
}

static bool attach_all(struct sideband_hooks *hooks, const struct machine *machine,
                       struct error *error)
{
    for (size_t i = 0; i < HOOK_COUNT; i++) {
        hooks->programs[i] =
            hook_load_for_function(machine, rows[i].function, rows[i].emit_body, hooks, error);
        if (hooks->programs[i] < 0 ||
            (hooks->links[i] = load_tracing_link(hooks->programs[i], error)) < 0)
            return error_wrap(error, "cannot trace %s()", rows[i].function);
    }
    return true;
}

struct sideband_hooks *sideband_hooks_open(const struct machine *machine, uint64_t now,
                                           struct error *error)
{
    struct sideband_hooks *hooks = malloc(sizeof *hooks);
    if (!hooks) {
        error_begin_no_memory(error);
        return NULL;
    }
    *hooks = (struct sideband_hooks){.ring_fd = -1, .drafts_fd = -1, .last_read = now};
    for (size_t i = 0; i < HOOK_COUNT; i++)
        hooks->programs[i] = hooks->links[i] = -1;
    if (open_maps(hooks, error) && attach_all(hooks, machine, error))
        return hooks;
    sideband_hooks_close(hooks);
    return NULL;
}

static void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

void sideband_hooks_close(struct sideband_hooks *hooks)
{
    if (!hooks)
        return;
    for (size_t i = 0; i < HOOK_COUNT; i++) {
        close_if_open(hooks->links[i]);
        close_if_open(hooks->programs[i]);
    }
    ring_buffer__free(hooks->ring);
    close_if_open(hooks->ring_fd);
    close_if_open(hooks->drafts_fd);
    unload_array(hooks->lost_fd, hooks->lost, sizeof *hooks->lost, 1);
    buffer_free(&hooks->path);
    free(hooks);
}

int sideband_hooks_fd(const struct sideband_hooks *hooks)
{
    return hooks->ring_fd;
}

/* The kernel skips a program on a CPU where an earlier run of it has been preempted. */
static uint64_t count_missed(const struct sideband_hooks *hooks)
{
    uint64_t missed = __atomic_load_n(hooks->lost, __ATOMIC_RELAXED);
    for (size_t i = 0; i < HOOK_COUNT; i++) {
        struct bpf_prog_info info = {0};
        bpf_obj_get_info_by_fd(hooks->programs[i], &info, &(uint32_t){sizeof info});
        missed += info.recursion_misses;
    }
    return missed;
}

bool sideband_hooks_read(struct sideband_hooks *hooks, uint64_t now, struct report_batch *batch)
{
    struct sideband_report gap = {.kind = REPORT_GAP, .time = hooks->last_read};
    uint64_t missed_before = hooks->missed;
    hooks->missed = count_missed(hooks);
    hooks->last_read = now;
    hooks->batch = batch;
    return ring_buffer__consume(hooks->ring) >= 0 &&
           (hooks->missed == missed_before || VECTOR_PUSH(&batch->reports, gap));
}

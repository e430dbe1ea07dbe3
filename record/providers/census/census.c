/*
 * The census provider: one event for each live thread in scope, whether or not it is doing
 * anything. The program is a task iterator that walker.c runs, so no thread is stopped or woken.
 *
 * A thread that is off its CPU has its user registers saved at the top of its kernel stack, and
 * those give the system call that it is in, and where its user stack starts. The saved registers of
 * a thread that is on a CPU may be stale, so it is given no call and no stacks.
 */
#include <linux/btf.h>

#include "record/bpf/facts.h"
#include "record/bpf/fileinfo.h"
#include "record/bpf/frame.h"
#include "record/bpf/load.h"
#include "record/bpf/routines.h"
#include "record/providers/census/walker.h"
#include "record/providers/provider.h"
#include "record/providers/syscall/saved.h"
#include "record/providers/tasks.h"

enum {
    SLOT_OPEN_COUNT = SLOT_SAVED_END,
    MOST_BITMAP_WORDS = 1 << 23, /* the kernel's limit on a loop's turns */
    PATH_PAGE = 4096,
    SONPROC = 6,
};

/* What the program and the recorder share. Only one census runs at a time. */
struct census_memory {
    uint64_t reason;
    uint64_t bitmap, words_left, bits_set; /* while descriptors are counted */
};

#define IN_MEMORY(member) ((int32_t)offsetof(struct census_memory, member))

struct census {
    int memory_fd, calls_fd;
    struct census_memory *memory;
    struct census_walker *walker;
};

static void emit_memory(struct emitter *e, int to, int32_t offset)
{
    emit_map_value(e, to, ((const struct census *)e->site->state)->memory_fd, (uint32_t)offset);
}

/* The iterator ends with a NULL task, and it also visits zombies. */
static void emit_task(struct emitter *e)
{
    emit_load(e, 8, REG_TASK, R1, emit_offset(e, "bpf_iter__task", "task"));
    emit_exit_if_constant(e, BPF_JEQ, REG_TASK, 0);
    emit_member(e, R0, REG_TASK, "task_struct", "exit_state");
    emit_exit_if_constant(e, BPF_JNE, R0, 0);
}

/* The byte ends the walker's read. */
static void emit_report_visit(struct emitter *e)
{
    emit_load(e, 8, R1, FP, FRAME_CONTEXT);
    emit_load(e, 8, R1, R1, emit_offset(e, "bpf_iter__task", "meta"));
    emit_load(e, 8, R1, R1, emit_offset(e, "bpf_iter_meta", "seq"));
    emit_store_constant(e, 8, FP, FRAME_READ, 0);
    emit_address(e, R2, FP, FRAME_READ);
    emit_constant(e, R3, 1);
    emit_call(e, BPF_FUNC_seq_write);
}

static void emit_call_slots(struct emitter *e)
{
    struct label done = emit_new_label(e);
    emit_no_saved_call(e);
    emit_member(e, R0, REG_TASK, "task_struct", "on_cpu");
    emit_jump_if_constant(e, BPF_JNE, R0, 0, done);
    emit_saved_call(e, ((const struct census *)e->site->state)->calls_fd);
    emit_label(e, done);
}

/* R0 += R0 >> shift, in fields that `mask` selects. */
static void emit_add_neighbours(struct emitter *e, int32_t shift, int64_t mask)
{
    emit_constant(e, R2, mask);
    emit_move(e, R1, R0);
    emit_alu_constant(e, BPF_RSH, R1, shift);
    emit_alu(e, BPF_AND, R0, R2);
    emit_alu(e, BPF_AND, R1, R2);
    emit_alu(e, BPF_ADD, R0, R1);
}

/* Adds up the bits of one word of the bitmap of open descriptors. */
static void count_word(struct emitter *e)
{
    struct label done = emit_new_label(e);
    emit_memory(e, R6, 0);
    emit_load(e, 8, R0, R6, IN_MEMORY(words_left));
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, done);
    emit_alu_constant(e, BPF_SUB, R0, 1);
    emit_store(e, 8, R6, IN_MEMORY(words_left), R0);
    emit_alu_constant(e, BPF_LSH, R0, 3);
    emit_load(e, 8, R1, R6, IN_MEMORY(bitmap));
    emit_alu(e, BPF_ADD, R0, R1);
    emit_read_kernel(e, 8, R0, R0, 0);
    emit_add_neighbours(e, 1, 0x5555555555555555);
    emit_add_neighbours(e, 2, 0x3333333333333333);
    emit_add_neighbours(e, 4, 0x0f0f0f0f0f0f0f0f);
    emit_constant(e, R1, 0x0101010101010101);
    emit_alu(e, BPF_MUL, R0, R1);
    emit_alu_constant(e, BPF_RSH, R0, 56);
    emit_atomic(e, BPF_ADD, 8, R6, IN_MEMORY(bits_set), R0);
    emit_routine_return(e, true);
    emit_label(e, done);
    emit_routine_return(e, false);
}

static void emit_count_descriptors(struct emitter *e)
{
    emit_memory(e, REG_PAYLOAD, 0);
    emit_read_member(e, REG_RECORD, REG_TASK, "task_struct", "files->fdt");
    emit_read_member(e, R0, REG_RECORD, "fdtable", "open_fds");
    emit_store(e, 8, REG_PAYLOAD, IN_MEMORY(bitmap), R0);
    emit_read_member(e, R0, REG_RECORD, "fdtable", "max_fds");
    emit_alu_constant(e, BPF_RSH, R0, 6);
    emit_store(e, 8, REG_PAYLOAD, IN_MEMORY(words_left), R0);
    emit_store_constant(e, 8, REG_PAYLOAD, IN_MEMORY(bits_set), 0);
    emit_loop(e, count_word, MOST_BITMAP_WORDS, R0);
    emit_load(e, 8, R0, REG_PAYLOAD, IN_MEMORY(bits_set));
    emit_fill_slot(e, SLOT_OPEN_COUNT, R0);
}

static void emit_arguments(struct emitter *e)
{
    emit_report_visit(e);
    emit_count_descriptors(e);
    emit_call_slots(e);
    emit_memory(e, R0, 0);
    emit_load(e, 8, R0, R0, IN_MEMORY(reason));
    emit_alu_constant(e, BPF_AND, R0, CENSUS_REASON_COUNT - 1);
}

/* `data` is the fact of curlwpsinfo->pr_state, which does not tell running from ready to run. */
static void emit_state(struct emitter *e, const struct fact *fact)
{
    const struct fact *plain = fact->data;
    struct label done = emit_new_label(e);
    emit_member(e, R1, REG_TASK, "task_struct", "on_cpu");
    emit_constant(e, R0, SONPROC);
    emit_jump_if_constant(e, BPF_JNE, R1, 0, done);
    plain->emit(e, plain);
    emit_label(e, done);
}

static uint64_t define_text(struct finishing *event, const char *text, size_t size, bool truncated)
{
    return capture_define_blob(event->writer,
                               &(struct capture_blob){text, (uint32_t)size, truncated});
}

/*
 * Another task's memory can only be copied by length, and a copy that reaches an unmapped page
 * fails as a whole. So the path is copied up to its page's end, and then the rest. What follows its
 * NUL is never stored.
 */
static void emit_path(struct emitter *e, const struct fact *fact)
{
    (void)fact;
    struct label fault = emit_new_label(e), done = emit_new_label(e);
    emit_load(e, 8, R3, FP, FRAME_SLOT(SLOT_SAVED_PATH));
    emit_constant(e, R0, 0);
    emit_jump_if_constant(e, BPF_JEQ, R3, 0, done);
    for (int part = 0; part < 2; part++) {
        emit_load(e, 8, R3, FP, FRAME_SLOT(SLOT_SAVED_PATH));
        emit_move(e, R2, R3);
        emit_alu_constant(e, BPF_XOR, R2, -1);
        emit_alu_constant(e, BPF_AND, R2, PATH_PAGE - 1);
        emit_alu_constant(e, BPF_ADD, R2, 1);
        emit_move(e, R1, REG_PAYLOAD);
        if (part == 1) {
            emit_alu(e, BPF_ADD, R1, R2);
            emit_alu(e, BPF_ADD, R3, R2);
            emit_constant(e, R2, PATH_PAGE);
        }
        emit_read_user(e);
        if (part == 0)
            emit_jump_if_constant(e, BPF_JNE, R0, 0, fault);
    }
    emit_constant(e, R0, PATH_LIMIT);
    emit_jump(e, done);
    emit_label(e, fault);
    emit_constant(e, R0, PAYLOAD_UNREADABLE);
    emit_label(e, done);
}

static uint64_t finish_path(const struct fact *fact, const struct taken *taken,
                            struct finishing *event)
{
    (void)fact;
    size_t size = strnlen(taken->bytes, taken->size);
    return define_text(event, taken->bytes, size, size == PATH_LIMIT);
}

static void emit_cpu_time(struct emitter *e, const struct fact *fact)
{
    (void)fact;
    emit_member(e, R0, REG_TASK, "task_struct", "se.sum_exec_runtime");
}

/*
 * The scheduler notes when a thread last got a CPU, by the clock of the run queues. This thread's
 * own queue has the present time by that clock, to within a tick. A thread last ran for a while
 * before it began to wait, and the scheduler knows for how long.
 */
static void emit_waited(struct emitter *e, const struct fact *fact)
{
    (void)fact;
    static const char *const earlier[] = {"sched_info.last_arrival", "se.sum_exec_runtime"};
    if (!emit_has_member(e, "task_struct", earlier[0]) ||
        !emit_has_member(e, "task_struct", "se.cfs_rq") || !emit_has_member(e, "cfs_rq", "rq")) {
        emit_constant(e, R0, -1);
        return;
    }
    struct label none = emit_new_label(e), done = emit_new_label(e);
    emit_member(e, R0, REG_TASK, "task_struct", "on_cpu");
    emit_jump_if_constant(e, BPF_JNE, R0, 0, none);
    emit_call(e, BPF_FUNC_get_current_task);
    emit_read_member(e, R0, R0, "task_struct", "se.cfs_rq->rq->clock");
    emit_member(e, R1, REG_TASK, "task_struct", earlier[0]);
    emit_jump_if_constant(e, BPF_JEQ, R1, 0, none);
    emit_alu(e, BPF_SUB, R0, R1);
    emit_member(e, R1, REG_TASK, "task_struct", earlier[1]);
    emit_member(e, R2, REG_TASK, "task_struct", "se.prev_sum_exec_runtime");
    emit_alu(e, BPF_SUB, R1, R2);
    emit_alu(e, BPF_SUB, R0, R1);
    emit_jump_if_constant(e, BPF_JSGE, R0, 0, done);
    emit_label(e, none);
    emit_constant(e, R0, 0);
    emit_label(e, done);
}

static void emit_resident(struct emitter *e, const struct fact *fact)
{
    (void)fact;
    emit_resident_bytes(e, REG_TASK);
}

#define MEMBER(member) .field.name = "args[0]->" member
#define ARGUMENT(n)                                                 \
    {                                                               \
        MEMBER("cs_arg" #n), SAVED_SLOT(SLOT_SAVED_ARGUMENTS + (n)) \
    }

/* These get their `data` when the probes are offered. */
enum {
    FACT_STATE,
    FACT_STATE_LETTER,
};

static const struct fact members[] = {
    [FACT_STATE] = {MEMBER("cs_state"), .emit = emit_state},
    [FACT_STATE_LETTER] = {MEMBER("cs_sname")},
    {MEMBER("cs_call"), .field.kind = FIELD_STRING, .emit = emit_saved_name,
     .room = sizeof(uint64_t), .finish = finish_saved_name},
    ARGUMENT(0),
    ARGUMENT(1),
    ARGUMENT(2),
    ARGUMENT(3),
    ARGUMENT(4),
    ARGUMENT(5),
    {MEMBER("cs_fd"), SAVED_SLOT(SLOT_SAVED_DESCRIPTOR)},
    {MEMBER("cs_path"), .field.kind = FIELD_STRING, .field.flags = FIELD_IS_PATH,
     .field.limit = PATH_LIMIT, .emit = emit_path, .room = 2 * PATH_PAGE, .finish = finish_path},
    {MEMBER("cs_waited"), .emit = emit_waited},
    {MEMBER("cs_cputime"), .emit = emit_cpu_time},
    {MEMBER("cs_nfds"), SAVED_SLOT(SLOT_OPEN_COUNT)},
    {MEMBER("cs_rss"), .emit = emit_resident},
};

enum {
    FIRST_SOCKET_FACT = COUNT_OF(members) + FILEINFO_FACT_COUNT,
    FACT_COUNT = FIRST_SOCKET_FACT + SOCKINFO_FACT_COUNT,
};

/* NULL when memory runs out. */
static const struct fact *make_facts(struct arena *arena)
{
    struct fact *facts = arena_array(arena, FACT_COUNT, sizeof *facts);
    struct fact *state = ARENA_NEW(arena, struct fact);
    struct file_source file = {"args[1]->", COUNT_OF(members), .emit_file = emit_saved_file};
    struct file_source socket = {file.prefix, FIRST_SOCKET_FACT, .emit_file = emit_saved_file};
    if (!facts || !state)
        return NULL;
    memcpy(facts, members, sizeof members);
    facts[FACT_STATE].data = state;
    bool ok = traced_current_fact(arena, "curlwpsinfo->pr_state", state) &&
              traced_current_fact(arena, "curlwpsinfo->pr_sname", &facts[FACT_STATE_LETTER]) &&
              fileinfo_facts(arena, &file, facts + COUNT_OF(members)) &&
              sockinfo_facts(arena, &socket, facts + FIRST_SOCKET_FACT);
    facts[FACT_STATE_LETTER].field = members[FACT_STATE_LETTER].field;
    return ok ? facts : NULL;
}

static bool offer(struct provider_context *context, const struct probe_pattern *pattern,
                  struct error *error)
{
    (void)pattern;
    static const char *const names[CENSUS_REASON_COUNT] = {
        [CENSUS_OPENING] = "opening",
        [CENSUS_ROTATION] = "rotation",
        [CENSUS_WINDOW] = "window",
        [CENSUS_CLOSING] = "closing",
    };
    static const struct capture_argument arguments[] = {{"censusinfo_t *", CAPTURE_NO_FIELD},
                                                        {"fileinfo_t *", CAPTURE_NO_FIELD}};
    if (context->probes.count > 0)
        return true;
    const struct fact *facts = make_facts(context->arena);
    bool ok = facts || error_no_memory(error);
    for (uint32_t reason = 0; ok && reason < CENSUS_REASON_COUNT; reason++)
        ok = provider_offer(context,
                            &(struct probe){.provider = "census",
                                            .module = "vmlinux",
                                            .function = "",
                                            .name = names[reason],
                                            .arguments = arguments,
                                            .argument_count = COUNT_OF(arguments),
                                            .facts = facts,
                                            .fact_count = FACT_COUNT,
                                            .is_elsewhere = true,
                                            .key = reason},
                            error);
    return ok;
}

static bool prepare(struct site *site, struct machine *machine, struct error *error)
{
    struct census *census = site->state;
    census->memory_fd =
        load_array("dtrec_census", sizeof *census->memory, 1, (void **)&census->memory, error);
    if (census->memory_fd < 0)
        return false;
    census->calls_fd = saved_calls_open(machine, error);
    return census->calls_fd >= 0;
}

static bool attach(struct site *site, struct machine *machine, struct error *error)
{
    struct census *census = site->state;
    census->walker = census_walker_open(site, machine, &census->memory->reason, error);
    return census->walker != NULL;
}

static void detach(struct site *site)
{
    struct census *census = site->state;
    census_walker_close(census->walker);
    if (census->memory)
        unload_array(census->memory_fd, census->memory, sizeof *census->memory, 1);
}

static const struct site_kind census_site = {
    .program_type = BPF_PROG_TYPE_TRACING,
    .attach_type = BPF_TRACE_ITER,
    .may_sleep = true,
    .visits_tasks = true,
    .emit_task = emit_task,
    .emit_arguments = emit_arguments,
    .prepare = prepare,
    .attach = attach,
    .detach = detach,
};

struct census_walker *census_find_walker(const struct sites *sites)
{
    VECTOR_EACH(site, &sites->list)
        if ((*site)->kind == &census_site)
            return ((const struct census *)(*site)->state)->walker;
    return NULL;
}

static bool place(struct provider_context *context, struct enabling *const *enablings, size_t count,
                  struct sites *sites, struct error *error)
{
    struct census *census = ARENA_NEW(context->arena, struct census);
    if (!census)
        return error_no_memory(error);
    struct site *site = sites_add(sites, &census_site, "the kernel's task iterator", error);
    if (!site)
        return false;
    site->state = census;
    site->btf_id = kernel_types_find(sites->kernel, "bpf_iter_task", BTF_KIND_FUNC);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = site_add_route(
            site, (struct site_route){(uint32_t)enablings[i]->probe->key, enablings[i], 0}, error);
    return ok;
}

const struct provider census_provider = {
    .name = "census",
    .first_id = 3800,
    .offer = offer,
    .place = place,
};

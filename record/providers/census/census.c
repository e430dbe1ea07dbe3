/*
 * The census provider: one event for each live thread in scope, whether or not it is doing
 * anything. The program is a task iterator that walker.c runs, so no thread is stopped or woken.
 *
 * A thread that is off its CPU has its user registers saved at the top of its kernel stack, and
 * those give the system call that it is in, and where its user stack starts. The saved registers of
 * a thread that is on a CPU may be stale, so it is given no call and no stacks.
 */
#include <linux/btf.h>
#include <unistd.h>

#include "record/bpf/facts.h"
#include "record/bpf/fileinfo.h"
#include "record/bpf/frame.h"
#include "record/bpf/load.h"
#include "record/bpf/routines.h"
#include "record/kernel/macros.h"
#include "record/providers/census/walker.h"
#include "record/providers/provider.h"
#include "record/providers/syscall/kernel.h"
#include "record/providers/traced.h"

#ifdef __aarch64__
#define CALL_NUMBER "syscallno"
#else
#define CALL_NUMBER "orig_ax"
#endif

/* The call's arguments come first. */
enum {
    SLOT_KEY = CALL_MAX_ARGUMENTS, /* of the call, or NO_CALL */
    SLOT_DESCRIPTOR,
    SLOT_PATH,
    SLOT_OPEN_COUNT,
};

enum {
    NO_CALL = CALL_KEYS,
    NO_ARGUMENT = CALL_MAX_ARGUMENTS,
    NEVER_IN_USER_MODE = KERNEL_PF_KTHREAD | KERNEL_PF_IO_WORKER,
    MOST_BITMAP_WORDS = 1 << 23, /* the kernel's limit on a loop's turns */
    PATH_PAGE = 4096,
    SONPROC = 6,
};

/* What the program and the recorder share. Only one census runs at a time. */
struct census_memory {
    uint64_t reason;
    uint64_t bitmap, words_left, bits_set; /* while descriptors are counted */
    /* By the call's key: the first argument of that type, or NO_ARGUMENT. */
    uint8_t descriptor_argument[CALL_KEYS], path_argument[CALL_KEYS];
};

#define IN_MEMORY(member) ((int32_t)offsetof(struct census_memory, member))

struct census {
    int memory_fd;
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

/* R0 = the key of the call that the thread is in, or it jumps. */
static void emit_find_call(struct emitter *e, struct label none)
{
    struct label narrow = emit_new_label(e);
    emit_member(e, R0, REG_TASK, "task_struct", "flags");
    emit_jump_if_constant(e, BPF_JSET, R0, NEVER_IN_USER_MODE, none);
    emit_member(e, R0, REG_TASK, "task_struct", "on_cpu");
    emit_jump_if_constant(e, BPF_JNE, R0, 0, none);
    emit_move(e, R1, REG_TASK);
    emit_call(e, BPF_FUNC_task_pt_regs);
    /* The number is -1 if an interrupt or a fault brought the thread into the kernel. */
    emit_load(e, 4, R0, R0, emit_offset(e, "pt_regs", CALL_NUMBER));
    emit_jump_if_constant(e, BPF_JGE, R0, CALL_NUMBERS, none);
    emit_jump_if_narrow(e, narrow);
    emit_aside(e, narrow);
    emit_alu_constant(e, BPF_ADD, R0, CALL_NUMBERS);
    emit_aside_end(e);
}

/* Copies to a slot the argument that one of the tables in struct census_memory names, if any. */
static void emit_pick_argument(struct emitter *e, int32_t table, int slot)
{
    struct label done = emit_new_label(e);
    emit_load(e, 8, R0, FP, FRAME_SLOT(SLOT_KEY));
    emit_alu_constant(e, BPF_AND, R0, CALL_KEYS - 1);
    emit_memory(e, R1, table);
    emit_alu(e, BPF_ADD, R1, R0);
    emit_load(e, 1, R1, R1, 0);
    for (int i = 0; i < CALL_MAX_ARGUMENTS; i++) {
        struct label other = emit_new_label(e);
        emit_jump_if_constant(e, BPF_JNE, R1, i, other);
        emit_load(e, 8, R0, FP, FRAME_SLOT(i));
        emit_fill_slot(e, slot, R0);
        emit_jump(e, done);
        emit_label(e, other);
    }
    emit_label(e, done);
}

static void emit_call_slots(struct emitter *e)
{
    struct label done = emit_new_label(e);
    for (int i = 0; i < CALL_MAX_ARGUMENTS; i++)
        emit_fill_slot_constant(e, i, 0);
    emit_fill_slot_constant(e, SLOT_KEY, NO_CALL);
    emit_fill_slot_constant(e, SLOT_DESCRIPTOR, -1);
    emit_fill_slot_constant(e, SLOT_PATH, 0);
    emit_find_call(e, done);
    emit_fill_slot(e, SLOT_KEY, R0);
    for (int i = 0; i < CALL_MAX_ARGUMENTS; i++) {
        emit_call_argument(e, i);
        emit_forget(e);
        emit_fill_slot(e, i, R0);
    }
    emit_pick_argument(e, IN_MEMORY(descriptor_argument), SLOT_DESCRIPTOR);
    emit_pick_argument(e, IN_MEMORY(path_argument), SLOT_PATH);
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

static void emit_slot(struct emitter *e, const struct fact *fact)
{
    emit_load(e, 8, R0, FP, FRAME_SLOT(fact->slot));
}

static void emit_descriptor(struct emitter *e, const struct fact *fact)
{
    (void)fact;
    emit_load(e, 8, R0, FP, FRAME_SLOT(SLOT_DESCRIPTOR));
    emit_extend(e, R0, sizeof(int), true);
}

static void emit_file(struct emitter *e, const struct file_source *source)
{
    (void)source;
    emit_descriptor(e, NULL);
    emit_find_file(e);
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

static void emit_call_key(struct emitter *e, const struct fact *fact)
{
    (void)fact;
    emit_load(e, 8, R0, FP, FRAME_SLOT(SLOT_KEY));
    emit_store(e, 8, REG_PAYLOAD, 0, R0);
    emit_constant(e, R0, sizeof(uint64_t));
}

static uint64_t define_text(struct finishing *event, const char *text, size_t size, bool truncated)
{
    return capture_define_blob(event->writer,
                               &(struct capture_blob){text, (uint32_t)size, truncated});
}

/* `data` holds the call of each key. */
static uint64_t finish_call_name(const struct fact *fact, const struct taken *taken,
                                 struct finishing *event)
{
    const struct call *const *by_key = fact->data;
    uint64_t key = *(const uint64_t *)taken->bytes;
    const char *name = key < CALL_KEYS ? by_key[key]->name : "";
    return define_text(event, name, strlen(name), false);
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
    emit_load(e, 8, R3, FP, FRAME_SLOT(SLOT_PATH));
    emit_constant(e, R0, 0);
    emit_jump_if_constant(e, BPF_JEQ, R3, 0, done);
    for (int part = 0; part < 2; part++) {
        emit_load(e, 8, R3, FP, FRAME_SLOT(SLOT_PATH));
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

/* Linux 6.2 made each count a per-CPU counter, whose shared part may lag by a few pages a CPU. */
static void emit_resident(struct emitter *e, const struct fact *fact)
{
    (void)fact;
    enum {
        PAGES = FRAME_SLOTS - 8
    };
    static const char *const counts[2][3] = {
        {"mm->rss_stat[0].count", "mm->rss_stat[1].count", "mm->rss_stat[3].count"},
        {"mm->rss_stat.count[0].counter", "mm->rss_stat.count[1].counter",
         "mm->rss_stat.count[3].counter"},
    }; /* file, anonymous and shared pages */
    bool is_old = emit_has_member(e, "mm_struct", "rss_stat.count[0].counter");
    struct label done = emit_new_label(e);
    emit_store_constant(e, 8, FP, PAGES, 0);
    for (size_t i = 0; i < COUNT_OF(counts[0]); i++) {
        emit_read_member(e, R0, REG_TASK, "task_struct", counts[is_old][i]);
        emit_load(e, 8, R1, FP, PAGES);
        emit_alu(e, BPF_ADD, R0, R1);
        emit_store(e, 8, FP, PAGES, R0);
    }
    emit_alu_constant(e, BPF_MUL, R0, (int32_t)sysconf(_SC_PAGESIZE));
    emit_jump_if_constant(e, BPF_JSGE, R0, 0, done);
    emit_constant(e, R0, 0);
    emit_label(e, done);
}

#define MEMBER(member) .field.name = "args[0]->" member
#define ARGUMENT(n)                                         \
    {                                                       \
        MEMBER("cs_arg" #n), .emit = emit_slot, .slot = (n) \
    }

/* These get their `data` when the probes are offered. */
enum {
    FACT_STATE,
    FACT_STATE_LETTER,
    FACT_CALL,
};

static const struct fact members[] = {
    [FACT_STATE] = {MEMBER("cs_state"), .emit = emit_state},
    [FACT_STATE_LETTER] = {MEMBER("cs_sname")},
    [FACT_CALL] = {MEMBER("cs_call"), .field.kind = FIELD_STRING, .emit = emit_call_key,
                   .room = sizeof(uint64_t), .finish = finish_call_name},
    ARGUMENT(0),
    ARGUMENT(1),
    ARGUMENT(2),
    ARGUMENT(3),
    ARGUMENT(4),
    ARGUMENT(5),
    {MEMBER("cs_fd"), .emit = emit_descriptor},
    {MEMBER("cs_path"), .field.kind = FIELD_STRING, .field.flags = FIELD_IS_PATH,
     .field.limit = PATH_LIMIT, .emit = emit_path, .room = 2 * PATH_PAGE, .finish = finish_path},
    {MEMBER("cs_waited"), .emit = emit_waited},
    {MEMBER("cs_cputime"), .emit = emit_cpu_time},
    {MEMBER("cs_nfds"), .emit = emit_slot, .slot = SLOT_OPEN_COUNT},
    {MEMBER("cs_rss"), .emit = emit_resident},
};

enum {
    FACT_COUNT = COUNT_OF(members) + FILEINFO_FACT_COUNT
};

static const struct call **list_calls_by_key(struct arena *arena)
{
    const struct call **by_key = arena_array(arena, CALL_KEYS, sizeof(const struct call *));
    for (size_t key = 0; by_key && key < CALL_KEYS; key++)
        by_key[key] = &calls[0];
    for (size_t i = 0; by_key && i < 2 * call_count; i++) {
        int key = call_key(&calls[i / 2], i % 2);
        if (key >= 0)
            by_key[key] = &calls[i / 2];
    }
    return by_key;
}

/* NULL when memory runs out. */
static const struct fact *make_facts(struct arena *arena)
{
    struct fact *facts = arena_array(arena, FACT_COUNT, sizeof *facts);
    struct fact *state = ARENA_NEW(arena, struct fact);
    struct file_source file = {"args[1]->", COUNT_OF(members), .emit_file = emit_file};
    if (!facts || !state)
        return NULL;
    memcpy(facts, members, sizeof members);
    facts[FACT_STATE].data = state;
    facts[FACT_CALL].data = list_calls_by_key(arena);
    bool ok = facts[FACT_CALL].data && traced_current_fact(arena, "curlwpsinfo->pr_state", state) &&
              traced_current_fact(arena, "curlwpsinfo->pr_sname", &facts[FACT_STATE_LETTER]) &&
              fileinfo_facts(arena, &file, facts + COUNT_OF(members));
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

static uint8_t first_argument_of_type(const struct call *call, enum call_argument type)
{
    uint8_t index = 0;
    while (index < NO_ARGUMENT && call->arguments[index] != type)
        index++;
    return index;
}

static bool prepare(struct site *site, struct machine *machine, struct error *error)
{
    (void)machine;
    struct census *census = site->state;
    census->memory_fd =
        load_array("dtrec_census", sizeof *census->memory, 1, (void **)&census->memory, error);
    if (census->memory_fd < 0)
        return false;
    const struct call *const *by_key = site->data;
    for (size_t key = 0; key < CALL_KEYS; key++) {
        census->memory->descriptor_argument[key] = first_argument_of_type(by_key[key], FD);
        census->memory->path_argument[key] = first_argument_of_type(by_key[key], PATH);
    }
    return true;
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
    site->data = enablings[0]->probe->facts[FACT_CALL].data;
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

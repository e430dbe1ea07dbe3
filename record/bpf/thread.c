#include "record/bpf/thread.h"

#include <assert.h>
#include <stdio.h>

#include "record/bpf/facts.h"
#include "record/bpf/frame.h"
#include "record/bpf/records.h"
#include "record/bpf/routines.h"
#include "record/bpf/site.h"
#include "record/bpf/tables.h"

enum {
    WATCHED_LEVELS = 16,     /* of the directories above a thread's own */
    WATCHED_ARGUMENTS = 256, /* bytes of a command line */
    ARGUMENTS_PIECE = 128,   /* how many of them are copied at a time */

    /* A function's frame has no route. */
    FRAME_IS_ELSEWHERE = FRAME_ROUTE,
    FRAME_OUTSIDER = FRAME_ROUTE, /* in outsider_function: the address of the site's last slots */
    OUTSIDER_SIZE = 8 * (SLOT_COUNT - SLOT_OUTSIDER),
};

static bool is_elsewhere(const struct emitter *e)
{
    return e->site->kind->emit_task && !e->site->kind->visits_tasks;
}

/* Its events are few and take stacks, so a look for the changes that are dear to find adds little.
 */
static bool is_seldom(const struct emitter *e)
{
    const struct site_kind *kind = e->site->kind;
    bool are_long_waits = true, are_samples = kind->program_type == BPF_PROG_TYPE_PERF_EVENT;
    VECTOR_EACH(route, &e->site->routes) {
        const struct probe *probe = route->enabling ? route->enabling->probe : NULL;
        are_long_waits &= !probe || strcmp(probe->name, "long-wait") == 0;
        are_samples &= !probe || strcmp(probe->provider, "vminfo") != 0;
    }
    return are_long_waits || are_samples || kind->visits_tasks;
}

static bool compares_arguments(const struct emitter *e)
{
    return (e->machine->reads_arguments || is_seldom(e)) && !is_elsewhere(e);
}

/* A chain such as "fs->pwd.dentry", cut at its last arrow. Without one, `pointer` is "". */
struct chain {
    char pointer[64];
    const char *structure, *member;
};

static struct chain chain_of(struct emitter *e, const char *text)
{
    struct chain chain = {.structure = "task_struct", .member = text};
    for (const char *arrow; (arrow = strstr(chain.member, "->")); chain.member = arrow + 2) {
        snprintf(chain.pointer, sizeof chain.pointer, "%.*s", (int)(arrow - text), text);
        const char *step = chain.pointer + (chain.member - text);
        const char *structure = emit_find_member(e, chain.structure, step).points_to;
        chain.structure = structure ? structure : "";
    }
    return chain;
}

/* It takes the chain's pointer to be in R2. */
static struct task_place place_of(struct emitter *e, const struct chain *chain)
{
    struct kernel_member member = emit_find_member(e, chain->structure, chain->member);
    return (struct task_place){chain->pointer[0] ? R2 : REG_TASK, (int32_t)member.offset,
                               member.size};
}

struct task_place emit_thread_name(struct emitter *e, const struct thread_member *member)
{
    struct chain chain = chain_of(e, member->source);
    if (chain.pointer[0])
        emit_member(e, R2, REG_TASK, "task_struct", chain.pointer);
    struct task_place place = place_of(e, &chain);
    if (!e->site->kind->has_actor)
        return place;
    struct label chosen = emit_new_label(e);
    emit_load(e, 8, R0, place.base, place.offset);
    emit_load(e, 8, R1, place.base, place.offset + 8);
    emit_load(e, 8, R2, FP, FRAME_SLOT(SLOT_OUTSIDER));
    emit_jump_if_constant(e, BPF_JEQ, R2, 0, chosen);
    emit_load(e, 8, R0, FP, FRAME_SLOT(SLOT_OUTSIDER_NAME));
    emit_load(e, 8, R1, FP, FRAME_SLOT(SLOT_OUTSIDER_NAME + 1));
    emit_label(e, chosen);
    emit_store(e, 8, FP, FRAME_SLOT(SLOT_NAME_COPY), R0);
    emit_store(e, 8, FP, FRAME_SLOT(SLOT_NAME_COPY + 1), R1);
    return (struct task_place){FP, FRAME_SLOT(SLOT_NAME_COPY), THREAD_NAME_SIZE};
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
    emit_forget(e);
}

/* A thread that calls exec takes over its leader's start time, and is still the same thread. */
static void emit_first_start_time(struct emitter *e, const struct fact *fact)
{
    (void)fact;
    struct label known = emit_new_label(e);
    emit_load(e, 8, R0, REG_THREAD, IN_THREAD(first_start_time));
    emit_jump_if_constant(e, BPF_JNE, R0, 0, known);
    emit_from_task(e, R0, REG_TASK, "start_time");
    emit_store(e, 8, REG_THREAD, IN_THREAD(first_start_time), R0);
    emit_label(e, known);
}

/* Of the task that `data` leads to, or of REG_TASK. */
static void emit_process_id(struct emitter *e, const struct fact *fact)
{
    if (fact->data)
        emit_from_task(e, R1, REG_TASK, fact->data);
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
    struct label done = emit_new_label(e);
    emit_read_member(e, R1, REG_TASK, "task_struct", fact->data);
    emit_constant(e, R0, 0);
    emit_jump_if_constant(e, BPF_JEQ, R1, 0, done);
    emit_alu_constant(e, BPF_RSH, R1, 32);
    emit_jump_if_constant(e, BPF_JNE, R1, 0, done);
    emit_constant(e, R0, 1);
    emit_label(e, done);
}

static void emit_name(struct emitter *e, const struct fact *fact)
{
    struct chain chain = chain_of(e, fact->data);
    if (chain.pointer[0])
        emit_read_member(e, R2, REG_TASK, "task_struct", chain.pointer);
    struct task_place name = place_of(e, &chain);
    emit_address(e, R3, name.base, name.offset);
    emit_move(e, R1, REG_PAYLOAD);
    emit_constant(e, R2, THREAD_NAME_SIZE);
    emit_call(e, BPF_FUNC_probe_read_kernel);
    emit_constant(e, R0, THREAD_NAME_SIZE);
}

static uint32_t arguments_limit(const struct emitter *e)
{
    return (uint32_t)MIN_OF(MAX_OF(e->machine->string_size, CAPTURE_USUAL_PSARGS),
                            CAPTURE_MAX_PSARGS);
}

/* It stops where the environment begins. */
static void emit_arguments(struct emitter *e, const struct fact *fact)
{
    (void)fact;
    struct label done = emit_new_label(e);
    if (e->is_global)
        emit_load(e, 8, R1, FP, FRAME_IS_ELSEWHERE);
    else
        emit_constant(e, R1, is_elsewhere(e));
    emit_constant(e, R0, PAYLOAD_NOT_TAKEN);
    emit_jump_if_constant(e, BPF_JNE, R1, 0, done);
    emit_read_member(e, R0, REG_TASK, "task_struct", "mm->arg_start");
    emit_store(e, 8, REG_PAYLOAD, 0, R0);
    emit_read_member(e, R2, REG_TASK, "task_struct", "mm->arg_end");
    emit_load(e, 8, R3, REG_PAYLOAD, 0);
    emit_constant(e, R0, 0);
    emit_jump_if(e, BPF_JLE, R2, R3, done);
    emit_alu(e, BPF_SUB, R2, R3);
    emit_copy_bytes(e, true, arguments_limit(e));
    emit_label(e, done);
}

/* A thread gives up its directories as it exits. */
static void emit_directory(struct emitter *e, const struct fact *fact)
{
    struct label done = emit_new_label(e);
    emit_read_member(e, R1, REG_TASK, "task_struct", "fs");
    emit_constant(e, R0, PAYLOAD_NOT_TAKEN);
    emit_jump_if_constant(e, BPF_JEQ, R1, 0, done);
    emit_copy_directory(e, thread_members[fact->slot].reader == READS_ROOT);
    emit_label(e, done);
}

static void emit_cgroup(struct emitter *e, const struct fact *fact)
{
    (void)fact;
    emit_copy_cgroup_path(e);
}

/* The state of the walk through the ancestors, which follows their pids in the payload. */
enum {
    ANCESTOR = 4 * CAPTURE_MAX_ANCESTORS,
    ANCESTORS_SIZE = ANCESTOR + 8,
    ANCESTORS_ROOM = ANCESTORS_SIZE + 8,
};

static void emit_ancestor_turn(struct emitter *e)
{
    struct label done = emit_new_label(e);
    emit_load(e, 8, REG_PAYLOAD, R2, 0);
    emit_load(e, 8, R1, REG_PAYLOAD, ANCESTOR);
    emit_read_member(e, R1, R1, "task_struct", "real_parent");
    emit_store(e, 8, REG_PAYLOAD, ANCESTOR, R1);
    emit_read_member(e, R1, R1, "task_struct", "group_leader->thread_pid");
    emit_pid_number(e);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, done);
    emit_load(e, 8, R2, REG_PAYLOAD, ANCESTORS_SIZE);
    emit_address(e, R1, R2, 4);
    emit_store(e, 8, REG_PAYLOAD, ANCESTORS_SIZE, R1);
    emit_alu_constant(e, BPF_AND, R2, ANCESTOR - 4);
    emit_alu(e, BPF_ADD, REG_PAYLOAD, R2);
    emit_store(e, 4, REG_PAYLOAD, 0, R0);
    emit_routine_return(e, true);
    emit_label(e, done);
    emit_routine_return(e, false);
}

static void emit_ancestors(struct emitter *e, const struct fact *fact)
{
    static_assert((ANCESTOR & (ANCESTOR - 1)) == 0, "a mask keeps the pids within their room");
    (void)fact;
    emit_store(e, 8, REG_PAYLOAD, ANCESTOR, REG_TASK);
    emit_store_constant(e, 8, REG_PAYLOAD, ANCESTORS_SIZE, 0);
    emit_loop(e, emit_ancestor_turn, CAPTURE_MAX_ANCESTORS, REG_PAYLOAD);
    emit_load(e, 8, R0, REG_PAYLOAD, ANCESTORS_SIZE);
}

static void emit_nothing(struct emitter *e, const struct fact *fact)
{
    (void)fact;
    emit_constant(e, R0, 0);
}

#define PAYLOAD(function, size) .field = {.kind = FIELD_STRING}, .emit = (function), .room = (size)

/* Each gets its member's `source` as `data`, and the member's number as `slot`. */
static const struct fact readers[] = {
    [READS_NUMBER] = {.emit = emit_task_member},
    [READS_NAME] = {PAYLOAD(emit_name, THREAD_NAME_SIZE)},
    [READS_PROCESS_ID] = {.emit = emit_process_id},
    [READS_PID_NUMBER] = {.emit = emit_group_id},
    [READS_THREAD_ID] = {.emit = emit_thread_id},
    [READS_ADDRESS] = {.emit = emit_task_address},
    [READS_FIRST_START_TIME] = {.emit = emit_first_start_time},
    [READS_PID_NAMESPACE] = {.emit = emit_pid_namespace},
    [READS_IS_32_BIT] = {.emit = emit_is_32_bit},
    [READS_ARGUMENTS] = {PAYLOAD(emit_arguments, 0)},
    [READS_CWD] = {PAYLOAD(emit_directory, PATH_ROOM)},
    [READS_ROOT] = {PAYLOAD(emit_directory, PATH_ROOM)},
    [READS_CGROUP] = {PAYLOAD(emit_cgroup, PATH_ROOM)},
    [READS_ANCESTORS] = {PAYLOAD(emit_ancestors, ANCESTORS_ROOM)},
    [READS_NOTHING] = {.emit = emit_nothing},
};

/* R0 = one of the slots that describe an outsider. */
static void emit_outsider_slot(struct emitter *e, int slot)
{
    if (e->is_global) {
        emit_load(e, 8, R0, FP, FRAME_OUTSIDER);
        emit_load(e, 8, R0, R0, FRAME_SLOT(slot) - FRAME_SLOT(SLOT_OUTSIDER));
    } else {
        emit_load(e, 8, R0, FP, FRAME_SLOT(slot));
    }
}

/* Of an outsider, only the ids and the name in the slots are told. */
static void emit_outsider_member(struct emitter *e, const struct fact *of)
{
    enum thread_fact fact = of->slot;
    const struct thread_member *member = &thread_members[fact];
    if (member->reader == READS_NAME) {
        for (int word = 0; word < THREAD_NAME_SIZE / 8; word++) {
            emit_outsider_slot(e, SLOT_OUTSIDER_NAME + word);
            emit_store(e, 8, REG_PAYLOAD, 8 * word, R0);
        }
        emit_constant(e, R0, THREAD_NAME_SIZE);
    } else if (fact == THREAD_PID) {
        emit_outsider_slot(e, SLOT_OUTSIDER_PID);
    } else if (fact == THREAD_TID || fact == THREAD_INCARNATION) {
        emit_outsider_slot(e, SLOT_OUTSIDER);
        emit_alu_constant(e, BPF_SUB, R0, 1);
    } else if (fact == THREAD_UID || fact == THREAD_GID || fact == THREAD_EUID ||
               fact == THREAD_EGID) {
        emit_constant(e, R0, UINT32_MAX); /* 0 would say root */
    } else {
        /* Arguments that are not taken would be looked up in /proc; empty ones become the name. */
        bool is_text = thread_member_is_text(member) && member->reader != READS_ARGUMENTS;
        emit_constant(e, R0, is_text ? PAYLOAD_NOT_TAKEN : 0);
    }
}

static void emit_actor_member(struct emitter *e, const struct fact *fact)
{
    struct label outsider = emit_new_label(e);
    struct label done = emit_new_label(e);
    emit_load(e, 8, R0, FP, FRAME_SLOT(SLOT_OUTSIDER));
    emit_jump_if_constant(e, BPF_JNE, R0, 0, outsider);
    fact->emit(e, fact);
    emit_jump(e, done);
    emit_label(e, outsider);
    emit_outsider_member(e, fact);
    emit_label(e, done);
}

static struct fact fact_of(const struct emitter *e, const struct thread_member *member)
{
    if (member->form == THREAD_FORM_DERIVED)
        return (struct fact){.emit = emit_nothing};
    struct fact fact = readers[member->reader];
    if (member->reader == READS_ARGUMENTS)
        fact.room = arguments_limit(e);
    fact.data = member->source;
    fact.slot = (uint32_t)(member - thread_members);
    return fact;
}

void emit_thread_number(struct emitter *e, const struct thread_member *member)
{
    /* A filter runs for every event, so it uses the loads that are quick to run. */
    if (member->reader == READS_NUMBER && !e->site->kind->has_actor) {
        emit_member(e, R0, REG_TASK, "task_struct", member->source);
        return;
    }
    struct fact fact = fact_of(e, member);
    (e->site->kind->has_actor ? emit_actor_member : fact.emit)(e, &fact);
}

/* The chain whose bytes show that the member has changed, or NULL if there is none to compare. */
static const char *watch_of(struct emitter *e, const struct thread_member *member)
{
    if (member->is_fixed || member->form == THREAD_FORM_DERIVED)
        return NULL;
    if (member->reader == READS_CWD || member->reader == READS_ROOT)
        return NULL; /* see emit_hash_directories() */
    if (member->reader == READS_CGROUP && !emit_has_member(e, "task_struct", "cgroups"))
        return NULL;
    if (!member->watch && !member->source)
        emitter_fail(e, "nothing shows a change of member %td of a thread",
                     member - thread_members);
    return member->watch ? member->watch : member->source;
}

/* Lists each watched chain once, in the table's order, and returns their number. */
static size_t list_watched(struct emitter *e, const char **chains)
{
    size_t count = 0;
    for (enum thread_fact fact = 0; fact < THREAD_FACT_COUNT; fact++) {
        const char *chain = watch_of(e, &thread_members[fact]);
        for (size_t i = 0; chain && i < count; i++)
            if (strcmp(chains[i], chain) == 0)
                chain = NULL;
        if (chain)
            chains[count++] = chain;
    }
    return count;
}

/*
 * Only the thread itself can read its memory. A record that another thread writes for it has no
 * arguments, so the thread's own next event must find a change.
 */
static bool is_out_of_reach(const struct emitter *e, const struct chain *chain)
{
    return is_elsewhere(e) && strcmp(chain->pointer, "mm") == 0;
}

/* One watched chain, and where its copy is in the thread's storage. */
struct watch {
    struct chain chain;
    struct task_place place;
    int32_t at;
    bool is_pointer;
    bool has_new_pointer; /* the one before it was not behind the same pointer */
};

static size_t list_watches(struct emitter *e, struct watch *watches)
{
    const char *chains[THREAD_FACT_COUNT];
    size_t count = list_watched(e, chains);
    const char *loaded = "";
    uint32_t used = 0;
    for (size_t i = 0; i < count; i++) {
        struct watch *watch = &watches[i];
        watch->chain = chain_of(e, chains[i]);
        watch->place = place_of(e, &watch->chain);
        watch->is_pointer =
            emit_find_member(e, watch->chain.structure, watch->chain.member).points_to != NULL;
        used = ROUND_UP(used, MIN_OF(watch->place.size, 8));
        watch->at = IN_THREAD(watched) + (int32_t)used;
        used += watch->place.size;
        watch->has_new_pointer = watch->chain.pointer[0] && strcmp(watch->chain.pointer, loaded);
        if (watch->has_new_pointer)
            loaded = watch->chain.pointer;
    }
    if (used > 8 * WATCHED_COUNT)
        emitter_fail(e, "a thread's watched members take %u bytes, more than its storage has",
                     used);
    return count;
}

/* Makes the copies. It runs seldom, and its loads are quick to verify. */
static void emit_remember(struct emitter *e)
{
    struct watch watches[THREAD_FACT_COUNT];
    for (const struct watch *w = watches, *end = w + list_watches(e, watches); w < end; w++) {
        uint32_t width = MIN_OF(w->place.size, 8);
        if (w->has_new_pointer)
            emit_read_member(e, REG_RECORD, REG_TASK, "task_struct", w->chain.pointer);
        for (int32_t done = 0; done < (int32_t)w->place.size; done += 8) {
            emit_read_kernel(e, width, R0, w->chain.pointer[0] ? REG_RECORD : REG_TASK,
                             w->place.offset + done);
            emit_store(e, width, REG_THREAD, w->at + done, R0);
        }
    }
}

static void emit_forget_what_is_out_of_reach(struct emitter *e)
{
    struct watch watches[THREAD_FACT_COUNT];
    for (const struct watch *w = watches, *end = w + list_watches(e, watches); w < end; w++)
        if (is_out_of_reach(e, &w->chain))
            emit_store_constant(e, w->place.size, REG_THREAD, w->at, 0);
}

/* Sets in R3 the bits that differ. One test of them all is much quicker to verify than one each. */
static void emit_compare_watched(struct emitter *e)
{
    struct watch watches[THREAD_FACT_COUNT];
    for (const struct watch *w = watches, *end = w + list_watches(e, watches); w < end; w++) {
        uint32_t width = MIN_OF(w->place.size, 8);
        if (is_out_of_reach(e, &w->chain))
            continue;
        if (w->has_new_pointer)
            emit_member(e, R2, REG_TASK, "task_struct", w->chain.pointer);
        for (int32_t done = 0; done < (int32_t)w->place.size; done += 8) {
            emit_load(e, width, R0, w->place.base, w->place.offset + done);
            if (w->is_pointer)
                emit_forget(e);
            emit_load(e, width, R1, REG_THREAD, w->at + done);
            emit_alu(e, BPF_XOR, R0, R1);
            emit_alu(e, BPF_OR, R3, R0);
        }
    }
}

/* Mixes into REG_PAYLOAD a struct path of the fs_struct in R3, and the names that lead to it. */
static void emit_hash_directory(struct emitter *e, const char *mount, const char *dentry,
                                int levels)
{
    struct label done = emit_new_label(e);
    emit_member(e, R0, R3, "fs_struct", mount);
    emit_forget(e);
    emit_alu(e, BPF_ADD, REG_PAYLOAD, R0);
    emit_member(e, R1, R3, "fs_struct", dentry);
    for (int level = 0; level < levels; level++) {
        emit_member(e, R0, R1, "dentry", "d_name.hash");
        emit_alu_constant(e, BPF_MUL, REG_PAYLOAD, 31);
        emit_alu(e, BPF_ADD, REG_PAYLOAD, R0);
        emit_move(e, R2, R1);
        emit_member(e, R1, R1, "dentry", "d_parent");
        emit_jump_if(e, BPF_JEQ, R1, R2, done);
    }
    /* What lies further up is not compared, so it is taken to have changed. */
    if ((e->machine->reads_cwd || is_seldom(e)) && levels == WATCHED_LEVELS) {
        emit_call(e, BPF_FUNC_ktime_get_ns);
        emit_alu(e, BPF_ADD, REG_PAYLOAD, R0);
    }
    emit_label(e, done);
}

/*
 * A directory keeps its address when it, or one above it, is renamed. The kernel's hash of each
 * name changes then, and covers the parent too.
 */
void emit_hash_directories(struct emitter *e)
{
    emit_constant(e, REG_PAYLOAD, 0);
    emit_member(e, R3, REG_TASK, "task_struct", "fs");
    emit_hash_directory(e, "root.mnt", "root.dentry", WATCHED_LEVELS / 4);
    emit_hash_directory(e, "pwd.mnt", "pwd.dentry", WATCHED_LEVELS);
}

/* Mixes into REG_RECORD the piece of the arguments that starts at this byte. */
static void emit_hash_piece(struct emitter *e, int32_t start, struct label ended,
                            struct label unread)
{
    enum {
        COPY = FRAME_SLOTS - ARGUMENTS_PIECE
    };
    static_assert((int)ARGUMENTS_PIECE <= (int)FRAME_SCRATCH_SIZE, "the copy is in the frame");
    struct label fits = emit_new_label(e);
    emit_member(e, R3, REG_TASK, "task_struct", "mm->arg_start");
    emit_member(e, R2, REG_TASK, "task_struct", "mm->arg_end");
    emit_address(e, R3, R3, start);
    emit_jump_if(e, BPF_JLE, R2, R3, ended);
    emit_alu(e, BPF_SUB, R2, R3);
    emit_jump_if_constant(e, BPF_JLE, R2, ARGUMENTS_PIECE, fits);
    emit_constant(e, R2, ARGUMENTS_PIECE);
    emit_label(e, fits);
    emit_clear_words(e, FP, COPY, ARGUMENTS_PIECE);
    emit_address(e, R1, FP, COPY);
    emit_read_user(e);
    emit_jump_if_constant(e, BPF_JNE, R0, 0, unread);
    for (int32_t at = 0; at < ARGUMENTS_PIECE; at += 8) {
        emit_load(e, 8, R1, FP, COPY + at);
        emit_alu(e, BPF_XOR, REG_RECORD, R1);
        emit_alu_constant(e, BPF_MUL, REG_RECORD, 0x5bd1e995);
        emit_move(e, R1, REG_RECORD);
        emit_alu_constant(e, BPF_RSH, R1, 32);
        emit_alu(e, BPF_XOR, REG_RECORD, R1);
    }
}

/* Servers such as PostgreSQL write their status over their arguments, and tell the kernel nothing.
 */
static void emit_compare_arguments(struct emitter *e, struct label changed)
{
    struct label hashed = emit_new_label(e), unread = emit_new_label(e);
    emit_constant(e, REG_RECORD, 0);
    for (int32_t start = 0; start < WATCHED_ARGUMENTS; start += ARGUMENTS_PIECE)
        emit_hash_piece(e, start, start == 0 ? unread : hashed, unread);
    emit_label(e, hashed);
    emit_move(e, R0, REG_RECORD);
    emit_load(e, 8, R1, REG_THREAD, IN_THREAD(arguments));
    emit_store(e, 8, REG_THREAD, IN_THREAD(arguments), R0);
    emit_jump_if(e, BPF_JNE, R0, R1, changed);
    /* Arguments that are gone or out of reach have not been rewritten. */
    emit_aside(e, unread);
    emit_store_constant(e, 8, REG_THREAD, IN_THREAD(arguments), 0);
    emit_aside_end(e);
}

/* R0 = the epoch that the record has, or -1 if the ring is full. */
static void emit_describe(struct emitter *e, bool is_outsider)
{
    struct fact facts[THREAD_FIELD_COUNT] = {
        [THREAD_FIELD_EPOCH] = {.emit = emit_epoch},
        [THREAD_FIELD_PROCESS_START_TIME] = {.emit = emit_task_member,
                                             .data = "group_leader->start_time"},
    };
    for (enum thread_fact fact = 0; fact < THREAD_FACT_COUNT; fact++) {
        facts[fact] = fact_of(e, &thread_members[fact]);
        if (is_outsider && thread_members[fact].form != THREAD_FORM_DERIVED)
            facts[fact].emit = emit_outsider_member;
    }

    struct label full = emit_new_label(e);
    emit_remember(e);
    emit_constant(e, REG_PAYLOAD, record_room(facts, THREAD_FIELD_COUNT));
    emit_reserve(e, full);
    emit_facts(e, facts, THREAD_FIELD_COUNT);

    emit_map_value(e, R1, e->machine->shared_fd, IN_SHARED(last_state));
    emit_constant(e, R0, 1);
    emit_atomic(e, BPF_ADD | BPF_FETCH, 4, R1, 0, R0);
    emit_store(e, 4, REG_RECORD, IN_RECORD(state), R0);
    emit_store(e, 4, REG_THREAD, IN_THREAD(state), R0);
    emit_store_constant(e, 4, REG_RECORD, IN_RECORD(probe), RECORD_THREAD);
    emit_load(e, 8, REG_PAYLOAD, REG_RECORD, RECORD_FIELD(THREAD_FIELD_EPOCH));
    emit_commit(e);
    emit_move(e, R0, REG_PAYLOAD);
    emit_aside(e, full);
    emit_constant(e, R0, -1);
    emit_aside_end(e);
}

/* Both functions are given the ring, the thread's storage, its task, and one more to keep. */
static void emit_take_arguments(struct emitter *e, int32_t place_of_last)
{
    emit_store(e, 8, FP, FRAME_RING, R1);
    emit_move(e, REG_THREAD, R2);
    emit_move(e, REG_TASK, R3);
    emit_store(e, 8, FP, place_of_last, R4);
}

static void emit_record_body(struct emitter *e)
{
    emit_take_arguments(e, FRAME_IS_ELSEWHERE);
    emit_describe(e, false);
}

static void emit_outsider_body(struct emitter *e)
{
    emit_take_arguments(e, FRAME_OUTSIDER);
    emit_describe(e, true);
}

static uint32_t ring_size(const struct machine *machine)
{
    return rings_entry_size(&machine->rings);
}

static const struct global_function record_function = {
    "dtrec_thread", emit_record_body, .parameter_count = 4,
    .sizes = {[1] = sizeof(struct thread_storage)}, .first_size = ring_size};

static const struct global_function outsider_function = {
    "dtrec_outsider", emit_outsider_body, .parameter_count = 4,
    .sizes = {[1] = sizeof(struct thread_storage), [3] = OUTSIDER_SIZE}, .first_size = ring_size};

/* A function cannot read another task's memory, and has the usual clock. */
static void emit_call_describe(struct emitter *e)
{
    const struct site_kind *kind = e->site->kind;
    if (kind->visits_tasks || kind->start) {
        emit_describe(e, false);
        return;
    }
    struct label inside = emit_new_label(e), done = emit_new_label(e);
    emit_task_address(e, NULL);
    emit_move(e, R3, R0);
    emit_load(e, 8, R1, FP, FRAME_RING);
    emit_move(e, R2, REG_THREAD);
    if (kind->has_actor) {
        emit_load(e, 8, R4, FP, FRAME_SLOT(SLOT_OUTSIDER));
        emit_jump_if_constant(e, BPF_JEQ, R4, 0, inside);
        emit_address(e, R4, FP, FRAME_SLOT(SLOT_OUTSIDER));
        emit_function_call(e, &outsider_function);
        emit_jump(e, done);
    }
    emit_label(e, inside);
    emit_constant(e, R4, is_elsewhere(e));
    emit_function_call(e, &record_function);
    emit_label(e, done);
}

/* The epoch is void throughout, so a program that interrupts this one writes a record of its own.
 */
static void emit_thread_record(struct emitter *e, struct label full)
{
    emit_store_constant(e, 4, REG_THREAD, IN_THREAD(epoch), -1);
    emit_store(e, 8, REG_THREAD, IN_THREAD(directories), REG_PAYLOAD);
    /* The hash must not outlive the record that it was taken for. */
    if (!compares_arguments(e))
        emit_store_constant(e, 8, REG_THREAD, IN_THREAD(arguments), 0);
    emit_call_describe(e);
    emit_jump_if_constant(e, BPF_JSLT, R0, 0, full);
    emit_forget_what_is_out_of_reach(e);
    emit_store(e, 4, REG_THREAD, IN_THREAD(epoch), R0);
}

void emit_thread_check(struct emitter *e, struct label full)
{
    struct label changed = emit_new_label(e);
    if (compares_arguments(e))
        emit_compare_arguments(e, changed);
    emit_load(e, 8, R3, REG_THREAD, IN_THREAD(directories));
    emit_alu(e, BPF_XOR, R3, REG_PAYLOAD);
    emit_epoch(e, NULL);
    emit_load(e, 4, R1, REG_THREAD, IN_THREAD(epoch));
    emit_alu(e, BPF_XOR, R0, R1);
    emit_alu(e, BPF_OR, R3, R0);
    emit_compare_watched(e);
    emit_jump_if_constant(e, BPF_JNE, R3, 0, changed);
    emit_aside(e, changed);
    emit_thread_record(e, full);
    emit_aside_end(e);
}

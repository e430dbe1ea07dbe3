#include "record/drain/threads.h"

#include "base/hash.h"
#include "record/bpf/facts.h"
#include "record/bpf/thread.h"
#include "record/drain/payload.h"
#include "record/kernel/command_line.h"

enum {
    TEXT_COUNT = THREAD_ANCESTORS - THREAD_NAME
};

#define NO_TEXT SIZE_MAX

static uint64_t name_from(const struct threads *threads, uint64_t a, uint64_t b, uint64_t c)
{
    const uint64_t parts[] = {a, b, c};
    return hash_bytes(parts, sizeof parts, threads->salt) | 1;
}

static struct capture_thread numbers_of(const struct threads *threads, const uint64_t *fields)
{
    return (struct capture_thread){
        .incarnation =
            name_from(threads, fields[THREAD_ADDRESS], fields[THREAD_FIRST_START_TIME], 0),
        .space = name_from(threads, fields[THREAD_PID], fields[THREAD_PROCESS_START_TIME],
                           fields[THREAD_EXEC_COUNT]),
        .address = fields[THREAD_ADDRESS],
        .start_time = fields[THREAD_START_TIME],
        .pid = (uint32_t)fields[THREAD_PID],
        .tid = (uint32_t)fields[THREAD_TID],
        .ppid = (uint32_t)fields[THREAD_PPID],
        .pgid = (uint32_t)fields[THREAD_PGID],
        .sid = (uint32_t)fields[THREAD_SID],
        .uid = (uint32_t)fields[THREAD_UID],
        .gid = (uint32_t)fields[THREAD_GID],
        .euid = (uint32_t)fields[THREAD_EUID],
        .egid = (uint32_t)fields[THREAD_EGID],
        .pid_namespace = (uint32_t)fields[THREAD_PID_NAMESPACE],
        .mount_namespace = (uint32_t)fields[THREAD_MOUNT_NAMESPACE],
        .net_namespace = (uint32_t)fields[THREAD_NET_NAMESPACE],
        .is_32_bit = fields[THREAD_IS_32_BIT] != 0,
    };
}

/* A kernel thread, or a process that has let go of its memory, has no arguments to read. */
static bool add_command_line(struct threads *threads, const struct capture_thread *thread,
                             const struct taken *taken, const char *name)
{
    struct buffer *text = &threads->scratch;
    const struct map_entry *known = map_find(&threads->by_space, thread->space);
    if (taken && taken->size > 0)
        command_line_join(text, taken->bytes, taken->size);
    else if (known)
        buffer_add_string(text, ((const struct thread_state *)known->pointer)->thread.psargs);
    else if (taken)
        buffer_add_string(text, name);
    else
        return command_line_look_up(text, thread->pid, thread->tid, name);
    return true;
}

/* Lays the texts end to end in the scratch buffer, and says where each starts. */
static void gather_texts(struct threads *threads, const struct record *record,
                         const struct capture_thread *thread, struct payloads *payloads,
                         size_t *starts)
{
    struct buffer *text = &threads->scratch;
    char name[17] = "";
    text->size = 0;
    for (int field = THREAD_NAME; field < THREAD_ANCESTORS; field++) {
        struct taken taken;
        bool is_there = payloads_take(payloads, record->fields[field], &taken);
        size_t start = text->size;
        if (field == THREAD_ARGUMENTS) {
            is_there = add_command_line(threads, thread, is_there ? &taken : NULL, name);
        } else if (is_there && field == THREAD_NAME) {
            memcpy(name, taken.bytes, MIN_OF(taken.size, sizeof name - 1));
            buffer_add_string(text, name);
        } else if (is_there) {
            path_text(&taken, text);
        }
        buffer_add_char(text, '\0');
        starts[field - THREAD_NAME] = is_there ? start : NO_TEXT;
    }
}

static struct thread_state *decode(struct threads *threads, const struct record *record)
{
    struct capture_thread thread = numbers_of(threads, record->fields);
    struct payloads payloads = payloads_of(record, THREAD_FIELD_COUNT);
    size_t starts[TEXT_COUNT];
    gather_texts(threads, record, &thread, &payloads, starts);
    struct taken ancestors = {.bytes = ""};
    payloads_take(&payloads, record->fields[THREAD_ANCESTORS], &ancestors);

    const struct buffer *text = &threads->scratch;
    struct thread_state *state =
        text->failed ? NULL : malloc(sizeof *state + ancestors.size + text->size);
    if (!state)
        return NULL;
    char *texts = (char *)state->storage + ancestors.size;
    memcpy(state->storage, ancestors.bytes, ancestors.size);
    memcpy(texts, text->data, text->size);
    const char **members[TEXT_COUNT] = {&thread.execname, &thread.psargs, &thread.cwd, &thread.root,
                                        &thread.cgroup};
    for (size_t i = 0; i < TEXT_COUNT; i++)
        *members[i] = starts[i] == NO_TEXT ? NULL : texts + starts[i];
    thread.ancestors = state->storage;
    thread.ancestor_count = ancestors.size / sizeof *state->storage;
    state->thread = thread;
    state->epoch = (uint32_t)record->fields[THREAD_EPOCH];
    state->definition = 0;
    return state;
}

static bool index_by_space(struct map *by_space, struct thread_state *state)
{
    if (!state->thread.psargs || state->thread.pid == 0)
        return true;
    struct map_entry *entry = map_insert(by_space, state->thread.space);
    if (entry)
        entry->pointer = state;
    return entry != NULL;
}

bool threads_add(struct threads *threads, const struct record *record)
{
    struct thread_state *state = decode(threads, record);
    struct map_entry *entry = state ? map_insert(&threads->by_serial, record->state) : NULL;
    if (!entry) {
        free(state);
        return false;
    }
    entry->pointer = state;
    return index_by_space(&threads->by_space, state);
}

struct thread_state *threads_find(const struct threads *threads, uint32_t serial)
{
    const struct map_entry *entry = map_find(&threads->by_serial, serial);
    return entry ? entry->pointer : NULL;
}

/* Two threads that race here define the same thing, and get the same id. */
uint32_t thread_state_define(struct thread_state *state, struct capture_writer *writer)
{
    uint64_t segment = (capture_writer_segment(writer) + 1) << 32;
    uint64_t definition = __atomic_load_n(&state->definition, __ATOMIC_RELAXED);
    if ((definition ^ segment) >> 32 != 0) {
        definition = segment | capture_define_thread(writer, &state->thread);
        __atomic_store_n(&state->definition, definition, __ATOMIC_RELAXED);
    }
    return (uint32_t)definition;
}

bool threads_keep_epoch(struct threads *threads, uint32_t epoch)
{
    struct map kept = {0};
    bool ok = true;
    map_free(&threads->by_space);
    for (struct map_entry *old = NULL; (old = map_next(&threads->by_serial, old));) {
        struct thread_state *state = old->pointer;
        struct map_entry *entry = state->epoch == epoch ? map_insert(&kept, old->key) : NULL;
        ok &= entry || state->epoch != epoch;
        if (entry) {
            entry->pointer = state;
            ok &= index_by_space(&threads->by_space, state);
        } else {
            free(state);
        }
    }
    map_free(&threads->by_serial);
    threads->by_serial = kept;
    return ok;
}

void threads_free(struct threads *threads)
{
    for (struct map_entry *entry = NULL; (entry = map_next(&threads->by_serial, entry));)
        free(entry->pointer);
    map_free(&threads->by_serial);
    map_free(&threads->by_space);
    buffer_free(&threads->scratch);
}

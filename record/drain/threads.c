#include "record/drain/threads.h"

#include "base/hash.h"
#include "format/thread.h"
#include "record/bpf/facts.h"
#include "record/bpf/thread.h"
#include "record/drain/payload.h"
#include "record/kernel/command_line.h"

#define NO_TEXT SIZE_MAX

static uint64_t name_from(const struct thread_table *threads, uint64_t a, uint64_t b, uint64_t c)
{
    const uint64_t parts[] = {a, b, c};
    return hash_bytes(parts, sizeof parts, threads->salt) | 1;
}

static struct capture_thread numbers_of(const struct thread_table *threads, const uint64_t *fields)
{
    struct capture_thread thread = {0};
    for (enum thread_fact fact = 0; fact < THREAD_FACT_COUNT; fact++)
        if (thread_member_is_number(&thread_members[fact]))
            capture_thread_set_number(&thread, fact, fields[fact]);
    /* For these two the kernel gave the thread's first start time and its count of execs. */
    thread.incarnation = name_from(threads, thread.address, thread.incarnation, 0);
    thread.space =
        name_from(threads, thread.pid, fields[THREAD_FIELD_PROCESS_START_TIME], thread.space);
    return thread;
}

/* What a record's payloads hold. The texts lie end to end in the scratch buffer. */
struct gathered {
    size_t starts[THREAD_FACT_COUNT]; /* of the texts, or NO_TEXT */
    struct taken ancestors;
    char execname[THREAD_NAME_SIZE + 1];
    uint64_t exec_count;
    bool is_command_line_cut;
};

/* The parent, if the thread is still running the program that it inherited from it. */
static const struct capture_thread *forked_from(const struct thread_table *threads,
                                                const struct capture_thread *thread,
                                                uint64_t exec_count, const char *name)
{
    const struct map_entry *entry = map_find(&threads->by_pid, thread->ppid);
    const struct thread_entry *parent = entry ? entry->pointer : NULL;
    return parent && parent->exec_count == exec_count && strcmp(parent->thread.execname, name) == 0
               ? &parent->thread
               : NULL;
}

/* /proc tells of the present, by when a new child may have started another program of its name. */
static bool look_up_command_line(struct thread_table *threads, const struct capture_thread *thread,
                                 struct gathered *gathered)
{
    struct buffer *text = &threads->scratch;
    size_t start = text->size;
    bool is_found = command_line_look_up(text, thread->pid, thread->tid, gathered->execname,
                                         &gathered->is_command_line_cut);
    const struct capture_thread *parent =
        forked_from(threads, thread, gathered->exec_count, gathered->execname);
    if (!parent || (is_found && command_line_is_inherited(thread->pid)))
        return is_found;
    text->size = start;
    buffer_add_string(text, parent->psargs);
    gathered->is_command_line_cut = parent->inexact & INEXACT_PSARGS;
    return true;
}

/* A kernel thread, or a process that has let go of its memory, has no arguments to read. */
static bool add_command_line(struct thread_table *threads, const struct capture_thread *thread,
                             const struct taken *taken, struct gathered *gathered)
{
    bool *is_cut = &gathered->is_command_line_cut;
    struct buffer *text = &threads->scratch;
    const struct map_entry *known = map_find(&threads->by_space, thread->space);
    if (taken && taken->size > 0) {
        command_line_join(text, taken->bytes, taken->size);
        *is_cut = taken->truncated;
    } else if (known) {
        const struct thread_entry *earlier = known->pointer;
        buffer_add_string(text, earlier->thread.psargs);
        *is_cut = earlier->thread.inexact & INEXACT_PSARGS;
    } else if (taken) {
        buffer_add_string(text, gathered->execname);
    } else {
        return look_up_command_line(threads, thread, gathered);
    }
    return true;
}

/* `taken` is NULL if the kernel gave nothing. False if the member has no text. */
static bool add_text(struct thread_table *threads, const struct capture_thread *thread,
                     enum thread_fact fact, const struct taken *taken, struct gathered *gathered)
{
    enum thread_reader reader = thread_members[fact].reader;
    if (reader == READS_ARGUMENTS)
        return add_command_line(threads, thread, taken, gathered);
    if (!taken)
        return false;
    if (reader != READS_NAME) {
        path_text(taken, &threads->scratch);
        return true;
    }
    char name[sizeof gathered->execname] = "";
    memcpy(name, taken->bytes, MIN_OF(taken->size, sizeof name - 1));
    buffer_add_string(&threads->scratch, name);
    if (fact == THREAD_EXECNAME)
        memcpy(gathered->execname, name, sizeof name);
    return true;
}

static void gather(struct thread_table *threads, const struct record *record,
                   const struct capture_thread *thread, struct gathered *gathered)
{
    struct buffer *text = &threads->scratch;
    struct payloads payloads = payloads_of(record, THREAD_FIELD_COUNT);
    text->size = 0;
    for (enum thread_fact fact = 0; fact < THREAD_FACT_COUNT; fact++) {
        gathered->starts[fact] = NO_TEXT;
        if (fact == THREAD_ANCESTORS)
            payloads_take(&payloads, record->fields[fact], &gathered->ancestors);
        if (!thread_member_is_stored_text(&thread_members[fact]))
            continue;
        struct taken taken;
        bool is_there = payloads_take(&payloads, record->fields[fact], &taken);
        size_t start = text->size;
        if (add_text(threads, thread, fact, is_there ? &taken : NULL, gathered))
            gathered->starts[fact] = start;
        buffer_add_char(text, '\0');
    }
}

static struct thread_entry *decode(struct thread_table *threads, const struct record *record)
{
    struct capture_thread thread = numbers_of(threads, record->fields);
    struct gathered gathered = {.ancestors = {.bytes = ""},
                                .exec_count = record->fields[THREAD_SPACE]};
    gather(threads, record, &thread, &gathered);

    const struct taken ancestors = gathered.ancestors;
    const struct buffer *text = &threads->scratch;
    struct thread_entry *state =
        text->failed ? NULL : malloc(sizeof *state + ancestors.size + text->size);
    if (!state)
        return NULL;
    char *texts = (char *)state->storage + ancestors.size;
    memcpy(state->storage, ancestors.bytes, ancestors.size);
    memcpy(texts, text->data, text->size);
    for (enum thread_fact fact = 0; fact < THREAD_FACT_COUNT; fact++)
        if (gathered.starts[fact] != NO_TEXT)
            capture_thread_set_text(&thread, fact, texts + gathered.starts[fact]);
    thread.inexact = gathered.is_command_line_cut ? INEXACT_PSARGS : 0;
    thread.ancestors = state->storage;
    thread.ancestor_count = ancestors.size / sizeof *state->storage;
    state->thread = thread;
    state->epoch = (uint32_t)record->fields[THREAD_FIELD_EPOCH];
    state->exec_count = gathered.exec_count;
    state->definition = 0;
    return state;
}

static bool index_entry(struct thread_table *threads, struct thread_entry *state)
{
    if (!state->thread.psargs || state->thread.pid == 0)
        return true;
    struct map_entry *by_space = map_insert(&threads->by_space, state->thread.space);
    struct map_entry *by_pid = map_insert(&threads->by_pid, state->thread.pid);
    if (by_space)
        by_space->pointer = state;
    if (by_pid)
        by_pid->pointer = state;
    return by_space && by_pid;
}

bool threads_add(struct thread_table *threads, const struct record *record)
{
    struct thread_entry *state = decode(threads, record);
    struct map_entry *entry = state ? map_insert(&threads->by_serial, record->state) : NULL;
    if (!entry) {
        free(state);
        return false;
    }
    entry->pointer = state;
    return index_entry(threads, state);
}

struct thread_entry *threads_find(const struct thread_table *threads, uint32_t serial)
{
    const struct map_entry *entry = map_find(&threads->by_serial, serial);
    return entry ? entry->pointer : NULL;
}

/* Two threads that race here define the same thing, and get the same id. */
uint32_t thread_state_define(struct thread_entry *state, struct capture_writer *writer)
{
    uint64_t segment = (capture_writer_segment(writer) + 1) << 32;
    uint64_t definition = __atomic_load_n(&state->definition, __ATOMIC_RELAXED);
    if ((definition ^ segment) >> 32 != 0) {
        definition = segment | capture_define_thread(writer, &state->thread);
        __atomic_store_n(&state->definition, definition, __ATOMIC_RELAXED);
    }
    return (uint32_t)definition;
}

bool threads_keep_epoch(struct thread_table *threads, uint32_t epoch)
{
    struct map kept = {0};
    bool ok = true;
    map_free(&threads->by_space);
    map_free(&threads->by_pid);
    for (struct map_entry *old = NULL; (old = map_next(&threads->by_serial, old));) {
        struct thread_entry *state = old->pointer;
        struct map_entry *entry = state->epoch == epoch ? map_insert(&kept, old->key) : NULL;
        ok &= entry || state->epoch != epoch;
        if (entry) {
            entry->pointer = state;
            ok &= index_entry(threads, state);
        } else {
            free(state);
        }
    }
    map_free(&threads->by_serial);
    threads->by_serial = kept;
    return ok;
}

void threads_free(struct thread_table *threads)
{
    for (struct map_entry *entry = NULL; (entry = map_next(&threads->by_serial, entry));)
        free(entry->pointer);
    map_free(&threads->by_serial);
    map_free(&threads->by_space);
    map_free(&threads->by_pid);
    buffer_free(&threads->scratch);
}

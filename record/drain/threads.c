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

/* A kernel thread, or a process that has let go of its memory, has no arguments to read. */
static bool add_command_line(struct thread_table *threads, const struct capture_thread *thread,
                             const struct taken *taken, const char *name, bool *is_cut)
{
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
        buffer_add_string(text, name);
    } else {
        return command_line_look_up(text, thread->pid, thread->tid, name, is_cut);
    }
    return true;
}

/* What a record's payloads hold. The texts lie end to end in the scratch buffer. */
struct gathered {
    size_t starts[THREAD_FACT_COUNT]; /* of the texts, or NO_TEXT */
    struct taken ancestors;
    char execname[THREAD_NAME_SIZE + 1];
    bool is_command_line_cut;
};

/* `taken` is NULL if the kernel gave nothing. False if the member has no text. */
static bool add_text(struct thread_table *threads, const struct capture_thread *thread,
                     enum thread_fact fact, const struct taken *taken, struct gathered *gathered)
{
    enum thread_reader reader = thread_members[fact].reader;
    if (reader == READS_ARGUMENTS)
        return add_command_line(threads, thread, taken, gathered->execname,
                                &gathered->is_command_line_cut);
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
    struct gathered gathered = {.ancestors = {.bytes = ""}};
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
    state->definition = 0;
    return state;
}

static bool index_by_space(struct map *by_space, struct thread_entry *state)
{
    if (!state->thread.psargs || state->thread.pid == 0)
        return true;
    struct map_entry *entry = map_insert(by_space, state->thread.space);
    if (entry)
        entry->pointer = state;
    return entry != NULL;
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
    return index_by_space(&threads->by_space, state);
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
    for (struct map_entry *old = NULL; (old = map_next(&threads->by_serial, old));) {
        struct thread_entry *state = old->pointer;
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

void threads_free(struct thread_table *threads)
{
    for (struct map_entry *entry = NULL; (entry = map_next(&threads->by_serial, entry));)
        free(entry->pointer);
    map_free(&threads->by_serial);
    map_free(&threads->by_space);
    buffer_free(&threads->scratch);
}

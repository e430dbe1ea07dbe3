#include "analyze/replay/narrowing.h"

#include <inttypes.h>

#include "analyze/engine/engine.h"
#include "base/escape.h"
#include "format/lacks.h"
#include "format/probes.h"

enum {
    LONGEST_NAME = 15 /* the kernel cuts a process's name there */
};

enum owner {
    OWNER_UNKNOWN,
    OWNER_THREAD,
    OWNER_EITHER_THREAD, /* the one that it fires in, or the one in its field */
    OWNER_PROCESS,       /* the one in its field */
    OWNER_BEGINS_REQUEST,
    OWNER_OF_REQUEST,
    OWNER_ALL,
};

struct ownership {
    enum owner owner;
    uint32_t field;
};

static const struct {
    const char *provider, *name; /* a NULL name matches any */
    enum owner owner;
    const char *field;
} owners[] = {
    {"io", "start", OWNER_BEGINS_REQUEST, "arg0"},
    {"io", "done", OWNER_OF_REQUEST, "arg0"},
    {"tcp", NULL, OWNER_PROCESS, "args[1]->cs_pid"},
    {"udp", NULL, OWNER_PROCESS, "args[1]->cs_pid"},
    {"ip", NULL, OWNER_PROCESS, "args[1]->cs_pid"},
    {"sched", "wakeup", OWNER_EITHER_THREAD, "args[0]->pr_lwpid"},
    {"proc", "signal-send", OWNER_EITHER_THREAD, "args[0]->pr_lwpid"},
    {"proc", "signal-discard", OWNER_EITHER_THREAD, "args[0]->pr_lwpid"},
    {"proc", "oom-kill", OWNER_EITHER_THREAD, "args[0]->pr_pid"},
};

static struct ownership ownership_of(const struct capture_probe *probe)
{
    if (capture_probe_is(probe, PROBE_IS_OF_TRACER))
        return (struct ownership){OWNER_ALL, 0};
    for (size_t i = 0; i < COUNT_OF(owners); i++) {
        if (strcmp(owners[i].provider, probe->provider) != 0 ||
            (owners[i].name && strcmp(owners[i].name, probe->name) != 0))
            continue;
        uint32_t field = capture_find_field(probe, owners[i].field, FIELD_INTEGER);
        if (field != CAPTURE_NO_FIELD)
            return (struct ownership){owners[i].owner, field};
    }
    return (struct ownership){OWNER_THREAD, 0};
}

bool narrowing_is_set(const struct analyze_narrowing *wanted)
{
    return wanted->pids.count + wanted->tids.count + wanted->processes.count +
           wanted->cgroups.count;
}

static bool has_id(struct analyze_ids ids, uint32_t id)
{
    for (size_t i = 0; i < ids.count; i++)
        if (ids.items[i] == id)
            return true;
    return ids.count == 0;
}

static bool is_same_name(const char *wanted, const char *name)
{
    return strncmp(wanted, name, LONGEST_NAME) == 0;
}

/* People give a cgroup as they see it in the file system, or from the root of the hierarchy. */
static bool is_within(const char *wanted, const char *cgroup)
{
    static const char mount[] = "/sys/fs/cgroup";
    size_t size = strlen(mount);
    if (strncmp(wanted, mount, size) == 0 && (wanted[size] == '/' || wanted[size] == '\0'))
        wanted += size;
    wanted += strspn(wanted, "/");
    cgroup += strspn(cgroup, "/");
    for (size = strlen(wanted); size > 0 && wanted[size - 1] == '/';)
        size--;
    return size == 0 ||
           (strncmp(wanted, cgroup, size) == 0 && (cgroup[size] == '/' || cgroup[size] == '\0'));
}

static bool has_text(struct capture_strings list, const char *text,
                     bool (*matches)(const char *wanted, const char *text))
{
    for (size_t i = 0; text && i < list.count; i++)
        if (matches(list.items[i], text))
            return true;
    return list.count == 0;
}

bool narrowing_takes_thread(const struct analyze_narrowing *wanted,
                            const struct capture_thread *thread)
{
    return has_id(wanted->pids, thread->pid) && has_id(wanted->tids, thread->tid) &&
           has_text(wanted->processes, thread->procname ? thread->procname : thread->execname,
                    is_same_name) &&
           has_text(wanted->cgroups, thread->cgroup, is_within);
}

bool narrowing_check(const struct analyze_narrowing *wanted, const struct capture_info *info,
                     struct error *error)
{
    if (!narrowing_is_set(wanted))
        return true;
    if (!info)
        return error_set(error, "--pid, --tid, --process and --cgroup need a capture");
    if (wanted->processes.count > 0 && info->edits.redacted & REDACTED_COMMANDS)
        error_begin(error, 0, "--process cannot match: this capture's process names are redacted");
    else if (wanted->cgroups.count > 0 && info->edits.redacted & REDACTED_PATHS)
        error_begin(error, 0, "--cgroup cannot match: this capture's paths are redacted");
    else if (wanted->cgroups.count > 0 && capture_lacks(info, LACKS_THREAD_STATE))
        error_begin(error, 0, "this capture has no cgroups: it was imported from perf");
    else
        return true;
    return error_hint(error, "give --pid in its place");
}

static bool select_owners(const struct capture_reader *reader, struct capture_need *needs,
                          struct error *error)
{
    uint32_t count = capture_reader_probe_count(reader), start = count;
    bool follows_requests = false;
    for (uint32_t i = 0; i < count; i++) {
        struct ownership ownership = ownership_of(capture_reader_probe(reader, i));
        if (ownership.owner != OWNER_THREAD && ownership.owner != OWNER_ALL)
            capture_need_field(&needs[i], ownership.field);
        follows_requests |= ownership.owner == OWNER_OF_REQUEST && needs[i].events;
        if (ownership.owner == OWNER_BEGINS_REQUEST)
            start = i;
    }
    if (!follows_requests)
        return true;
    if (start == count) {
        error_begin(error, 0, "this capture cannot tell whose request io:::done completes");
        return error_hint(error, "record io:::start too");
    }
    needs[start].events = true;
    return true;
}

/* The field that has the length of a long wait, or CAPTURE_NO_FIELD at any other probe. */
static uint32_t wait_field(const struct capture_probe *probe)
{
    return strcmp(probe->name, "long-wait") == 0 && strcmp(probe->provider, "sched") == 0
               ? capture_find_field(probe, "arg0", FIELD_INTEGER)
               : CAPTURE_NO_FIELD;
}

uint64_t narrowing_shortest_wait(const struct d_program *program,
                                 const struct capture_reader *reader)
{
    uint64_t wanted = (uint64_t)program->options.values[D_OPTION_LONGWAIT];
    if (!reader || !program->options.is_set[D_OPTION_LONGWAIT] ||
        wanted <= capture_reader_info(reader)->long_wait)
        return 0;
    for (uint32_t i = 0; i < capture_reader_probe_count(reader); i++) {
        const struct capture_probe *probe = capture_reader_probe(reader, i);
        if (wait_field(probe) != CAPTURE_NO_FIELD && engine_wants(program, probe))
            return wanted;
    }
    return 0;
}

bool narrowing_open(struct narrowing *narrowing, const struct analyze_narrowing *wanted,
                    const struct d_program *program, const struct capture_reader *reader,
                    struct capture_need *needs, struct error *error)
{
    *narrowing = (struct narrowing){.wanted = *wanted,
                                    .is_set = narrowing_is_set(wanted),
                                    .shortest_wait = narrowing_shortest_wait(program, reader)};
    for (uint32_t i = 0; narrowing->shortest_wait > 0 && i < capture_reader_probe_count(reader);
         i++) {
        uint32_t field = wait_field(capture_reader_probe(reader, i));
        if (field != CAPTURE_NO_FIELD)
            capture_need_field(&needs[i], field);
    }
    return !narrowing->is_set ||
           (narrowing_check(wanted, reader ? capture_reader_info(reader) : NULL, error) &&
            select_owners(reader, needs, error));
}

static void set_member(struct narrowing *narrowing, struct map *set, uint64_t key, bool is_member)
{
    if (is_member)
        narrowing->has_no_memory |= !map_insert(set, key);
    else
        map_remove(set, key);
}

/* Judges the threads that the segment has defined since the last call. */
static void judge_threads(struct narrowing *narrowing, const struct capture_segment *segment)
{
    struct analyze_narrowing of_process = narrowing->wanted;
    of_process.tids.count = 0;
    if (narrowing->serial != segment->serial)
        narrowing->is_wanted.count = 0;
    narrowing->serial = segment->serial;
    for (size_t id = narrowing->is_wanted.count; id < segment->thread_count; id++) {
        const struct capture_thread *thread = &segment->threads[id];
        bool is_wanted = id > 0 && narrowing_takes_thread(&narrowing->wanted, thread);
        narrowing->has_no_memory |= !VECTOR_PUSH(&narrowing->is_wanted, is_wanted);
        if (id == 0 || thread->pid == 0)
            continue;
        narrowing->has_matched |= is_wanted;
        set_member(narrowing, &narrowing->threads, thread->tid, is_wanted);
        if (is_wanted || !narrowing_takes_thread(&of_process, thread))
            set_member(narrowing, &narrowing->processes, thread->pid, is_wanted);
    }
}

static const struct ownership *find_ownership(struct narrowing *narrowing,
                                              const struct capture_probe *probe)
{
    while (!narrowing->has_no_memory && narrowing->probes.count <= probe->index)
        narrowing->has_no_memory = !VECTOR_PUSH(&narrowing->probes, (struct ownership){0});
    if (narrowing->has_no_memory)
        return NULL;
    struct ownership *ownership = &narrowing->probes.items[probe->index];
    if (ownership->owner == OWNER_UNKNOWN)
        *ownership = ownership_of(probe);
    return ownership;
}

bool narrowing_takes(struct narrowing *narrowing, const struct capture_segment *segment,
                     const struct capture_event *event)
{
    uint32_t waited = narrowing->shortest_wait > 0 ? wait_field(event->probe) : CAPTURE_NO_FIELD;
    if (waited != CAPTURE_NO_FIELD && event->values[waited] < narrowing->shortest_wait)
        return false;
    if (!narrowing->is_set)
        return true;
    if (narrowing->serial != segment->serial || narrowing->is_wanted.count < segment->thread_count)
        judge_threads(narrowing, segment);
    const struct ownership *ownership = find_ownership(narrowing, event->probe);
    if (!ownership)
        return false;
    bool is_wanted = narrowing->is_wanted.items[event->thread];
    if (ownership->owner == OWNER_THREAD || ownership->owner == OWNER_ALL)
        return is_wanted || ownership->owner == OWNER_ALL;
    uint64_t value = event->values[ownership->field];
    if (ownership->owner == OWNER_EITHER_THREAD)
        return is_wanted || map_find(&narrowing->threads, value);
    if (ownership->owner == OWNER_PROCESS)
        return map_find(&narrowing->processes, value);
    if (ownership->owner == OWNER_OF_REQUEST)
        is_wanted = map_find(&narrowing->requests, value);
    set_member(narrowing, &narrowing->requests, value,
               is_wanted && ownership->owner == OWNER_BEGINS_REQUEST);
    return is_wanted;
}

static void describe_ids(const char *flag, struct analyze_ids ids, struct buffer *out)
{
    for (size_t i = 0; i < ids.count; i++)
        buffer_printf(out, " %s %" PRIu32, flag, ids.items[i]);
}

static void describe_texts(const char *flag, struct capture_strings texts, struct buffer *out)
{
    for (size_t i = 0; i < texts.count; i++) {
        buffer_printf(out, " %s ", flag);
        escape_shell_line(out, texts.items[i]);
    }
}

void narrowing_describe(const struct analyze_narrowing *wanted, struct buffer *out)
{
    describe_ids("--pid", wanted->pids, out);
    describe_ids("--tid", wanted->tids, out);
    describe_texts("--process", wanted->processes, out);
    describe_texts("--cgroup", wanted->cgroups, out);
}

bool narrowing_finish(const struct narrowing *narrowing, const struct notes *notes,
                      struct error *error)
{
    struct buffer flags = {0};
    narrowing_describe(&narrowing->wanted, &flags);
    if (narrowing->serial != 0 && !narrowing->has_matched)
        note(notes, "no thread in the capture matches%s", buffer_text(&flags));
    buffer_free(&flags);
    return !narrowing->has_no_memory || error_no_memory(error);
}

void narrowing_free(struct narrowing *narrowing)
{
    VECTOR_FREE(&narrowing->probes);
    VECTOR_FREE(&narrowing->is_wanted);
    map_free(&narrowing->processes);
    map_free(&narrowing->threads);
    map_free(&narrowing->requests);
}

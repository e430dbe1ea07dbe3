#include "base/hash.h"
#include "base/map.h"
#include "edit/copy.h"
#include "edit/joint_info.h"

enum {
    MOST_RECORDINGS = 64,
    MOST_WITNESSED = 1 << 18,
};

/* The inputs that are parts of one recording. */
struct recording {
    uint8_t id[16];
    uint64_t start_time;
    VECTOR(const char *) paths;
};

struct merge {
    struct recording recordings[MOST_RECORDINGS];
    struct source sources[MOST_RECORDINGS];
    size_t recording_count, source_count;
    struct map witnesses; /* by thread and probe: the source that last had such an event */
    struct arena arena;
};

static bool add_to_recording(struct merge *merge, const char *path,
                             const struct capture_reader *reader, struct error *error)
{
    const uint8_t *id = capture_reader_info(reader)->recording;
    const struct capture_status *status = capture_reader_status(reader);
    struct recording *recording = merge->recordings, *end = recording + merge->recording_count;
    if (!status->is_seekable)
        return error_set(error, "%s is a pipe: save it to a file to merge it", path);
    while (recording < end && memcmp(recording->id, id, sizeof recording->id) != 0)
        recording++;
    if (recording == merge->recordings + MOST_RECORDINGS)
        return error_set(error, "at most %d recordings can be merged at once", MOST_RECORDINGS);
    if (recording == end) {
        memcpy(recording->id, id, sizeof recording->id);
        recording->start_time = status->start_time;
        merge->recording_count++;
    }
    recording->start_time = MIN_OF(recording->start_time, status->start_time);
    return VECTOR_PUSH(&recording->paths, path) || error_no_memory(error);
}

static int compare_recordings(const void *a, const void *b)
{
    return COMPARE(((const struct recording *)a)->start_time,
                   ((const struct recording *)b)->start_time);
}

static bool open_sources(struct merge *merge, const struct edit_job *job, struct error *error)
{
    VECTOR_EACH(path, &job->inputs) {
        struct capture_reader *reader = capture_reader_open(path, 1, NULL, error);
        bool ok = reader && add_to_recording(merge, *path, reader, error);
        capture_reader_close(reader);
        if (!ok)
            return false;
    }
    qsort(merge->recordings, merge->recording_count, sizeof *merge->recordings, compare_recordings);
    for (size_t i = 0; i < merge->recording_count; i++) {
        const struct recording *recording = &merge->recordings[i];
        struct capture_strings paths = {recording->paths.items, recording->paths.count};
        if (!source_open(&merge->sources[merge->source_count++], paths, job->notes, error))
            return false;
    }
    return true;
}

static bool check_compatible(const struct source *first, const struct source *source,
                             struct error *error)
{
    if (source->info->edits.redacted) {
        error_begin(error, 0, "%s is redacted, so it cannot be merged with another recording",
                    source->name);
        return error_hint(error, "merge the originals, and then redact the result");
    }
    if (source == first ||
        (first->info->boot_id[0] && strcmp(first->info->boot_id, source->info->boot_id) == 0))
        return true;
    error_begin(error, 0, "%s and %s are not from one boot of one machine, so they share no clock",
                first->name, source->name);
    return error_hint(error, "analyze them separately");
}

/* A thread's variables must not outlive a stretch of time that nothing recorded. */
static void separate_threads(struct merge *merge)
{
    uint64_t salt = 1, end = 0;
    for (size_t i = 0; i < merge->source_count; i++) {
        struct source *source = &merge->sources[i];
        if (source->status->start_time > end)
            salt = hash_integer(i + 1);
        source->salt = salt;
        end = MAX_OF(end, source->status->end_time);
    }
}

static uint64_t witness_key(const struct source *source)
{
    const struct capture_probe *probe = source->event->probe;
    const char *parts[] = {probe->provider, probe->module, probe->function, probe->name};
    uint64_t key = source_thread_identity(&source->round->segment->threads[source->event->thread]);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        key = hash_bytes(parts[i], strlen(parts[i]), key);
    return key;
}

static bool overlaps_another(const struct merge *merge, const struct source *source)
{
    uint64_t time = source->event->time;
    for (const struct source *other = merge->sources; other < merge->sources + merge->source_count;
         other++)
        if (other != source && other->status->start_time <= time && time <= other->status->end_time)
            return true;
    return false;
}

/* Two recordings of one probe in one thread at one time hold the same events. */
static enum verdict refuse_doubles(void *context, const struct source *source, struct error *error)
{
    struct merge *merge = context;
    if (!overlaps_another(merge, source))
        return EVENT_KEEP;
    if (merge->witnesses.count == MOST_WITNESSED)
        map_free(&merge->witnesses);
    struct map_entry *entry = map_insert(&merge->witnesses, witness_key(source));
    if (!entry) {
        error_begin_no_memory(error);
        return EVENT_REFUSE;
    }
    const struct source *other = entry->number ? &merge->sources[entry->number - 1] : source;
    entry->number = (uint64_t)(source - merge->sources) + 1;
    if (other == source || other->status->end_time < source->event->time)
        return EVENT_KEEP;
    const struct capture_probe *probe = source->event->probe;
    error_begin(error, 0, "%s and %s both recorded %s:%s:%s:%s of pid %u, which would count twice",
                other->name, source->name, probe->provider, probe->module, probe->function,
                probe->name, source->round->segment->threads[source->event->thread].pid);
    error_add_detail(error, "cut one of them first, by time, process or probe");
    return EVENT_REFUSE;
}

static bool write_merged(struct merge *merge, struct edit_job *job, struct error *error)
{
    struct copy_plan plan = copy_plan_of(merge->sources);
    if (merge->source_count == 1)
        return copy_write(&plan, job, error);
    for (size_t i = 0; i < merge->source_count; i++)
        if (!check_compatible(merge->sources, &merge->sources[i], error))
            return false;
    separate_threads(merge);
    plan.source_count = merge->source_count;
    plan.context = merge;
    plan.judge = refuse_doubles;
    return joint_info(merge->sources, merge->source_count, &merge->arena, &plan.info, error) &&
           copy_write(&plan, job, error);
}

bool edit_merge(struct edit_job *job, struct error *error)
{
    struct merge merge = {0};
    bool ok = open_sources(&merge, job, error) && write_merged(&merge, job, error);
    for (size_t i = 0; i < merge.source_count; i++)
        source_close(&merge.sources[i]);
    for (size_t i = 0; i < merge.recording_count; i++)
        VECTOR_FREE(&merge.recordings[i].paths);
    map_free(&merge.witnesses);
    arena_free(&merge.arena);
    return ok;
}

#include "format/outdated.h"

#include "base/hash.h"
#include "format/merge.h"
#include "format/read/state.h"

enum {
    COMPARED_BYTES = 1000, /* of a command line, which may be cut soon after */
    WATCHED_LEVELS = 16,   /* every event notices a rename this near to cwd */
};

/* Two texts of one subject differ only through a change that went unseen. 0 is no subject. */
struct reading {
    uint64_t subject, text;
};

static struct reading read_arguments(const struct capture_thread *thread)
{
    const char *text = thread->psargs;
    if (!text || !*text || thread->pid == 0)
        return (struct reading){0};
    uint64_t subject = hash_integer(thread->space) | 1;
    return (struct reading){subject, hash_bytes(text, strnlen(text, COMPARED_BYTES), subject) | 1};
}

static struct reading read_directory(const struct capture_thread *thread)
{
    const char *path = thread->cwd ? thread->cwd : "";
    size_t size = strlen(path), tail = size;
    for (int levels = 0; tail > 0 && levels < WATCHED_LEVELS;)
        levels += path[--tail] == '/';
    if (tail == 0)
        return (struct reading){0};
    uint64_t subject = hash_bytes(path + tail, size - tail, thread->incarnation) | 1;
    return (struct reading){subject, hash_bytes(path, size, subject) | 1};
}

static const struct {
    enum capture_outdated bit;
    struct reading (*read)(const struct capture_thread *thread);
} texts[] = {{OUTDATED_PSARGS, read_arguments}, {OUTDATED_CWD, read_directory}};

/* `latest` has each subject's last text. */
static bool follow(struct map *outdated, struct map *latest, struct reading reading)
{
    if (reading.subject == 0)
        return true;
    struct map_entry *last = map_insert(latest, reading.subject);
    if (!last ||
        (last->number && last->number != reading.text && !map_insert(outdated, last->number)))
        return false;
    last->number = reading.text;
    return true;
}

struct search {
    struct capture_reader *reader;
    uint32_t wanted;
    struct capture_merge *events; /* NULL takes threads in the order of their definitions */
    struct capture_selection selection;
    struct map latest;
    struct map names;     /* by address space: a hash of the last name of its process */
    VECTOR(bool) is_seen; /* by the id of a thread in this segment */
};

/*
 * The recorder puts the name for arguments that it cannot read, as in the middle of exec. Such a
 * text is a new title only if the process has just been renamed too, as Perl does.
 */
static bool visit_thread(struct search *search, const struct capture_segment *segment, uint32_t id)
{
    const struct capture_thread *thread = &segment->threads[id];
    struct map_entry *known = map_insert(&search->names, thread->space);
    if (!known)
        return false;
    const char *process = thread->procname ? thread->procname : thread->execname;
    uint64_t name = hash_bytes(process, strlen(process), 0) | 1;
    bool is_renamed = known->number != 0 && known->number != name;
    known->number = name;
    uint32_t wanted = search->wanted;
    if (!is_renamed && thread->psargs && strcmp(thread->psargs, thread->execname) == 0)
        wanted &= ~(uint32_t)OUTDATED_PSARGS;
    search->is_seen.items[id] = true;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (wanted & texts[i].bit &&
            !follow(&search->reader->outdated, &search->latest, texts[i].read(thread)))
            return false;
    return true;
}

static bool visit_round(struct search *search, const struct capture_round *round)
{
    for (uint32_t id = (uint32_t)search->is_seen.count; id < round->segment->thread_count; id++)
        if (!VECTOR_PUSH(&search->is_seen, id == 0) ||
            (id > 0 && !search->events && !visit_thread(search, round->segment, id)))
            return false;
    struct error ignored;
    if (!search->events || !capture_merge_load(search->events, round, &search->selection, &ignored))
        return true;
    for (const struct capture_event *event; (event = capture_merge_next(search->events));)
        if (event->thread < search->is_seen.count && !search->is_seen.items[event->thread] &&
            !visit_thread(search, round->segment, event->thread))
            return false;
    return true;
}

static bool visit_rounds(struct search *search)
{
    const struct capture_round *round;
    struct error ignored;
    bool ok = true;
    map_free(&search->reader->outdated);
    for (uint64_t serial = 0;
         ok && capture_reader_next(search->reader, &round, &ignored) && round;) {
        if (round->segment->serial != serial)
            search->is_seen.count = 0;
        serial = round->segment->serial;
        ok = visit_round(search, round);
        capture_round_release(round);
    }
    map_free(&search->latest);
    map_free(&search->names);
    VECTOR_FREE(&search->is_seen);
    capture_reader_rewind(search->reader);
    return ok;
}

/* Threads are defined CPU by CPU. That shows whether a text changed, but only events show order. */
bool capture_find_outdated(struct capture_reader *reader, uint32_t wanted)
{
    struct search search = {reader, .wanted = wanted};
    bool ok = visit_rounds(&search);
    if (!ok || reader->outdated.count == 0)
        return ok;
    struct error ignored;
    uint32_t count = capture_reader_probe_count(reader);
    struct capture_need *needs = calloc(count + 1, sizeof *needs);
    for (uint32_t i = 0; needs && i < count; i++)
        needs[i] = (struct capture_need){true, .time = true, .thread = true};
    search.selection = (struct capture_selection){needs, count};
    ok = needs && (search.events = capture_merge_open(&ignored)) && visit_rounds(&search);
    capture_merge_close(search.events);
    free(needs);
    return ok;
}

void outdated_mark(const struct capture_reader *reader, struct capture_thread *thread)
{
    for (size_t i = 0; reader->outdated.count > 0 && i < COUNT_OF(texts); i++) {
        struct reading reading = texts[i].read(thread);
        if (reading.subject && map_find(&reader->outdated, reading.text))
            thread->inexact |= texts[i].bit;
    }
}

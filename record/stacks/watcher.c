#include "record/stacks/watcher.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/thread.h"
#include "base/units.h"
#include "record/stacks/procfs.h"

enum {
    RECENT_FORKS = 256,
    PAUSE_MS = 1, /* between readings, so that a storm of reports costs few wake-ups */
    URGENT_NICENESS = -10,
    DESCRIPTORS_PER_IMAGE = 2,
    MAX_OPEN_IMAGES = 1 << 15,
};

#define NO_GAP UINT64_MAX
#define RESEED_PERIOD NS_PER_SECOND
/* How long an unused file stays ready for the next run of a short program. */
#define LINGER (3 * NS_PER_SECOND)

struct watcher {
    const struct machine *machine;
    pthread_t thread;
    bool has_thread;
    int stop_fd, signal_fd;

    pthread_mutex_t lock; /* guards the rest */
    struct sideband *sideband;
    struct report_batch batch;
    struct images images;
    struct changes changes;
    struct image_owner recent_forks[RECENT_FORKS];
    uint64_t now, sequence;
    uint64_t gap_since, seeded_at;
    bool signals_mappings, is_out_of_memory, ran_out;
};

static bool is_recorded(const struct watcher *watcher, uint32_t pid)
{
    return pid != 0 && scope_includes(&watcher->machine->scope, (pid_t)pid);
}

static bool add_change(struct watcher *watcher, struct change change)
{
    change.sequence = watcher->sequence++;
    change.mapping.since = change.time;
    return VECTOR_PUSH(&watcher->changes.list, change);
}

static bool add_mapping(struct watcher *watcher, uint32_t pid, const struct region *region,
                        uint64_t time)
{
    struct image_owner owner = watcher->recent_forks[pid % RECENT_FORKS];
    if (owner.pid != pid)
        owner = (struct image_owner){.pid = pid};
    watcher->ran_out |= watcher->images.open_count >= watcher->images.open_limit;
    struct image *image = images_find(&watcher->images, region, owner, watcher->now);
    if (!image)
        return false;
    struct mapping mapping = {.start = region->start,
                              .end = region->end,
                              .offset = image->is_generated ? region->start : region->offset,
                              .backing = image};
    return add_change(
        watcher, (struct change){.kind = REPORT_MAP, .pid = pid, .time = time, .mapping = mapping});
}

struct seeding {
    struct watcher *watcher;
    uint32_t pid;
    uint64_t since, time;
};

/*
 * When reports were lost, the mappings that /proc shows now are the best guess for the whole gap,
 * so they are dated to its start. They are added again at its end, because a fork or exec that was
 * reported in between would discard them.
 */
static bool seed_region(void *context, const struct region *region)
{
    const struct seeding *seeding = context;
    return add_mapping(seeding->watcher, seeding->pid, region, seeding->since) &&
           (seeding->since == 0 ||
            add_mapping(seeding->watcher, seeding->pid, region, seeding->time));
}

static bool seed_process(void *context, uint32_t pid)
{
    struct seeding *seeding = context;
    seeding->pid = pid;
    seeding->time = identity_now(&seeding->watcher->machine->identity);
    return !is_recorded(seeding->watcher, pid) || procfs_each_region(pid, seed_region, seeding);
}

static bool seed(struct watcher *watcher, uint64_t since)
{
    struct seeding seeding = {.watcher = watcher, .since = since};
    return !procfs_is_ours() || procfs_each_process(seed_process, &seeding);
}

static bool add_bpf_program(struct watcher *watcher, const struct report *report)
{
    struct change change = {.kind = report->kind,
                            .time = report->time,
                            .mapping = {.start = report->region.start, .end = report->region.end},
                            .name = strdup(report->region.path)};
    if (change.name && add_change(watcher, change))
        return true;
    free(change.name);
    return false;
}

/* A fork is reported just before the child joins the scope, so the parent's scope counts too. */
static bool add_report(struct watcher *watcher, const struct report *report)
{
    if (report->kind == REPORT_BPF_PROGRAM)
        return add_bpf_program(watcher, report);
    if (report->kind == REPORT_GAP) {
        watcher->gap_since = MIN_OF(watcher->gap_since, report->time);
        return true;
    }
    if (!is_recorded(watcher, report->pid) && !is_recorded(watcher, report->parent))
        return true;
    if (report->kind == REPORT_MAP)
        return add_mapping(watcher, report->pid, &report->region, report->time);
    if (report->kind == REPORT_FORK)
        watcher->recent_forks[report->pid % RECENT_FORKS] =
            (struct image_owner){report->pid, report->parent};
    if (report->kind != REPORT_EXIT)
        images_end_generated(&watcher->images, report->pid);
    return add_change(watcher, (struct change){.kind = report->kind,
                                               .pid = report->pid,
                                               .parent = report->parent,
                                               .time = report->time});
}

static bool close_gap(struct watcher *watcher)
{
    uint64_t since = watcher->gap_since;
    if (since == NO_GAP || watcher->now < watcher->seeded_at + RESEED_PERIOD)
        return true;
    watcher->gap_since = NO_GAP;
    watcher->seeded_at = watcher->now;
    return seed(watcher, since) &&
           add_change(watcher, (struct change){.kind = REPORT_GAP,
                                               .time = identity_now(&watcher->machine->identity)});
}

static void catch_up(struct watcher *watcher)
{
    watcher->now = identity_now(&watcher->machine->identity);
    bool ok = sideband_read(watcher->sideband, watcher->now, &watcher->batch);
    VECTOR_EACH(report, &watcher->batch.reports)
        ok = ok && add_report(watcher, report);
    watcher->is_out_of_memory |= !ok || !close_gap(watcher);
}

static void *run(void *context)
{
    struct watcher *watcher = context;
    struct pollfd waits[] = {{.fd = watcher->stop_fd, .events = POLLIN},
                             {.fd = sideband_fd(watcher->sideband), .events = POLLIN}};
    /*
     * On a busy machine, a short program could exit before this thread got to open its files. A
     * higher priority helps, but it is no error if we may not have one.
     */
    setpriority(PRIO_PROCESS, (id_t)gettid(), URGENT_NICENESS);
    while (poll(waits, 1, PAUSE_MS) <= 0) {
        poll(waits, COUNT_OF(waits), -1);
        pthread_mutex_lock(&watcher->lock);
        catch_up(watcher);
        if (watcher->signals_mappings && watcher->changes.list.count > 0)
            eventfd_write(watcher->signal_fd, 1);
        pthread_mutex_unlock(&watcher->lock);
    }
    return NULL;
}

/* Half of the descriptors are left to the rest of the recorder. */
static size_t affordable_images(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return 0;
    return (size_t)MIN_OF(limit.rlim_cur / 2 / DESCRIPTORS_PER_IMAGE, (rlim_t)MAX_OPEN_IMAGES);
}

static bool start_thread(struct watcher *watcher, struct error *error)
{
    watcher->has_thread = thread_start(&watcher->thread, run, watcher, error);
    return watcher->has_thread;
}

/* Reports start before /proc is read, so nothing falls between the two. */
static bool start(struct watcher *watcher, struct error *error)
{
    watcher->stop_fd = eventfd(0, EFD_CLOEXEC);
    watcher->signal_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (watcher->stop_fd < 0 || watcher->signal_fd < 0)
        return error_system(error, errno, "cannot make an event descriptor");
    watcher->now = identity_now(&watcher->machine->identity);
    watcher->sideband = sideband_open(watcher->machine->rings.cpu_count, watcher->now, error);
    return watcher->sideband && (seed(watcher, 0) || error_no_memory(error)) &&
           start_thread(watcher, error);
}

struct watcher *watcher_open(const struct machine *machine, struct error *error)
{
    struct watcher *watcher = malloc(sizeof *watcher);
    if (!watcher) {
        error_begin_no_memory(error);
        return NULL;
    }
    *watcher = (struct watcher){.machine = machine,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .images = {.open_limit = affordable_images()},
                                .gap_since = NO_GAP};
    if (start(watcher, error))
        return watcher;
    watcher_close(watcher);
    return NULL;
}

void watcher_close(struct watcher *watcher)
{
    if (!watcher)
        return;
    if (watcher->has_thread) {
        eventfd_write(watcher->stop_fd, 1);
        pthread_join(watcher->thread, NULL);
    }
    if (watcher->stop_fd >= 0)
        close(watcher->stop_fd);
    if (watcher->signal_fd >= 0)
        close(watcher->signal_fd);
    sideband_close(watcher->sideband);
    report_batch_free(&watcher->batch);
    changes_free(&watcher->changes);
    images_free(&watcher->images);
    free(watcher);
}

int watcher_fd(const struct watcher *watcher)
{
    return watcher->signal_fd;
}

void watcher_signal_mappings(struct watcher *watcher)
{
    pthread_mutex_lock(&watcher->lock);
    watcher->signals_mappings = true;
    pthread_mutex_unlock(&watcher->lock);
}

bool watcher_take(struct watcher *watcher, struct changes *changes, struct error *error)
{
    pthread_mutex_lock(&watcher->lock);
    eventfd_t ignored;
    if (watcher->signals_mappings)
        eventfd_read(watcher->signal_fd, &ignored);
    catch_up(watcher);
    bool ok = !watcher->is_out_of_memory &&
              VECTOR_RESERVE(&changes->list, changes->list.count + watcher->changes.list.count);
    if (ok) {
        VECTOR_EACH(change, &watcher->changes.list)
            changes->list.items[changes->list.count++] = *change;
        watcher->changes.list.count = 0;
    }
    pthread_mutex_unlock(&watcher->lock);
    return ok || error_no_memory(error);
}

void watcher_sweep(struct watcher *watcher)
{
    pthread_mutex_lock(&watcher->lock);
    changes_mark_images(&watcher->changes);
    bool is_crowded = watcher->images.open_count > watcher->images.open_limit / 2;
    images_sweep(&watcher->images, watcher->now - (is_crowded ? 0 : MIN_OF(watcher->now, LINGER)));
    pthread_mutex_unlock(&watcher->lock);
}

bool watcher_ran_out(struct watcher *watcher)
{
    pthread_mutex_lock(&watcher->lock);
    bool ran_out = watcher->ran_out;
    pthread_mutex_unlock(&watcher->lock);
    return ran_out;
}

void changes_mark_images(const struct changes *changes)
{
    VECTOR_EACH(change, &changes->list)
        if (change->mapping.backing)
            image_mark(change->mapping.backing);
}

void changes_free(struct changes *changes)
{
    VECTOR_EACH(change, &changes->list)
        free(change->name);
    VECTOR_FREE(&changes->list);
}

#include "record/attacher.h"

#include <errno.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    LOOK_PERIOD_MS = 250 /* when no provider has asked for an earlier look */
};

struct attacher {
    struct attachment *attachment;
    struct plan *plan;
    struct attacher_hook hook;
    size_t handed_over; /* how many of the attachment's enablings have been */
    struct background *thread;
    int poll_fd, wake_fd, ready_fd;
    bool has_watchers; /* some provider may have news */
    atomic_bool is_closing;

    pthread_mutex_t lock; /* guards the rest, and is held only to copy it */
    struct numbered_enablings ready;
    bool has_failed;
    struct error failure;
};

static bool watch(void *context, int fd, struct error *error)
{
    struct attacher *attacher = context;
    attacher->has_watchers |= fd != attacher->wake_fd;
    return epoll_ctl(attacher->poll_fd, EPOLL_CTL_ADD, fd,
                     &(struct epoll_event){.events = EPOLLIN}) == 0 ||
           error_system(error, errno, "cannot wait for new processes");
}

static bool append(struct numbered_enablings *to, const struct numbered_enablings *from,
                   size_t first)
{
    if (!VECTOR_RESERVE(to, to->count + from->count - first))
        return false;
    for (size_t i = first; i < from->count; i++)
        to->items[to->count++] = from->items[i];
    return true;
}

static bool hand_over(struct attacher *attacher, struct error *error)
{
    const struct numbered_enablings *all = &attacher->attachment->enablings;
    if (attacher->handed_over == all->count)
        return true;
    pthread_mutex_lock(&attacher->lock);
    bool ok = append(&attacher->ready, all, attacher->handed_over);
    pthread_mutex_unlock(&attacher->lock);
    attacher->handed_over = all->count;
    eventfd_write(attacher->ready_fd, 1);
    return ok || error_no_memory(error);
}

static bool attach_planned(struct attacher *attacher, struct error *error)
{
    const struct numbered_enablings *all = &attacher->attachment->enablings;
    size_t first = attacher->handed_over;
    return attachment_place(attacher->attachment, error) &&
           (first == all->count || attacher->hook.call(attacher->hook.context, all->items + first,
                                                       all->count - first, error)) &&
           attachment_attach(attacher->attachment, error) && hand_over(attacher, error);
}

/* One process at a time, so that the events of the first do not wait for the last. */
static bool attach_news(struct attacher *attacher, const struct probe_news *news,
                        struct error *error)
{
    VECTOR_EACH(process_probe, &news->process_probes)
        if (!attachment_number(attacher->attachment, *process_probe))
            return error_no_memory(error);
    if (!hand_over(attacher, error))
        return false;
    for (size_t i = 0; i < news->probes.count && !attacher->is_closing; i++) {
        const struct probe *probe = news->probes.items[i];
        bool is_last = i + 1 == news->probes.count || news->probes.items[i + 1]->key != probe->key;
        if (!plan_add_probe(attacher->plan, probe, error) ||
            (is_last && !attach_planned(attacher, error)))
            return false;
    }
    return true;
}

/*
 * Attaches the probes that have appeared since the last call. Attaching may itself create
 * per-process probes, so the providers are then asked a second time.
 */
static bool take_news(struct attacher *attacher, struct error *error)
{
    struct probe_news news = {0};
    bool ok = true;
    for (int looks = 0; ok && looks < 2 && (looks == 0 || news.probes.count > 0); looks++) {
        news.probes.count = news.process_probes.count = 0;
        ok = registry_look(attacher->attachment->registry, &news, error) &&
             attach_news(attacher, &news, error);
    }
    VECTOR_FREE(&news.probes);
    VECTOR_FREE(&news.process_probes);
    return ok;
}

static void fail(struct attacher *attacher, const struct error *error)
{
    pthread_mutex_lock(&attacher->lock);
    attacher->has_failed = true;
    attacher->failure = *error;
    pthread_mutex_unlock(&attacher->lock);
    eventfd_write(attacher->ready_fd, 1);
}

static void run(void *context)
{
    struct attacher *attacher = context;
    struct error error;
    while (!attacher->is_closing) {
        uint64_t request = background_latest_request(attacher->thread);
        if (!take_news(attacher, &error)) {
            fail(attacher, &error);
            return;
        }
        background_answer(attacher->thread, request);
        epoll_wait(attacher->poll_fd, &(struct epoll_event){0}, 1, LOOK_PERIOD_MS);
        eventfd_read(attacher->wake_fd, &(eventfd_t){0});
    }
}

static bool set_up(struct attacher *attacher, struct error *error)
{
    struct attachment *attachment = attacher->attachment;
    if (attacher->poll_fd < 0 || attacher->wake_fd < 0 || attacher->ready_fd < 0)
        return error_system(error, errno, "cannot make an event descriptor");
    return watch(attacher, attacher->wake_fd, error) && attach_planned(attacher, error) &&
           registry_watch(attachment->registry, attachment->machine, watch, attacher, error) &&
           take_news(attacher, error) && attachment_settle(attachment, error);
}

static void release(struct attacher *attacher)
{
    const int descriptors[] = {attacher->poll_fd, attacher->wake_fd, attacher->ready_fd};
    for (size_t i = 0; i < COUNT_OF(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    VECTOR_FREE(&attacher->ready);
    free(attacher);
}

struct attacher *attacher_open(struct attachment *attachment, struct plan *plan,
                               struct attacher_hook hook, struct error *error)
{
    struct attacher *attacher = malloc(sizeof *attacher);
    if (!attacher) {
        error_begin_no_memory(error);
        return NULL;
    }
    *attacher = (struct attacher){attachment,
                                  plan,
                                  hook,
                                  .poll_fd = epoll_create1(EPOLL_CLOEXEC),
                                  .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                  .ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
    if (set_up(attacher, error))
        return attacher;
    release(attacher);
    return NULL;
}

bool attacher_start(struct attacher *attacher, struct error *error)
{
    return !attacher->has_watchers || background_start(&attacher->thread, run, attacher, error);
}

int attacher_fd(const struct attacher *attacher)
{
    return attacher->ready_fd;
}

bool attacher_take(struct attacher *attacher, struct numbered_enablings *taken, struct error *error)
{
    if (eventfd_read(attacher->ready_fd, &(eventfd_t){0}) != 0)
        return true;
    pthread_mutex_lock(&attacher->lock);
    bool ok = append(taken, &attacher->ready, 0) || error_no_memory(error);
    attacher->ready.count = 0;
    if (attacher->has_failed) {
        *error = attacher->failure;
        ok = false;
    }
    pthread_mutex_unlock(&attacher->lock);
    return ok;
}

bool attacher_catch_up(struct attacher *attacher, const struct patience *patience)
{
    if (!attacher->thread)
        return true;
    background_request(attacher->thread);
    eventfd_write(attacher->wake_fd, 1);
    /* A storm of forks leaves a backlog of any length, and giving up on it loses no event. */
    struct patience brief = *patience;
    brief.is_brief = true;
    return background_await(attacher->thread, &brief);
}

bool attacher_close(struct attacher *attacher)
{
    if (!attacher)
        return true;
    attacher->is_closing = true;
    if (attacher->thread)
        eventfd_write(attacher->wake_fd, 1);
    if (!background_end(attacher->thread))
        return false;
    release(attacher);
    return true;
}

/*
 * The recorder runs this probe's program itself: before any other event, shortly before each tick,
 * and at the end. A tick reads the latest sample before it. A sample that wakes too late would
 * leave a whole period's old one, so each tick has several, ever closer.
 */
#include "record/providers/sample.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/thread.h"
#include "base/units.h"

static const uint64_t leads[] = {NS_PER_MS / 2, 5 * NS_PER_MS, 50 * NS_PER_MS};

struct sampling {
    const struct site *site;
    const struct identity *identity;
    uint64_t start_time;
    int stop_fd;
    pthread_t thread;
};

struct probe sample_probe(const struct sample_schedule *schedule)
{
    return (struct probe){&sample_provider, sample_provider.first_id, "dtrace", "", "",
                          "sample",         .data = schedule};
}

static bool take_sample(const struct site *site)
{
    LIBBPF_OPTS(bpf_test_run_opts, options);
    return bpf_prog_test_run_opts(site->program_fd, &options) == 0;
}

static uint64_t time_to_next(const struct sample_schedule *schedule, uint64_t elapsed)
{
    uint64_t soonest = UINT64_MAX;
    for (size_t i = 0; i < schedule->count; i++) {
        uint64_t period = MAX_OF(schedule->periods[i], NS_PER_MS);
        for (size_t k = 0; k < COUNT_OF(leads) && leads[k] < period; k++)
            soonest = MIN_OF(soonest, period - (elapsed + leads[k]) % period);
    }
    return soonest;
}

static void *sample_for_ticks(void *argument)
{
    const struct sampling *sampling = argument;
    for (;;) {
        uint64_t wait = time_to_next(sampling->site->data,
                                     identity_now(sampling->identity) - sampling->start_time);
        struct timespec timeout = {(time_t)(wait / NS_PER_SECOND), (long)(wait % NS_PER_SECOND)};
        if (ppoll(&(struct pollfd){sampling->stop_fd, .events = POLLIN}, 1, &timeout, NULL) > 0)
            return NULL;
        take_sample(sampling->site);
    }
}

static bool start(struct site *site, struct machine *machine, uint64_t time, struct error *error)
{
    if (!take_sample(site))
        return error_system(error, errno, "cannot sample the kernel's memory");
    const struct sample_schedule *schedule = site->data;
    if (schedule->count == 0)
        return true;
    struct sampling *sampling = malloc(sizeof *sampling);
    if (!sampling)
        return error_no_memory(error);
    *sampling =
        (struct sampling){site, &machine->identity, time, .stop_fd = eventfd(0, EFD_CLOEXEC)};
    if (sampling->stop_fd < 0) {
        error_begin(error, errno, "cannot make an event descriptor");
    } else if (thread_start(&sampling->thread, sample_for_ticks, sampling, error)) {
        site->state = sampling;
        return true;
    }
    if (sampling->stop_fd >= 0)
        close(sampling->stop_fd);
    free(sampling);
    return error_wrap(error, "cannot start a thread to sample the kernel's memory");
}

static void end_thread(struct site *site)
{
    struct sampling *sampling = site->state;
    if (!sampling)
        return;
    eventfd_write(sampling->stop_fd, 1);
    pthread_join(sampling->thread, NULL);
    close(sampling->stop_fd);
    free(sampling);
    site->state = NULL;
}

static void stop(struct site *site)
{
    end_thread(site);
    take_sample(site);
}

static void emit_no_arguments(struct emitter *e)
{
    emit_constant(e, R0, 0);
}

static bool attach_nowhere(struct site *site, struct machine *machine, struct error *error)
{
    (void)site;
    (void)machine;
    (void)error;
    return true;
}

static const struct site_kind sample_site = {
    .program_type = BPF_PROG_TYPE_RAW_TRACEPOINT,
    .emit_arguments = emit_no_arguments,
    .attach = attach_nowhere,
    .start = start,
    .stop = stop,
    .detach = end_thread,
};

static bool offer_nothing(struct provider_context *context, const struct probe_pattern *pattern,
                          struct error *error)
{
    (void)context;
    (void)pattern;
    (void)error;
    return true;
}

static bool place(struct provider_context *context, struct enabling *const *enablings, size_t count,
                  struct sites *sites, struct error *error)
{
    (void)context;
    (void)count;
    struct site *site =
        sites_add(sites, &sample_site, "a timer in dtrec, to sample kernel memory", error);
    if (!site)
        return false;
    site->data = enablings[0]->probe->data;
    return site_add_route(site, (struct site_route){.enabling = enablings[0]}, error);
}

const struct provider sample_provider = {
    .name = "dtrace",
    .first_id = 1999,
    .offer = offer_nothing,
    .place = place,
};

#include "record/recorder.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#include "base/probe_names.h"
#include "base/units.h"
#include "record/attachment.h"
#include "record/bpf/records.h"
#include "record/output/description.h"
#include "record/stacks/procfs.h"
#include "record/stacks/stacks.h"

static const uint64_t upkeep_period = 200 * NS_PER_MS;

struct recorder {
    struct recorder_options options;
    struct recorder_output output;
    struct machine machine;
    struct attachment attachment;
    struct haste haste;
    struct stacks *stacks;
    struct capture_writer *writer;
    struct drain *drain;
    size_t declared; /* how many of the attached enablings have been */
    int poll_fd, stop_fd;
    int clock_fd; /* readable once the wall clock has been set */
    uint64_t start_time, last_upkeep;
    const char *stop_reason;
    bool has_noted_lateness;
};

static uint64_t now(const struct recorder *recorder)
{
    return identity_now(&recorder->machine.identity);
}

static bool watch(void *context, int fd, struct error *error)
{
    const struct recorder *recorder = context;
    return (fd >= 0 && epoll_ctl(recorder->poll_fd, EPOLL_CTL_ADD, fd,
                                 &(struct epoll_event){.events = EPOLLIN}) == 0) ||
           error_system(error, errno, "cannot wait for events");
}

/* A ring must hold a few of the largest events, however small the user wants it. */
static uint64_t ring_size(const struct recorder *recorder)
{
    uint64_t size = recorder->options.ring_size;
    size_t count;
    struct enabling *const *enablings = plan_enablings(recorder->options.plan, &count);
    for (size_t i = 0; size != 0 && i < count; i++)
        size =
            MAX_OF(size, 2 * (uint64_t)record_room(enablings[i]->facts, enablings[i]->fact_count));
    return size;
}

static bool is_pressed(void *context)
{
    const struct recorder *recorder = context;
    return recorder->drain && drain_is_pressed(recorder->drain);
}

static bool need_stacks(struct recorder *recorder, struct error *error)
{
    if (recorder->stacks)
        return true;
    struct patience patience = {&recorder->haste, recorder->options.notes, is_pressed, recorder};
    recorder->stacks = stacks_open(&recorder->machine, &patience, error);
    return recorder->stacks != NULL;
}

static bool prepare_stacks(struct recorder *recorder, struct error *error)
{
    const struct attachment *attachment = &recorder->attachment;
    for (size_t i = recorder->declared; i < attachment->enablings.count; i++) {
        const struct enabling *enabling = attachment->enablings.items[i];
        for (uint32_t at = 0; at < enabling->fact_count; at++) {
            if (!enabling->facts[at].needs_stacks)
                continue;
            if (!need_stacks(recorder, error))
                return false;
            stacks_expect(recorder->stacks, &enabling->facts[at]);
        }
    }
    return true;
}

/* The kernel's symbols load while the programs are verified, not beside the first events. */
static bool attach_enablings(struct recorder *recorder, struct error *error)
{
    return attachment_place(&recorder->attachment, error) && prepare_stacks(recorder, error) &&
           attachment_attach(&recorder->attachment, error);
}

/* Tells the capture and the drain of the enablings that have been attached since the last call. */
static bool declare_enablings(struct recorder *recorder, uint64_t attach_time, struct error *error)
{
    drain_use_stacks(recorder->drain, recorder->stacks);
    for (; recorder->declared < recorder->attachment.enablings.count; recorder->declared++) {
        const struct enabling *enabling = recorder->attachment.enablings.items[recorder->declared];
        if (!drain_add_enabling(recorder->drain, enabling, error) ||
            (!enabling->is_hidden &&
             !describe_probe(recorder->writer, enabling, attach_time, error)))
            return false;
    }
    return true;
}

static bool attach_news(struct recorder *recorder, const struct probe_news *news,
                        struct error *error)
{
    VECTOR_EACH(probe, &news->probes)
        if (!plan_add_probe(recorder->options.plan, *probe, error))
            return false;
    VECTOR_EACH(process_probe, &news->process_probes)
        if (!attachment_number(&recorder->attachment, *process_probe, &(uint32_t){0}, error))
            return false;
    return news->probes.count == 0 || attach_enablings(recorder, error);
}

/*
 * Attaches the probes that have appeared since the last call. Attaching may itself create
 * per-process probes, so the providers are then asked a second time.
 */
static bool take_news(struct recorder *recorder, struct error *error)
{
    struct probe_news news = {0};
    bool ok = true;
    for (int looks = 0; ok && looks < 2 && (looks == 0 || news.probes.count > 0); looks++) {
        news.probes.count = news.process_probes.count = 0;
        ok = registry_look(recorder->options.registry, &news, error) &&
             attach_news(recorder, &news, error);
    }
    VECTOR_FREE(&news.probes);
    VECTOR_FREE(&news.process_probes);
    return ok;
}

static void note_lateness(struct recorder *recorder, const struct probe *probe)
{
    const struct scope_options *scope = recorder->options.scope;
    bool is_avoidable = (scope->is_tree || scope->cgroup) && !scope->is_by_file &&
                        !probe_is_of_pid_provider(probe->provider);
    if (!recorder->has_noted_lateness)
        note(recorder->options.notes,
             "%s:%s appeared while recording, so its first events may be missing%s",
             probe->provider, probe->module,
             is_avoidable ? "; with -x byfile, new processes of a known program miss none" : "");
    recorder->has_noted_lateness = true;
}

static bool attach_late(struct recorder *recorder, struct error *error)
{
    if (!take_news(recorder, error))
        return false;
    if (recorder->declared == recorder->attachment.enablings.count)
        return true;
    note_lateness(recorder, recorder->attachment.enablings.items[recorder->declared]->probe);
    return declare_enablings(recorder, now(recorder), error);
}

/*
 * The drain calls this with the per-process probe of each event of a shared enabling. Such a probe
 * may be new here, since a program that is attached to a file also serves processes that start
 * later. It missed nothing, so it is declared as enabled since the start of the recording.
 */
static bool number_process_probe(void *context, const struct enabling *process_probe,
                                 uint32_t *number, struct error *error)
{
    struct recorder *recorder = context;
    return attachment_number(&recorder->attachment, process_probe, number, error) &&
           declare_enablings(recorder, recorder->start_time, error);
}

/* A timer that never expires, and is cancelled by a step. Setting it again also clears that. */
static void await_clock_step(const struct recorder *recorder)
{
    struct itimerspec never = {.it_value.tv_sec = INT64_MAX / NS_PER_SECOND - 1};
    timerfd_settime(recorder->clock_fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &never, NULL);
}

static bool set_up(struct recorder *recorder, struct error *error)
{
    const struct recorder_options *options = &recorder->options;
    struct machine *machine = &recorder->machine;
    early_rings_take(options->early_rings, ring_size(recorder), &machine->rings);
    struct kernel_types *kernel = registry_kernel(options->registry, error);
    if (!kernel || !machine_open(machine, kernel, options->scope, ring_size(recorder), error) ||
        !scope_add_running(&machine->scope, options->scope, procfs_walk, error))
        return false;
    recorder->poll_fd = epoll_create1(EPOLL_CLOEXEC);
    recorder->stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    recorder->clock_fd = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK);
    if (recorder->clock_fd >= 0)
        await_clock_step(recorder);
    return watch(recorder, recorder->stop_fd, error) &&
           watch(recorder, recorder->clock_fd, error) &&
           watch(recorder, machine->rings.doorbell_fd, error) &&
           plan_prepare(options->plan, machine, error) && attach_enablings(recorder, error) &&
           registry_watch(options->registry, machine, watch, recorder, error) &&
           take_news(recorder, error);
}

struct recorder *recorder_open(const struct recorder_options *options, struct error *error)
{
    struct recorder *recorder = calloc(1, sizeof *recorder);
    if (!recorder) {
        error_begin_no_memory(error);
        return NULL;
    }
    *recorder =
        (struct recorder){.options = *options, .poll_fd = -1, .stop_fd = -1, .clock_fd = -1};
    recorder->attachment = (struct attachment){&recorder->machine, options->registry, options->plan,
                                               .notes = options->notes};
    if (set_up(recorder, error))
        return recorder;
    recorder_close(recorder);
    return NULL;
}

static bool open_writer(struct recorder *recorder, struct capture_info *info, struct error *error)
{
    struct arena arena = {0};
    const struct recorder_options *options = &recorder->options;
    if (describe_others(info, options->registry, options->plan, &arena, error) &&
        plan_describe(options->plan, info, error) &&
        describe_machine(info, &recorder->machine, &arena, error))
        recorder->writer = capture_writer_open(info, recorder->output.sink, error);
    arena_free(&arena);
    return recorder->writer != NULL;
}

bool recorder_start(struct recorder *recorder, struct capture_info *info,
                    const struct recorder_output *output, struct error *error)
{
    recorder->output = *output;
    if (recorder->stacks)
        stacks_await(recorder->stacks);
    if (!open_writer(recorder, info, error))
        return false;
    recorder->start_time = recorder->last_upkeep = info->start_time;
    recorder->drain = drain_open(&recorder->machine, recorder->writer, info->start_time,
                                 output->after_round, error);
    if (recorder->drain)
        drain_use_process_probes(recorder->drain,
                                 (struct process_probe_hook){number_process_probe, recorder});
    if (!recorder->drain || !declare_enablings(recorder, info->start_time, error))
        return false;
    VECTOR_EACH(site, &recorder->attachment.sites.list)
        if ((*site)->kind->start &&
            !(*site)->kind->start(*site, &recorder->machine, info->start_time, error))
            return false;
    /* A first round makes the file a capture at once, and finds out whether it can be written. */
    if (!drain_flush(recorder->drain, error))
        return false;
    __atomic_store_n(&recorder->machine.shared->epoch, 1, __ATOMIC_SEQ_CST);
    if (recorder_stop_reason(recorder))
        __atomic_store_n(&recorder->machine.shared->epoch, 0, __ATOMIC_SEQ_CST);
    return true;
}

int recorder_fd(const struct recorder *recorder)
{
    return recorder->poll_fd;
}

int recorder_timeout(const struct recorder *recorder)
{
    uint64_t deadline = drain_deadline(recorder->drain);
    uint64_t time = now(recorder);
    return deadline <= time ? 0 : (int)((deadline - time) / NS_PER_MS + 1);
}

static void keep_up(struct recorder *recorder)
{
    uint64_t time = now(recorder);
    uint64_t skipped = attachment_maintain(&recorder->attachment);
    if (skipped > 0)
        drain_add_loss(recorder->drain,
                       &(struct capture_loss){LOSS_SKIPPED, CAPTURE_ANY_CPU, skipped,
                                              recorder->last_upkeep, time});
    recorder->last_upkeep = time;
}

bool recorder_step(struct recorder *recorder, struct error *error)
{
    rings_answer_doorbell(&recorder->machine.rings);
    await_clock_step(recorder);
    if (now(recorder) >= recorder->last_upkeep + upkeep_period)
        keep_up(recorder);
    return attach_late(recorder, error) && drain_run(recorder->drain, error);
}

void recorder_stop(struct recorder *recorder, const char *reason)
{
    const char *none = NULL;
    __atomic_compare_exchange_n(&recorder->stop_reason, &none, reason, false, __ATOMIC_SEQ_CST,
                                __ATOMIC_SEQ_CST);
    __atomic_store_n(&recorder->machine.shared->epoch, 0, __ATOMIC_SEQ_CST);
    eventfd_write(recorder->stop_fd, 1);
}

void recorder_stop_soon(struct recorder *recorder, const char *reason)
{
    recorder->haste.is_hurried = true;
    recorder_stop(recorder, reason);
}

const char *recorder_stop_reason(const struct recorder *recorder)
{
    return __atomic_load_n(&recorder->stop_reason, __ATOMIC_SEQ_CST);
}

bool recorder_finish(struct recorder *recorder, struct error *error)
{
    /* Programs that had passed their check of the epoch get a moment to finish. */
    nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS}, NULL);
    VECTOR_EACH(site, &recorder->attachment.sites.list)
        if ((*site)->kind->stop)
            (*site)->kind->stop(*site);
    keep_up(recorder);
    /* Probes that appeared too late to fire are declared too: the analyzer then warns of them. */
    if (!attach_late(recorder, error) || !drain_flush(recorder->drain, error))
        return false;
    const struct recorder_output *output = &recorder->output;
    const char *reason = recorder_stop_reason(recorder);
    if (output->finish)
        return output->finish(output->after_round.context, recorder->writer, reason, error);
    return capture_writer_finish(recorder->writer, reason, error);
}

struct drain_totals recorder_totals(const struct recorder *recorder)
{
    return drain_totals(recorder->drain);
}

uint64_t recorder_elapsed(const struct recorder *recorder)
{
    return now(recorder) - recorder->start_time;
}

bool recorder_close(struct recorder *recorder)
{
    if (!recorder)
        return true;
    if (recorder->machine.shared)
        __atomic_store_n(&recorder->machine.shared->epoch, 0, __ATOMIC_SEQ_CST);
    recorder->haste.is_hurried = true;
    if (!stacks_close(recorder->stacks))
        return false;
    drain_close(recorder->drain);
    if (recorder->writer)
        capture_writer_close(recorder->writer);
    attachment_close(&recorder->attachment);
    machine_close(&recorder->machine);
    if (recorder->poll_fd >= 0)
        close(recorder->poll_fd);
    if (recorder->clock_fd >= 0)
        close(recorder->clock_fd);
    if (recorder->stop_fd >= 0)
        close(recorder->stop_fd);
    free(recorder);
    return true;
}

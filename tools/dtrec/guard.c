#include "tools/dtrec/guard.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"
#include "record/output/disk.h"

static const uint64_t check_period = 100 * NS_PER_MS;
static const uint64_t budget_period = 2 * NS_PER_SECOND;
static const uint64_t patience = 1 * NS_PER_SECOND;
static const int start_patience_ms = 500;
static const uint64_t usual_disk_floor = 256 * MIB; /* or 1% of a smaller disk */

enum {
    CPU_SAMPLES = 32 /* they cover more than the budget's period */
};

struct cpu_sample {
    uint64_t elapsed, cpu;
};

struct guard {
    struct guard_settings settings;
    struct disk *disk;
    int signal_fd, start_fd, quit_fd;
    pthread_t thread;
    bool is_running;

    /* The thread reads the other two only once `recorder` is set. */
    struct recorder *_Atomic recorder;
    const struct notes *notes;
    uint64_t duration;

    struct cpu_sample samples[CPU_SAMPLES]; /* a ring */
    uint64_t sample_count;
    uint64_t first_signal;
    char reason[200];
};

static bool take_budget(void *target, const char *value, struct error *error)
{
    char *end;
    double *percent = target;
    *percent = strtod(value, &end);
    return (*percent > 0 && *percent <= 1e6 && (!*end || strcmp(end, "%") == 0)) ||
           error_set(error, "'%s' is not a percentage, such as 5", value);
}

static bool take_floor(void *target, const char *value, struct error *error)
{
    struct guard_settings *settings = target;
    settings->has_disk_floor = true;
    return units_parse_size(value, &settings->disk_floor) ||
           cli_take_size(&settings->disk_floor, value, error);
}

static const struct cli_option options[] = {
    {0, "cpu-budget", "PERCENT", "stop if dtrec uses more than this much of one CPU for 2 s",
     take_budget, offsetof(struct guard_settings, cpu_budget)},
    {0, "overhead", "PERCENT", "turn the costliest probes off while over this share of all CPUs",
     take_budget, offsetof(struct guard_settings, overhead)},
    {0, "min-free", "SIZE", "stop if the disk has less left (256m, or 1% of a smaller disk)",
     take_floor, 0},
};

struct cli_group guard_settings_group(struct guard_settings *settings)
{
    return (struct cli_group){"Guards", options, COUNT_OF(options), settings};
}

/* Under nohup a hang-up must not end the recording. */
static sigset_t ending_signals(void)
{
    sigset_t signals;
    struct sigaction hang_up;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    return signals;
}

void guard_block_signals(void)
{
    sigset_t signals = ending_signals();
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

static bool disk_is_low(struct guard *guard)
{
    uint64_t left, size;
    if (!disk_space(guard->disk, &left, &size))
        return false;
    uint64_t floor = guard->settings.has_disk_floor ? guard->settings.disk_floor
                                                    : MIN_OF(usual_disk_floor, size / 100);
    snprintf(guard->reason, sizeof guard->reason, "the disk has %s left, and --min-free is %s",
             units_size_text(left).text, units_size_text(floor).text);
    return left < floor;
}

/* The latest sample that is a whole period old, or NULL. */
static const struct cpu_sample *period_start(const struct guard *guard, uint64_t elapsed)
{
    for (uint64_t back = 1; back <= MIN_OF(guard->sample_count, (uint64_t)CPU_SAMPLES); back++) {
        const struct cpu_sample *sample =
            &guard->samples[(guard->sample_count - back) % CPU_SAMPLES];
        if (sample->elapsed + budget_period <= elapsed)
            return sample;
    }
    return NULL;
}

/* The period slides, so a burst is not split between two periods and missed. */
static bool is_over_budget(struct guard *guard, uint64_t elapsed)
{
    if (guard->settings.cpu_budget == 0)
        return false;
    uint64_t cpu = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    guard->samples[guard->sample_count++ % CPU_SAMPLES] = (struct cpu_sample){elapsed, cpu};
    const struct cpu_sample *start = period_start(guard, elapsed);
    if (!start)
        return false;
    double percent = 100.0 * (double)(cpu - start->cpu) / (double)(elapsed - start->elapsed);
    snprintf(guard->reason, sizeof guard->reason,
             "the recorder used %.3g%% of a CPU, and --cpu-budget is %g%%", percent,
             guard->settings.cpu_budget);
    return percent > guard->settings.cpu_budget;
}

/* Lets a pending signal end the process, as if nothing had caught it. */
static void surrender(void)
{
    sigset_t signals = ending_signals();
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

/* A signal often comes twice, to the process and to its group, so a quick repeat does not count. */
static void take_signal(struct guard *guard)
{
    struct signalfd_siginfo caught;
    if (read(guard->signal_fd, &caught, sizeof caught) != sizeof caught)
        return;
    uint64_t now = clock_read(CLOCK_MONOTONIC);
    if (guard->first_signal == 0) {
        guard->first_signal = now;
        recorder_stop_soon(guard->recorder,
                           caught.ssi_signo == SIGINT ? "interrupted" : "terminated");
    } else if (now > guard->first_signal + patience) {
        surrender();
        raise((int)caught.ssi_signo);
    }
}

static void check(struct guard *guard, uint64_t elapsed)
{
    if (guard->duration && elapsed >= guard->duration) {
        recorder_stop_soon(guard->recorder, "the duration passed");
    } else if (!recorder_stop_reason(guard->recorder) &&
               (disk_is_low(guard) || is_over_budget(guard, elapsed))) {
        recorder_stop_soon(guard->recorder, guard->reason);
        note(guard->notes, "stopping: %s", guard->reason);
    }
}

/* There is no capture to close yet, so a signal need not wait for a start that is slow or stuck. */
static bool await_start(struct guard *guard)
{
    struct pollfd waits[] = {
        {guard->quit_fd, POLLIN, 0}, {guard->start_fd, POLLIN, 0}, {guard->signal_fd, POLLIN, 0}};
    while (poll(waits, COUNT_OF(waits), -1) <= 0)
        continue;
    if (poll(waits, 2, start_patience_ms) == 0)
        surrender();
    return guard->recorder != NULL;
}

static void *watch(void *argument)
{
    struct guard *guard = argument;
    if (!await_start(guard))
        return NULL;
    struct pollfd waits[] = {{guard->quit_fd, POLLIN, 0}, {guard->signal_fd, POLLIN, 0}};
    while (waits[0].revents == 0) {
        uint64_t elapsed = recorder_elapsed(guard->recorder);
        take_signal(guard);
        check(guard, elapsed);
        uint64_t pause = check_period;
        if (guard->duration > elapsed)
            pause = MIN_OF(pause, guard->duration - elapsed);
        ppoll(waits, COUNT_OF(waits), &(struct timespec){.tv_nsec = (long)pause}, NULL);
    }
    return NULL;
}

static bool start_thread(struct guard *guard, struct error *error)
{
    sigset_t signals = ending_signals();
    guard->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    guard->start_fd = eventfd(0, EFD_CLOEXEC);
    guard->quit_fd = eventfd(0, EFD_CLOEXEC);
    int code = guard->signal_fd < 0 || guard->start_fd < 0 || guard->quit_fd < 0
                   ? errno
                   : pthread_create(&guard->thread, NULL, watch, guard);
    guard->is_running = code == 0;
    return guard->is_running || error_system(error, code, "cannot watch over the recording");
}

static bool watch_disk(struct guard *guard, const char *path, struct error *error)
{
    if (!disk_open(&guard->disk, path, error))
        return false;
    if (!disk_is_low(guard))
        return true;
    error_begin(error, 0, "cannot record to %s: %s", path, guard->reason);
    return error_hint(error, "free some space, write elsewhere, or lower --min-free");
}

struct guard *guard_open(const struct guard_settings *settings, const char *path,
                         struct error *error)
{
    struct guard *guard = calloc(1, sizeof *guard);
    if (!guard) {
        error_begin_no_memory(error);
        return NULL;
    }
    guard->settings = *settings;
    if (start_thread(guard, error) && (!path || watch_disk(guard, path, error)))
        return guard;
    guard_close(guard);
    return NULL;
}

void guard_start(struct guard *guard, struct recorder *recorder, uint64_t duration,
                 const struct notes *notes)
{
    guard->duration = duration;
    guard->notes = notes;
    guard->recorder = recorder;
    eventfd_write(guard->start_fd, 1);
}

void guard_close(struct guard *guard)
{
    if (!guard)
        return;
    if (guard->is_running) {
        eventfd_write(guard->quit_fd, 1);
        pthread_join(guard->thread, NULL);
    }
    disk_close(guard->disk);
    const int descriptors[] = {guard->start_fd, guard->signal_fd, guard->quit_fd};
    for (size_t i = 0; i < COUNT_OF(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    free(guard);
}

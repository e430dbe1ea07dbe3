/* One recording, from attaching the probes to closing the file. */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/units.h"
#include "record/recorder.h"
#include "tools/dtrec/job.h"
#include "tools/dtrec/output/output.h"

struct session {
    struct job *job;
    struct output *output;
    struct recorder *recorder;
    int signal_fd;
    struct pollfd *waits; /* the recorder, the signals, then each target */
};

enum {
    WAIT_RECORDER,
    WAIT_SIGNALS,
    WAIT_TARGETS
};

/* Before any thread starts, so that all of them leave these to the main loop. */
static bool catch_signals(struct session *session, struct error *error)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGUSR1);
    /* Under nohup a hang-up must not end the recording. */
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN) {
        sigaddset(&signals, SIGHUP);
        signal(SIGHUP, SIG_DFL);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    session->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    return session->signal_fd >= 0 || error_system(error, errno, "cannot catch signals");
}

/* Sampling takes a descriptor for each CPU, and names take one for each mapped file. */
static void allow_more_files(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static uint64_t ring_size(const struct job *job)
{
    const struct d_options *options = &job->program->options;
    if (job->settings->ring_size || !options->is_set[D_OPTION_BUFSIZE])
        return job->settings->ring_size;
    return (uint64_t)options->values[D_OPTION_BUFSIZE];
}

static bool start(struct session *session, struct error *error)
{
    struct job *job = session->job;
    const struct settings *settings = job->settings;
    allow_more_files();
    struct recorder_options options = {job->plan, job->registry, &job->scope, ring_size(job),
                                       &job->notes};
    /* The output comes second, so that --force destroys nothing unless recording can begin. */
    if (!catch_signals(session, error) || !(session->recorder = recorder_open(&options, error)) ||
        !(session->output = output_open(&settings->output, job->program, job->notes, error)))
        return false;
    struct arena arena = {0};
    struct capture_info info;
    struct recorder_output output = {
        output_sink(session->output), {output_end_round, session->output}, output_finish};
    bool ok = job_describe(job, &info, &arena, error) &&
              recorder_start(session->recorder, &info, &output, error);
    arena_free(&arena);
    if (ok)
        job_note_matches(job);
    return ok && targets_release(&job->targets, error);
}

static int time_to_wait(const struct session *session)
{
    uint64_t duration = session->job->settings->duration;
    uint64_t elapsed = recorder_elapsed(session->recorder);
    int timeout = recorder_timeout(session->recorder);
    if (duration == 0)
        return timeout;
    uint64_t left = duration > elapsed ? (duration - elapsed) / NS_PER_MS + 1 : 0;
    return (int)MIN_OF(left, (uint64_t)timeout);
}

static void wait_for_work(struct session *session)
{
    const struct targets *targets = &session->job->targets;
    struct pollfd *waits = session->waits;
    waits[WAIT_RECORDER] = (struct pollfd){recorder_fd(session->recorder), POLLIN, 0};
    waits[WAIT_SIGNALS] = (struct pollfd){session->signal_fd, POLLIN, 0};
    for (size_t i = 0; i < targets->list.count; i++)
        waits[WAIT_TARGETS + i] = (struct pollfd){targets->list.items[i].pidfd, POLLIN, 0};
    poll(waits, WAIT_TARGETS + targets->list.count, time_to_wait(session));
}

static void stop_if_due(struct session *session)
{
    struct job *job = session->job;
    struct signalfd_siginfo caught;
    bool is_signalled = read(session->signal_fd, &caught, sizeof caught) == sizeof caught;
    if (is_signalled && caught.ssi_signo == SIGUSR1)
        output_signal(session->output);
    else if (is_signalled)
        recorder_stop(session->recorder, caught.ssi_signo == SIGINT ? "interrupted" : "terminated");
    else if (output_stop_reason(session->output))
        recorder_stop(session->recorder, output_stop_reason(session->output));
    else if (targets_have_exited(&job->targets, &job->progress))
        recorder_stop(session->recorder, "the target exited");
    else if (job->settings->duration &&
             recorder_elapsed(session->recorder) >= job->settings->duration)
        recorder_stop(session->recorder, "the duration passed");
}

static bool run(struct session *session, struct error *error)
{
    session->waits =
        calloc(WAIT_TARGETS + session->job->targets.list.count, sizeof *session->waits);
    if (!session->waits)
        return error_no_memory(error);
    for (;;) {
        wait_for_work(session);
        stop_if_due(session);
        if (recorder_stop_reason(session->recorder))
            return recorder_finish(session->recorder, error);
        if (!recorder_step(session->recorder, error))
            return false;
    }
}

static void report(const struct session *session)
{
    const struct job *job = session->job;
    if (!job->settings->output.path)
        return;
    struct drain_totals totals = recorder_totals(session->recorder);
    note(&job->progress, "recorded %" PRIu64 " event%s in %s", totals.events,
         totals.events == 1 ? "" : "s",
         units_duration_text(recorder_elapsed(session->recorder)).text);
    if (totals.lost > 0)
        note(&job->notes, "lost %" PRIu64 " more; record less, or give the rings more room with -b",
             totals.lost);
}

/* The capture is whole by now, and live output may be stuck on its reader: let Ctrl-C end that. */
static bool close_output(struct session *session, int *status, struct error *error)
{
    sigset_t signals, before;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    for (struct signalfd_siginfo stale; read(session->signal_fd, &stale, sizeof stale) > 0;)
        continue;
    sigprocmask(SIG_UNBLOCK, &signals, &before);
    bool ok = output_close(session->output, status, error);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return ok;
}

bool job_record(struct job *job, int *status, struct error *error)
{
    struct session session = {.job = job, .signal_fd = -1};
    struct error later;
    *status = CLI_SUCCESS;
    bool ok = start(&session, error) && run(&session, error);
    if (!ok && session.recorder)
        recorder_stop(session.recorder, "it failed");
    ok = close_output(&session, status, ok ? error : &later) && ok;
    if (ok)
        report(&session);
    recorder_close(session.recorder);
    if (session.signal_fd >= 0)
        close(session.signal_fd);
    free(session.waits);
    return ok;
}

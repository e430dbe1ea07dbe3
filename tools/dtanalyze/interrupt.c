#include "tools/dtanalyze/interrupt.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

enum {
    GRACE_SECONDS = 2
};

/* A signal handler has no other way to reach its state. */
static atomic_bool interrupted, is_waiting;
static atomic_int watched_fd;

/* The reader retries a read that a signal breaks, so the descriptor is made to say "the end". */
static void end_pipe(void)
{
    int empty = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (empty >= 0) {
        dup2(empty, watched_fd);
        close(empty);
    }
}

static void on_signal(int number)
{
    int saved = errno;
    if (interrupted && number != SIGALRM) {
        signal(number, SIG_DFL);
        raise(number);
    } else if (watched_fd >= 0 && !atomic_exchange(&is_waiting, true)) {
        alarm(GRACE_SECONDS);
    } else {
        interrupted = true;
        if (watched_fd >= 0)
            end_pipe();
    }
    errno = saved;
}

const atomic_bool *interrupt_flag(void)
{
    return &interrupted;
}

void interrupt_watch(int pipe_fd)
{
    watched_fd = pipe_fd;
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (pipe_fd >= 0)
        sigaction(SIGALRM, &action, NULL);
}

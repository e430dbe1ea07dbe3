/*
 * What dtanalyze uses of POSIX and WASI lacks. The WebAssembly build includes this before every
 * file, so that the same sources compile unchanged.
 *
 * A browser gives the engine one thread, no signals and no other processes. So locks succeed and do
 * nothing, and whatever would start a thread or a process fails, which its callers already handle.
 *
 * Any other function is left undefined, and a run that calls it ends with its name. Add it here if
 * a page's run does, and add the type or the constant at which the build stops.
 */
#ifndef WEB_ENGINE_POSIX_H
#define WEB_ENGINE_POSIX_H

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* These take any arguments, so that the callers' variables count as used. */
static inline int posix_returns(int result, ...)
{
    return result;
}

static inline int posix_fails(int unused, ...)
{
    (void)unused;
    errno = ENOTSUP;
    return -1;
}

#define SUCCEEDS(...) posix_returns(0, __VA_ARGS__)
#define FAILS(...) posix_fails(0, __VA_ARGS__)
#define REFUSES(...) posix_returns(ENOTSUP, __VA_ARGS__)

/* Threads */

#define __NEED_pthread_mutex_t
#define __NEED_pthread_cond_t
#define __NEED_pthread_rwlock_t
#include <sys/types.h>

typedef int cpu_set_t;

#define PTHREAD_MUTEX_INITIALIZER \
    {                             \
        0                         \
    }
#define PTHREAD_COND_INITIALIZER \
    {                            \
        0                        \
    }
#define pthread_create REFUSES
#define pthread_join SUCCEEDS
#define pthread_attr_init SUCCEEDS
#define pthread_attr_destroy SUCCEEDS
#define pthread_attr_setstacksize SUCCEEDS
#define pthread_setaffinity_np SUCCEEDS
#define pthread_mutex_init SUCCEEDS
#define pthread_mutex_destroy SUCCEEDS
#define pthread_mutex_lock SUCCEEDS
#define pthread_mutex_unlock SUCCEEDS
#define pthread_cond_init SUCCEEDS
#define pthread_cond_destroy SUCCEEDS
#define pthread_cond_signal SUCCEEDS
#define pthread_cond_broadcast SUCCEEDS
#define pthread_cond_wait SUCCEEDS
#define pthread_rwlock_init SUCCEEDS
#define pthread_rwlock_destroy SUCCEEDS
#define pthread_rwlock_rdlock SUCCEEDS
#define pthread_rwlock_wrlock SUCCEEDS
#define pthread_rwlock_unlock SUCCEEDS

/* Signals */

struct sigaction {
    void (*sa_handler)(int);
    sigset_t sa_mask;
    int sa_flags;
};

#define SA_RESTART 0
#define SIG_BLOCK 0
#define SIG_UNBLOCK 0
#define SIG_SETMASK 0
#define sigaddset SUCCEEDS
#define sigaction(...) SUCCEEDS(__VA_ARGS__)
#define sigemptyset SUCCEEDS
#define sigfillset SUCCEEDS
#define pthread_sigmask SUCCEEDS
#define alarm(...) SUCCEEDS(__VA_ARGS__)

/* Processes */

typedef int posix_spawn_file_actions_t, posix_spawnattr_t;

#define POSIX_SPAWN_SETSIGMASK 0
#define POSIX_SPAWN_SETSIGDEF 0
#define WIFEXITED SUCCEEDS
#define WIFSIGNALED SUCCEEDS
#define WEXITSTATUS SUCCEEDS
#define WTERMSIG SUCCEEDS
#define posix_spawn REFUSES
#define posix_spawnp REFUSES
#define posix_spawn_file_actions_init SUCCEEDS
#define posix_spawn_file_actions_destroy SUCCEEDS
#define posix_spawn_file_actions_addopen SUCCEEDS
#define posix_spawn_file_actions_adddup2 SUCCEEDS
#define posix_spawn_file_actions_addclose SUCCEEDS
#define posix_spawnattr_init SUCCEEDS
#define posix_spawnattr_destroy SUCCEEDS
#define posix_spawnattr_setflags SUCCEEDS
#define posix_spawnattr_setsigmask SUCCEEDS
#define posix_spawnattr_setsigdefault SUCCEEDS
#define fork() FAILS(0)
#define waitpid FAILS
#define pipe(...) FAILS(__VA_ARGS__)
#define dup2 FAILS

/* The engine is process 1 of user 1. */
#define getpid() 1
#define getppid() 1
#define getpgrp() 1
#define getsid(pid) 1
#define getuid() 1U
#define geteuid() 1U
#define getgid() 1U
#define getegid() 1U
#define tcgetpgrp FAILS

/* Files and limits */

struct rlimit {
    unsigned long long rlim_cur, rlim_max;
};

#define RLIMIT_NOFILE 0
#define F_DUPFD_CLOEXEC (-1)
#define getrlimit FAILS
#define setrlimit FAILS
#define mkostemp FAILS
#define fchown FAILS
#define fchmod FAILS
#define tmpfile() (FAILS(0), (FILE *)NULL)

#endif

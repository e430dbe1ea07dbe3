#include "base/thread.h"

#include <sched.h>
#include <signal.h>

/* Sets a thread's first core to any of `allowed` but the caller's. */
static bool avoid_own_core(pthread_attr_t *attributes, cpu_set_t *allowed)
{
#ifdef __GLIBC__
    int own = sched_getcpu();
    if (own < 0 || sched_getaffinity(0, sizeof *allowed, allowed) != 0 || CPU_COUNT(allowed) < 2)
        return false;
    cpu_set_t others = *allowed;
    CPU_CLR((size_t)own, &others);
    return pthread_attr_setaffinity_np(attributes, sizeof others, &others) == 0;
#else
    (void)attributes, (void)allowed;
    return false;
#endif
}

static bool start(pthread_t *thread, void *(*run)(void *), void *context, bool is_apart,
                  struct error *error)
{
    enum {
        STACK_SIZE = 8 << 20
    }; /* musl's default is too small for walks of deep expressions */
    pthread_attr_t attributes;
    int code = pthread_attr_init(&attributes);
    if (code != 0)
        return error_system(error, code, "cannot start a thread");
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    cpu_set_t allowed;
    bool is_confined = is_apart && avoid_own_core(&attributes, &allowed);

    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    code = pthread_create(thread, &attributes, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (code == 0 && is_confined)
        pthread_setaffinity_np(*thread, sizeof allowed, &allowed);
    pthread_attr_destroy(&attributes);
    return code == 0 || error_system(error, code, "cannot start a thread");
}

bool thread_start(pthread_t *thread, void *(*run)(void *), void *context, struct error *error)
{
    return start(thread, run, context, false, error);
}

bool thread_start_apart(pthread_t *thread, void *(*run)(void *), void *context, struct error *error)
{
    return start(thread, run, context, true, error) || start(thread, run, context, false, error);
}

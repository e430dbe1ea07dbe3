#include "base/thread.h"

#include <signal.h>

bool thread_start(pthread_t *thread, void *(*run)(void *), void *context, struct error *error)
{
    enum {
        STACK_SIZE = 8 << 20
    }; /* musl's default is too small for walks of deep expressions */
    pthread_attr_t attributes;
    int code = pthread_attr_init(&attributes);
    if (code != 0)
        return error_system(error, code, "cannot start a thread");
    pthread_attr_setstacksize(&attributes, STACK_SIZE);

    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    code = pthread_create(thread, &attributes, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return code == 0 || error_system(error, code, "cannot start a thread");
}

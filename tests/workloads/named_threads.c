/* The main thread calls getppid() once, and a thread that is named "worker" calls it twice. */
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static void *work(void *unused)
{
    prctl(PR_SET_NAME, "worker");
    syscall(SYS_getppid);
    syscall(SYS_getppid);
    return unused;
}

int main(void)
{
    pthread_t worker;
    syscall(SYS_getppid);
    return pthread_create(&worker, NULL, work, NULL) || pthread_join(worker, NULL);
}

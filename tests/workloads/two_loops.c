/* Spins in two functions, in a thread and in a child that has a name of its own. */
/* flags: -O0 -fno-omit-frame-pointer */
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile int sink;

static long milliseconds_used(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static void *long_loop(void *unused)
{
    while (milliseconds_used() < 100)
        for (int i = 0; i < 20000; i++)
            sink++;
    return unused;
}

static void short_loop(void)
{
    while (milliseconds_used() < 50)
        for (int i = 0; i < 20000; i++)
            sink++;
}

int main(void)
{
    if (fork() == 0) {
        prctl(PR_SET_NAME, "child");
        short_loop();
        return 0;
    }
    pthread_t thread;
    pthread_create(&thread, NULL, long_loop, NULL);
    pthread_join(thread, NULL);
    wait(NULL);
    return 0;
}

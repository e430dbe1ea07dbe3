/*
 * known_calls PROCESSES THREADS COUNT: in each thread of each process, COUNT calls of getppid
 * and COUNT / 10 failing calls of dup.
 */
/* flags: -pthread */
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_THREADS = 64
};

static void *call(void *argument)
{
    long count = *(const long *)argument;
    for (long i = 1; i <= count; i++) {
        syscall(SYS_getppid);
        if (i % 10 == 0)
            syscall(SYS_dup, -1);
    }
    return NULL;
}

static void run_threads(long thread_count, long count)
{
    pthread_t threads[MOST_THREADS];
    for (long i = 0; i < thread_count; i++)
        if (pthread_create(&threads[i], NULL, call, &count) != 0)
            exit(1);
    for (long i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    long thread_count = strtol(argv[2], NULL, 10);
    if (thread_count > MOST_THREADS)
        return 2;
    /* Each process is the child of the one before, so that the tree is deep. */
    for (long left = strtol(argv[1], NULL, 10); left > 1 && fork() == 0;)
        left--;
    run_threads(thread_count, strtol(argv[3], NULL, 10));
    wait(NULL);
    return 0;
}

/*
 * crowd WAVES THREADS: each wave's threads are all alive at once. In every other wave each calls
 * getpgid; then, in every wave, each calls getsid. Both get the thread's own id.
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MOST_THREADS = 4096,
    STACK_SIZE = 256 * 1024,
    PAUSE_US = 100000, /* for the kernel to free a wave's tasks */
};

struct wave {
    pthread_barrier_t all_here;
    long number;
};

static void *take_part(void *argument)
{
    struct wave *wave = argument;
    long tid = syscall(SYS_gettid);
    if (wave->number % 2 == 0)
        syscall(SYS_getpgid, tid);
    pthread_barrier_wait(&wave->all_here);
    syscall(SYS_getsid, tid);
    return NULL;
}

int main(int count, char **words)
{
    static pthread_t threads[MOST_THREADS];
    long size = count == 3 ? strtol(words[2], NULL, 10) : 0;
    if (size < 1 || size > MOST_THREADS)
        return 2;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, STACK_SIZE);
    for (struct wave wave = {0}; wave.number < strtol(words[1], NULL, 10); wave.number++) {
        pthread_barrier_init(&wave.all_here, NULL, (unsigned)size);
        for (long i = 0; i < size; i++)
            if (pthread_create(&threads[i], &small, take_part, &wave) != 0)
                return 1;
        for (long i = 0; i < size; i++)
            pthread_join(threads[i], NULL);
        pthread_barrier_destroy(&wave.all_here);
        usleep(PAUSE_US);
    }
    return 0;
}

/*
 * Threads that fight over two kernel locks: the mutex that guards a shared file's position, and the
 * semaphore that guards the address space. Each holds its lock long enough to be preempted.
 */
/* flags: -pthread */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    THREAD_COUNT = 4,
    TURNS = 40,
    SIZE = 4 << 20
};

static void *fight(void *file)
{
    int fd = *(const int *)file;
    for (int turn = 0; turn < TURNS; turn++) {
        void *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
        if (memory == MAP_FAILED || lseek(fd, 0, SEEK_SET) != 0 || read(fd, memory, SIZE) < 0)
            _exit(1);
        munmap(memory, SIZE);
    }
    return NULL;
}

int main(void)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", memfd_create("contended", 0));
    int fd = open(path, O_RDWR);
    if (fd < 0 || ftruncate(fd, SIZE) != 0)
        return 1;
    pthread_t threads[THREAD_COUNT];
    for (int i = 0; i < THREAD_COUNT; i++)
        pthread_create(&threads[i], NULL, fight, &fd);
    for (int i = 0; i < THREAD_COUNT; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

/*
 * Hangs in known places, in the current directory: the first thread in flock() on "lock", and one
 * named "opener" in open() of the FIFO "fifo". It prints "hung" first. With an argument, that many
 * more threads wait in pause().
 */
/* flags: -pthread */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

static __attribute__((noinline)) void *await_writer(void *unused)
{
    prctl(PR_SET_NAME, "opener");
    close(open("fifo", O_RDONLY));
    return unused;
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

static __attribute__((noinline)) int lock_again(void)
{
    int second = open("lock", O_RDONLY);
    puts("hung");
    fflush(stdout);
    return flock(second, LOCK_EX) != 0;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    mkfifo("fifo", 0600);
    for (int i = 0; i < 100; i++)
        open("/dev/null", O_RDONLY);
    flock(open("lock", O_CREAT | O_RDONLY, 0600), LOCK_EX);
    for (int i = 0; argc > 1 && i < atoi(argv[1]); i++)
        pthread_create(&thread, NULL, idle, NULL);
    pthread_create(&thread, NULL, await_writer, NULL);
    return lock_again() + 1;
}

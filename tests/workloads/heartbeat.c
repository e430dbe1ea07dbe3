/* Prints "beating", its pid and the monotonic time, then calls getppid every 10 ms for a minute. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

int main(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    dprintf(STDOUT_FILENO, "beating %d %lld\n", getpid(), now.tv_sec * 1000000000LL + now.tv_nsec);
    for (int beat = 0; beat < 6000 && getppid() > 0; beat++)
        usleep(10000);
    return 0;
}

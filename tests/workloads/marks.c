/*
 * Takes orders from stdin until it ends. "mark N" calls getpgid(N), "burst N" calls getpgid(0) N
 * times, "count N" calls getpgid(1) to getpgid(N) a millisecond or more apart, and "sleep N" waits
 * N milliseconds.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    char order[16], digits[16];
    while (scanf("%15s %15s", order, digits) == 2) {
        long number = strtol(digits, NULL, 10);
        if (strcmp(order, "mark") == 0)
            syscall(SYS_getpgid, number);
        if (strcmp(order, "sleep") == 0)
            usleep((useconds_t)number * 1000);
        for (long i = 0; i < number && strcmp(order, "burst") == 0; i++)
            syscall(SYS_getpgid, 0L);
        for (long i = 1; i <= number && strcmp(order, "count") == 0; i++) {
            syscall(SYS_getpgid, i);
            usleep(1000);
        }
    }
    return 0;
}

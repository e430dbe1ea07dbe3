/*
 * Makes the same system calls, with the same arguments, in the same order on every run: threads and
 * a child take turns, and texts lie at a fixed address. Every call fails harmlessly or does
 * nothing.
 */
/* flags: -static -pthread */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define TEXTS ((char *)0x10000000)
#define PICK(array) (array)[next() % (sizeof(array) / sizeof((array)[0]))]

static const int64_t numbers[] = {
    0,   1,     2,    3,   7,     -1,        -2,        -7,         127,       128,      255,
    256, 65535, -129, 100, -1000, INT32_MAX, INT32_MIN, UINT32_MAX, INT64_MAX, INT64_MIN};
static const char *const names[] = {"a", "ab", "seven77", "eight888", "fifteen-letters"};

static uint64_t next(void)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return state >> 33;
}

static void one_call(void)
{
    static const long calls[] = {SYS_pread64, SYS_pwrite64, SYS_fallocate, SYS_faccessat};
    long call = PICK(calls);
    long descriptor = -2 - (long)(next() % 3);
    long text = next() % 4 == 0 ? 8 : (long)(TEXTS + 2 * (next() % 3));
    long first = PICK(numbers), second = PICK(numbers), third = PICK(numbers);
    syscall(call, descriptor, call == SYS_fallocate ? third : text, first, second, 0L, 0L);
}

static void *some_calls(void *unused)
{
    for (int i = 0; i < 120; i++) {
        if (i % 15 == 0)
            prctl(PR_SET_NAME, PICK(names));
        one_call();
    }
    return unused;
}

int main(void)
{
    if (mmap(TEXTS, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE,
             -1, 0) != TEXTS)
        return 1;
    memcpy(TEXTS, "x\0y\0z", 6);
    some_calls(NULL);
    for (int i = 0; i < 2; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, some_calls, NULL) != 0)
            return 1;
        pthread_join(thread, NULL);
    }
    if (fork() == 0) {
        some_calls(NULL);
        _exit(0);
    }
    wait(NULL);
    some_calls(NULL);
    return 0;
}

/*
 * Functions that leave in every way that a compiler knows. Each is called 100 times.
 *
 *     ways_out             all of them, and prints their sum
 *     ways_out LIBRARY     loads it, and then calls its cos() for each line of input
 */
/* flags: -rdynamic -fno-builtin */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#if defined(__clang__)
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif

enum {
    CALLS = 100
};

static volatile long sink;
static ucontext_t outside, inside;

KEPT long leaf(long n)
{
    return n * 2;
}

/* NOLINTNEXTLINE(readability-function-size): the last four arguments must go on the stack. */
KEPT long ten(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j)
{
    return a + b + c + d + e + f + g + h + i + j;
}

KEPT long tail_call(long n)
{
    return leaf(n + 1);
}

KEPT long pointer_call(long (*function)(long), long n)
{
    return function(n);
}

KEPT long jump_table(long n)
{
    switch (n % 6) {
    case 0:
        return sink + 3;
    case 1:
        return sink * 5;
    case 2:
        return sink ^ 9;
    case 3:
        return sink - n;
    case 4:
        return sink << 2;
    default:
        return n;
    }
}

__attribute__((cold)) KEPT void rarely(void)
{
    sink++;
}

KEPT long split(long n)
{
    if (n % 10 == 0) {
        rarely();
        rarely();
        return leaf(n) - sink;
    }
    return leaf(n) + 1;
}

long if_less(long n), undecodable(long n);
__asm__(".text\n.globl if_less, undecodable\n.type if_less, @function\n"
        "if_less: cmp $30, %rdi; jl leaf; mov $7, %eax; ret\n.size if_less, . - if_less\n"
        ".type undecodable, @function\n"
        "undecodable: mov %rdi, %rax; ret; .byte 0x06, 0xc3\n.size undecodable, . - undecodable");

KEPT long yields(long n)
{
    swapcontext(&inside, &outside);
    return n;
}

static void coroutine(void)
{
    for (long n = 0; n < CALLS; n++)
        sink += yields(n);
}

KEPT long resumes(long n)
{
    swapcontext(&outside, &inside);
    return n;
}

static void *call_all(void *sum)
{
    static char stack[1 << 16];
    getcontext(&inside);
    inside.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    inside.uc_link = &outside;
    makecontext(&inside, coroutine, 0);
    swapcontext(&outside, &inside);
    for (long n = 0; n < CALLS; n++) {
        char text[8];
        memset(text, 'x', 7);
        text[7] = '\0';
        *(long *)sum += ten(n, 1, 2, 3, 4, 5, 6, 7, 8, -9) + tail_call(n) + pointer_call(leaf, n);
        *(long *)sum += jump_table(n) + if_less(n) + undecodable(n) + (long)strlen(text);
        *(long *)sum += split(n);
        *(long *)sum += resumes(n);
    }
    return NULL;
}

static int serve(const char *library)
{
    char line[64];
    double (*function)(double) = (double (*)(double))dlsym(dlopen(library, RTLD_NOW), "cos");
    for (int number = 1; function && fgets(line, sizeof line, stdin); number++) {
        printf("%d:%.0f\n", number, function(0));
        fflush(stdout);
    }
    return function == NULL;
}

int main(int argc, char **argv)
{
    long sum = 0;
    pthread_t thread;
    if (argc > 1)
        return serve(argv[1]);
    pthread_create(&thread, NULL, call_all, &sum);
    pthread_join(thread, NULL);
    printf("%ld\n", sum);
    return 0;
}

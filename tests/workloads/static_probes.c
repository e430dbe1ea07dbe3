/*
 * Fires USDT probes with every kind of operand.
 *
 *     static_probes operands    each of them, once
 *     static_probes serve       for each line of input: fires `tick` and prints its semaphore
 *     static_probes fork N M    N children in turn, each of which fires `tick` M times at once
 *     static_probes texts N     N children in turn, each of which fires as for `operands`
 */
#define _SDT_HAS_SEMAPHORES 1 /* NOLINT: the name is that of <sys/sdt.h> */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

#define SEMAPHORE(name) \
    __attribute__((section(".probes"))) volatile unsigned short demo_##name##_semaphore

SEMAPHORE(tick);
SEMAPHORE(many__sites);
SEMAPHORE(twelve);
SEMAPHORE(places);
SEMAPHORE(text);

/* On pages of their own, which nothing has touched when the probes fire. */
struct {
    char before[1 << 17];
    int first, second;
    char text[1 << 17];
} far_away = {.first = -70000, .second = 5};
static const struct {
    char before[1 << 17], text[1 << 17];
} untouched = {.text = "never read by the program"};

static void fire_by_hand(void)
{
#if defined(__x86_64__)
    static const int table[] = {10, 20, 30, -40, 50};
    /* clang-format off */
    __asm__ volatile(STAP_PROBE_ASM(demo, places,
                                    -4@131072+far_away(%%rip) 4@far_away+131076(%%rip)
                                    -4@4(%%rsi,%%rdi,4) 1@%%ah -1@%%al -8@$-9 2@$0x10 -4@(%%rsi))
                     :
                     : "S"(table), "D"(2L), "a"(0x12f0));
    /* clang-format on */
#endif
}

static void fire_operands(int one)
{
    DTRACE_PROBE1(demo, many__sites, one);
    DTRACE_PROBE1(demo, many__sites, 20);
    DTRACE_PROBE1(demo, many__sites, (short)(-300 * one));
    DTRACE_PROBE12(demo, twelve, one, one + 1, 3, 4, 5, 6, 7, 8, 9, 10, -11 * one, 12);
    DTRACE_PROBE1(demo, text, untouched.text);
    fire_by_hand();
}

__attribute__((noinline)) static void tick(int number)
{
    if (demo_tick_semaphore)
        DTRACE_PROBE1(demo, tick, number);
}

static void serve(void)
{
    char line[64];
    puts("ready");
    for (int number = 1; fflush(stdout) == 0 && fgets(line, sizeof line, stdin); number++) {
        tick(number);
        printf("%d:%d\n", number, demo_tick_semaphore);
    }
}

static void fork_children(long children, long ticks)
{
    for (long i = 0; i < children; i++) {
        if (fork() == 0) {
            for (int number = 0; number < ticks; number++)
                tick(number);
            _exit(0);
        }
        wait(NULL);
    }
}

static void fork_for_operands(long children)
{
    for (long i = 0; i < children; i++) {
        if (fork() == 0) {
            fire_operands(1);
            _exit(0);
        }
        wait(NULL);
    }
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "operands") == 0)
        fire_operands(argc - 1);
    else if (argc == 2 && strcmp(argv[1], "serve") == 0)
        serve();
    else if (argc == 3 && strcmp(argv[1], "texts") == 0)
        fork_for_operands(strtol(argv[2], NULL, 10));
    else if (argc == 4)
        fork_children(strtol(argv[2], NULL, 10), strtol(argv[3], NULL, 10));
    else
        return 2;
    return 0;
}

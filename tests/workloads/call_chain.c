/*
 * Stacks that are known by construction. Most modes end in outer(), middle() and inner(), which
 * calls getppid(): that is where a test takes the stack.
 */
/* flags: -fomit-frame-pointer -fno-optimize-sibling-calls -ldl */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

#ifdef __aarch64__
#define ILLEGAL_INSTRUCTION "udf 0"
#else
#define ILLEGAL_INSTRUCTION "ud2"
#endif

static volatile int sink;

FRAME static void inner(void)
{
    sink = getppid(); /* line of inner */
}

__attribute__((always_inline)) static inline void folded(void)
{
    inner(); /* line of folded */
    sink++;
}

FRAME static void middle(void)
{
    folded(); /* line of middle */
}

FRAME static void outer(void)
{
    middle();
}

FRAME static void plain(char **words)
{
    (void)words;
    outer();
}

FRAME static void *thread_start(void *unused)
{
    outer();
    return unused;
}

FRAME static void in_thread(char **words)
{
    pthread_t thread;
    pthread_create(&thread, NULL, thread_start, words);
    pthread_join(thread, NULL);
}

FRAME static void handler(int number)
{
    (void)number;
    outer();
    _exit(0);
}

/* The signal arrives at the function's very first byte. */
__attribute__((naked)) FRAME static void trap_at_once(void)
{
    __asm__(ILLEGAL_INSTRUCTION);
}

FRAME static void in_handler(char **words)
{
    (void)words;
    signal(SIGILL, handler);
    trap_at_once();
}

FRAME static void descend(int levels)
{
    if (levels > 0)
        descend(levels - 1);
    else
        outer();
    sink++;
}

FRAME static void deep(char **words)
{
    descend(atoi(words[0]));
}

/* A new thread's stack is untouched, so the buffer's pages are not resident. */
FRAME static void *leave_hole(void *size)
{
    char *buffer = __builtin_alloca((size_t)atoi(size));
    __asm__ volatile("" : : "r"(buffer));
    outer();
    return NULL;
}

FRAME static void hole(char **words)
{
    pthread_t thread;
    pthread_create(&thread, NULL, leave_hole, words[0]);
    pthread_join(thread, NULL);
}

FRAME static void in_child(char **words)
{
    (void)words;
    if (fork() == 0)
        outer();
    wait(NULL);
}

FRAME static void when_told(char **words)
{
    puts("ready");
    fflush(stdout);
    for (volatile int left = words[0] ? atoi(words[0]) : 1; left > 0; left--) {
        getchar();
        outer();
    }
}

/* Loads each library in turn, which puts them at one address. */
FRAME static void plugins(char **words)
{
    for (; *words; words++) {
        void *library = dlopen(*words, RTLD_NOW);
        void (*run)(void (*)(void)) = library ? dlsym(library, "plugin_run") : NULL;
        if (!run)
            exit(1);
        printf("%p\n", (void *)run);
        run(outer);
        dlclose(library);
    }
}

static int has_used(int milliseconds)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000 + used.tv_nsec / 1000000 >= milliseconds;
}

FRAME static void hot(void)
{
    for (int i = 0; i < 1000000; i++)
        sink++;
}

FRAME static void spin(char **words)
{
    while (!has_used(atoi(words[0])))
        hot();
}

/* A stub is one jump, which takes no time unless it must be fetched from memory. */
#ifdef __x86_64__
#define EVICT_STUB(name) __asm__ volatile("clflush " #name "@PLT(%rip); mfence; lfence")
#else
#define EVICT_STUB(name) (void)0
#endif

/* Spends its time in a stub, in libc and in the vDSO. */
FRAME static void read_clock(char **words)
{
    struct timespec now;
    while (!has_used(atoi(words[0])))
        for (int i = 0; i < 10000; i++) {
            EVICT_STUB(clock_gettime);
            clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
            EVICT_STUB(time);
            sink += (int)time(NULL);
        }
}

static const struct {
    const char *name;
    void (*run)(char **words);
} modes[] = {
    {"plain", plain},     {"thread", in_thread}, {"signal", in_handler}, {"deep", deep},
    {"hole", hole},       {"child", in_child},   {"wait", when_told},    {"spin", spin},
    {"plugins", plugins}, {"clock", read_clock},
};

int main(int argc, char **argv)
{
    /* The 32-bit vDSO can be read only from a living process. */
    if (sizeof(void *) == 4)
        usleep(200000);
    for (size_t i = 0; argc > 1 && i < sizeof modes / sizeof *modes; i++)
        if (strcmp(argv[1], modes[i].name) == 0) {
            modes[i].run(argv + 2);
            return 0;
        }
    return 2;
}

#ifdef DISCARDED
/* The linker drops this, but leaves its rules at address 0, from where they cover all the code. */
__attribute__((used)) static void discarded(void)
{
    __asm__(".fill 20000, 4, 0");
}
#endif

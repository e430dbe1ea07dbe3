/*
 * Gives the sched, proc and vminfo providers something known to see. In order: a sleep of 100 ms,
 * 500 first touches of a page, three signals, a child that exits with 7 from one of nine threads,
 * a child that fails to exec and is killed, and a child that runs /bin/true.
 */
/* flags: -pthread */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGES_AT ((char *)0x700000000)

enum {
    PAGE_COUNT = 500,
    THREAD_COUNT = 8
};

__attribute__((noinline)) static void take_a_nap(void)
{
    if (nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL) != 0)
        exit(1);
}

static void touch_pages(void)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(PAGES_AT, PAGE_COUNT * page, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (pages == MAP_FAILED)
        exit(1);
    madvise(pages, PAGE_COUNT * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < PAGE_COUNT; i++)
        ((volatile char *)pages)[i * page] = 1;
}

static void on_signal(int number)
{
    (void)number;
}

static void raise_signals(void)
{
    signal(SIGUSR1, on_signal);
    kill(getpid(), SIGUSR1);
    signal(SIGUSR2, SIG_IGN);
    kill(getpid(), SIGUSR2);
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGHUP);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    kill(getpid(), SIGHUP);
    sigwaitinfo(&awaited, NULL);
}

static void *wait_for_ever(void *nothing)
{
    pause();
    return nothing;
}

static void exit_among_threads(void)
{
    pthread_t thread;
    for (int i = 0; i < THREAD_COUNT; i++)
        pthread_create(&thread, NULL, wait_for_ever, NULL);
    _exit(7);
}

static void fail_and_die(void)
{
    execl("/no/such/program", "program", NULL);
    kill(getpid(), SIGTERM);
}

static void run_true(void)
{
    execl("/bin/true", "true", "two words", NULL);
}

static void in_child(void (*act)(void))
{
    if (fork() == 0) {
        act();
        _exit(1);
    }
    wait(NULL);
}

int main(void)
{
    take_a_nap();
    touch_pages();
    raise_signals();
    in_child(exit_among_threads);
    in_child(fail_and_die);
    in_child(run_true);
    return 0;
}

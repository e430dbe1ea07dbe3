/* Things that Linux does differently from what its tracepoints suggest, chosen by the argument. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static void need(int holds)
{
    if (!holds)
        abort();
}

static void deny(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mkdirat, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EROFS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    need(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code}) == 0);
    for (char path[] = "denied1"; path[6] <= '2'; path[6]++)
        need(mkdirat(AT_FDCWD, path, 0700) == -1);
    if (fork() == 0)
        _exit(0);
    wait(NULL);
}

static int pipe_ends[2];

static void ignore(int number)
{
    (void)number;
}

static void fill_pipe(int number)
{
    (void)number;
    need(write(pipe_ends[1], "", 1) == 1);
}

/* The alarm repeats, so that a call which begins late is still interrupted. */
static void set_alarm(void (*handler)(int), int flags)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL);
}

static void interrupt(void)
{
    char byte;
    need(pipe(pipe_ends) == 0);
    set_alarm(ignore, 0);
    need(read(pipe_ends[0], &byte, 1) == -1);
    set_alarm(ignore, SA_RESTART);
    need(clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){.tv_sec = 99}, NULL) == EINTR);
    need(ppoll(NULL, 0, NULL, NULL) == -1);
    set_alarm(fill_pipe, SA_RESTART);
    need(readv(pipe_ends[0], &(struct iovec){&byte, 1}, 1) == 1);
}

static void *idle(void *unused)
{
    for (;;)
        pause();
    return unused;
}

/* A child with three threads ends by the signal, or exits if it is 0. */
static void end_child(int number)
{
    char byte;
    need(pipe(pipe_ends) == 0);
    pid_t child = fork();
    if (child == 0) {
        pthread_t thread;
        prctl(PR_SET_DUMPABLE, 0);
        for (int i = 0; i < 2; i++)
            pthread_create(&thread, NULL, idle, NULL);
        fill_pipe(0);
        if (number == 0)
            _exit(0);
        idle(NULL);
    }
    need(read(pipe_ends[0], &byte, 1) == 1 && kill(child, number) == 0 && wait(NULL) == child);
}

static void die(void)
{
    static const int numbers[] = {SIGTERM, 0, SIGKILL, SIGABRT, SIGUSR1};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        end_child(numbers[i]);
}

static char bytes[300];

static void append(void)
{
    int plain = open("data", O_RDWR | O_CREAT | O_TRUNC, 0600);
    int appending = open("data", O_WRONLY | O_APPEND);
    struct iovec ten = {bytes, 10};
    need(write(plain, bytes, 50) == 50 && write(appending, bytes, 10) == 10 &&
         pwritev(appending, &ten, 1, 3) == 10 && pwritev2(plain, &ten, 1, 3, RWF_APPEND) == 10 &&
         pwritev2(plain, &ten, 1, -1, RWF_APPEND) == 10 && pwritev2(plain, &ten, 1, 3, 0) == 10);
}

static void ring(void)
{
    struct io_uring_params setup = {0};
    int fd = (int)syscall(SYS_io_uring_setup, 8, &setup);
    need(fd >= 0);
    char *queue = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQ_RING);
    struct io_uring_sqe *entries =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQES);
    int file = open("data", O_RDWR | O_CREAT | O_TRUNC, 0600);
    struct iovec whole = {bytes, sizeof bytes};
    const struct io_uring_sqe requests[] = {
        {IORING_OP_WRITE, .fd = file, .off = 1000, .addr = (size_t)bytes, .len = 200},
        {IORING_OP_WRITEV, IOSQE_ASYNC, .fd = file, .off = -1ULL, .addr = (size_t)&whole, .len = 1},
        {IORING_OP_FSYNC, .fd = file},
        {IORING_OP_READV, .fd = file, .off = 1100, .addr = (size_t)&whole, .len = 1},
        {IORING_OP_WRITE, .fd = file, .addr = 1, .len = 200},
    };
    for (unsigned i = 0; i < sizeof requests / sizeof *requests; i++) {
        entries[i] = requests[i];
        ((unsigned *)(queue + setup.sq_off.array))[i] = i;
        *(unsigned *)(queue + setup.sq_off.tail) = i + 1;
        need(syscall(SYS_io_uring_enter, fd, 1, i + 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {
        {"deny", deny}, {"interrupt", interrupt}, {"die", die}, {"append", append}, {"ring", ring}};
    prctl(PR_SET_NAME, argv[argc - 1]);
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        if (strcmp(ways[i].name, argv[argc - 1]) == 0)
            ways[i].run();
}

/*
 * Threads that are woken by known causes, and named after them. All share one CPU with a thread
 * that spins, which is therefore what interrupts find running. The argument is a file on a disk.
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    TURNS = 20,
    BLOCK = 4096
};

static void need(int holds)
{
    if (!holds)
        abort();
}

static void *spin(void *unused)
{
    prctl(PR_SET_NAME, "spinner");
    for (;;)
        __asm__ volatile("");
    return unused;
}

struct reader {
    const char *name;
    int fd;
};

static void *take(void *argument)
{
    const struct reader *reader = argument;
    prctl(PR_SET_NAME, reader->name);
    char byte;
    for (int i = 0; i < TURNS; i++)
        need(read(reader->fd, &byte, 1) == 1);
    prctl(PR_SET_NAME, "done");
    return NULL;
}

static void feed(const char *name, int from, int to)
{
    pthread_t thread;
    need(pthread_create(&thread, NULL, take, &(struct reader){name, from}) == 0);
    for (int i = 0; i < TURNS; i++) {
        prctl(PR_SET_NAME, "by-timer");
        usleep(5000);
        prctl(PR_SET_NAME, "feeder");
        need(write(to, "", 1) == 1);
    }
    pthread_join(thread, NULL);
}

static void feed_over_loopback(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    int client = socket(AF_INET, SOCK_STREAM, 0);
    need(bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, 1) == 0 &&
         getsockname(listener, (struct sockaddr *)&address, &size) == 0 &&
         connect(client, (struct sockaddr *)&address, size) == 0);
    feed("by-loopback", accept(listener, NULL, NULL), client);
}

/* A small request may be done before the thread sleeps. A guest's disk is slow to write. */
static void write_disk(const char *path)
{
    static _Alignas(BLOCK) char data[256 * BLOCK];
    int fd = open(path, O_RDWR | O_CREAT | O_DIRECT, 0600);
    need(write(fd, data, sizeof data) == sizeof data && fsync(fd) == 0);
    prctl(PR_SET_NAME, "by-disk");
    for (int i = 0; i < TURNS / 2; i++)
        need(pwrite(fd, data, sizeof data, 0) == sizeof data);
    prctl(PR_SET_NAME, "done");
}

static void await_alarm(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGALRM);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 5000}, NULL);
    need(sigwaitinfo(&set, NULL) == SIGALRM);
}

int main(int argc, char **argv)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    pthread_t spinner;
    int ends[2];
    need(pthread_create(&spinner, NULL, spin, NULL) == 0 && pipe(ends) == 0);
    feed("by-pipe", ends[0], ends[1]);
    feed_over_loopback();
    await_alarm();
    if (argc > 1)
        write_disk(argv[1]);
}

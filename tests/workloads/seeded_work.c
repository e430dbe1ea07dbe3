/*
 * seeded_work SEED PAUSE_MS: works on files in its directory, in steps that the seed decides.
 * Threads and children take turns, so every run with one seed makes the same calls in the same
 * order. Each step starts with getpgid(-N), where N counts the steps, and every tenth with a pause.
 */
/* flags: -static -pthread */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PICK(array) (array)[next() % COUNT(array)]

enum {
    STEPS = 80,
    FIRST_FD = 10,
    FD_COUNT = 4,
};

/* Children share it. */
static struct {
    uint64_t random;
    long step;
} * shared;

static char long_path[400], long_text[2000];
static const char *const paths[] = {"a", "b", "no/such", "../work/a", long_path};
static const char *const texts[] = {"x", "hello", "hello, world", long_text};
static const char *const names[] = {"seeded_work", "worker", "other"};
static unsigned pause_ms;

static uint64_t next(void)
{
    shared->random = shared->random * 6364136223846793005U + 1442695040888963407U;
    return shared->random >> 33;
}

static long some_fd(void)
{
    return FIRST_FD + (long)(next() % FD_COUNT);
}

static void open_file(void)
{
    long fd = syscall(SYS_openat, AT_FDCWD, PICK(paths), O_RDWR | O_CREAT, 0600);
    if (fd >= 0) {
        syscall(SYS_dup3, fd, some_fd(), 0);
        syscall(SYS_close, fd);
    }
}

static void write_text(void)
{
    const char *text = PICK(texts);
    syscall(SYS_write, some_fd(), text, strlen(text));
}

static void read_back(void)
{
    char text[64] = "";
    long fd = some_fd();
    syscall(SYS_lseek, fd, next() % 4, SEEK_SET);
    syscall(SYS_read, fd, text, next() % sizeof text);
}

static void close_file(void)
{
    syscall(SYS_close, some_fd());
}

static void look(void)
{
    syscall(SYS_faccessat, AT_FDCWD, PICK(paths), R_OK);
}

static void remove_file(void)
{
    syscall(SYS_unlinkat, AT_FDCWD, PICK(paths), 0);
}

static void rename_thread(void)
{
    prctl(PR_SET_NAME, PICK(names));
}

static void take_signal(void)
{
    raise(SIGUSR2);
}

static void one_step(void)
{
    static void (*const steps[])(void) = {open_file,   open_file,     write_text, write_text,
                                          read_back,   read_back,     close_file, look,
                                          remove_file, rename_thread, take_signal};
    if (++shared->step % 10 == 0)
        usleep(1000 * pause_ms);
    syscall(SYS_getpgid, -shared->step);
    PICK(steps)();
}

static void *some_steps(void *unused)
{
    for (uint64_t left = 2 + next() % 8; left > 0; left--)
        one_step();
    return unused;
}

static void ignore(int number)
{
    (void)number;
}

int main(int argc, char **argv)
{
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (argc < 3 || shared == MAP_FAILED)
        return 1;
    shared->random = strtoull(argv[1], NULL, 10);
    pause_ms = (unsigned)strtoul(argv[2], NULL, 10);
    memset(long_text, 't', sizeof long_text - 1);
    memset(long_path, '/', sizeof long_path - 2);
    long_path[0] = '.';
    long_path[sizeof long_path - 2] = 'b';
    signal(SIGUSR2, ignore);
    while (shared->step < STEPS) {
        pthread_t thread;
        uint64_t who = next() % 4;
        if (who == 0 && fork() == 0) {
            some_steps(NULL);
            _exit((int)(next() % 3));
        } else if (who == 0) {
            wait(NULL);
        } else if (who == 1 && pthread_create(&thread, NULL, some_steps, NULL) == 0) {
            pthread_join(thread, NULL);
        } else {
            some_steps(NULL);
        }
    }
    syscall(SYS_unlinkat, AT_FDCWD, "a", 0);
    syscall(SYS_unlinkat, AT_FDCWD, "b", 0);
    return 0;
}

#include "record/scope/targets.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/words.h"

enum {
    GRACE_MILLISECONDS = 2000,
    STATUS_NOT_RUN = 127
};

static int why_not_runnable(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || access(path, X_OK) != 0)
        return errno;
    return S_ISDIR(status.st_mode) ? EISDIR : 0;
}

/* Searching here, not in the child, keeps failed attempts at exec out of the capture. */
static const char *find_program(struct arena *arena, const char *name, struct error *error)
{
    if (strchr(name, '/')) {
        int code = why_not_runnable(name);
        if (code != 0)
            error_begin(error, code, "cannot run %s", name);
        return code == 0 ? name : NULL;
    }
    const char *search = getenv("PATH");
    for (const char *at = search ? search : "/usr/local/bin:/usr/bin:/bin";; at++) {
        int length = (int)strcspn(at, ":");
        const char *path = arena_printf(arena, "%.*s%s%s", length, at, length ? "/" : "", name);
        if (!path) {
            error_begin_no_memory(error);
            return NULL;
        }
        if (why_not_runnable(path) == 0)
            return path;
        at += length;
        if (*at == '\0')
            break;
    }
    error_begin(error, 0, "cannot run %s: it is not on PATH", name);
    error_add_detail(error, "-c runs no shell; for one, write -c \"sh -c '...'\"");
    return NULL;
}

/*
 * Runs in the child. If exec fails, it reports that through the gate, the socket on which it
 * waited. A successful exec closes the socket.
 */
_Noreturn static void run_when_released(const struct targets *targets, int gate, const char *path,
                                        char **words)
{
    VECTOR_EACH(other, &targets->list)
        if (other->gate >= 0)
            close(other->gate);
    if (targets->keep_off_stdout)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    /* The recorder blocks this one from its first moment, and an exec would keep it blocked. */
    sigset_t held;
    sigemptyset(&held);
    sigaddset(&held, SIGUSR1);
    sigprocmask(SIG_UNBLOCK, &held, NULL);
    char go;
    if (read(gate, &go, 1) == 1) {
        execvp(path, words);
        int code = errno;
        send(gate, &code, sizeof code, MSG_NOSIGNAL);
    }
    _exit(STATUS_NOT_RUN);
}

static int open_pidfd(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

bool targets_add_command(struct targets *targets, const char *text, struct error *error)
{
    struct words words;
    if (!words_split(text, &targets->arena, &words, error))
        return error_wrap(error, "-c");
    if (words.count == 0)
        return error_set(error, "-c needs a command");
    const char *path = find_program(&targets->arena, words.items[0], error);
    if (!path)
        return false;
    if (!VECTOR_RESERVE(&targets->list, targets->list.count + 1))
        return error_no_memory(error);
    int gate[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) != 0)
        return error_system(error, errno, "cannot start %s", path);

    /* If SIGCHLD was inherited as ignored, the command could not be waited for. */
    signal(SIGCHLD, SIG_DFL);
    pid_t pid = fork();
    if (pid == 0) {
        close(gate[0]);
        run_when_released(targets, gate[1], path, words.items);
    }
    int pidfd = pid < 0 ? -1 : open_pidfd(pid);
    int code = errno;
    close(gate[1]);
    if (pidfd < 0) {
        close(gate[0]);
        return error_system(error, code, "cannot start %s", path);
    }
    targets->list.items[targets->list.count++] = (struct target){pid, pidfd, gate[0], path};
    return true;
}

bool targets_add_process(struct targets *targets, const char *pid_text, struct error *error)
{
    char *end;
    long pid = strtol(pid_text, &end, 10);
    if (*end != '\0' || pid <= 0 || pid > INT_MAX)
        return error_set(error, "-p takes a process id, not '%s'", pid_text);
    int pidfd = open_pidfd((pid_t)pid);
    if (pidfd < 0 && (errno == EINVAL || errno == ENOENT)) {
        error_begin(error, 0, "%ld is a thread, not a process", pid);
        return error_hint(error, "give -p the Tgid from /proc/%ld/status", pid);
    }
    if (pidfd < 0)
        return error_system(error, errno, "cannot follow process %ld", pid);
    if (VECTOR_PUSH(&targets->list, (struct target){(pid_t)pid, pidfd, -1, NULL}))
        return true;
    close(pidfd);
    return error_no_memory(error);
}

bool targets_scope(struct targets *targets, bool is_tree, struct scope_options *scope,
                   struct error *error)
{
    size_t count = targets->list.count;
    pid_t *held = arena_array(&targets->arena, count, sizeof *held);
    pid_t *running = arena_array(&targets->arena, count, sizeof *running);
    const char **paths = arena_array(&targets->arena, count, sizeof *paths);
    if (!held || !running || !paths)
        return error_no_memory(error);
    *scope = (struct scope_options){
        .is_tree = is_tree, .held = held, .held_paths = paths, .running = running};
    VECTOR_EACH(target, &targets->list) {
        if (target->path) {
            paths[scope->held_count] = target->path;
            held[scope->held_count++] = target->pid;
        } else {
            running[scope->running_count++] = target->pid;
        }
    }
    return true;
}

bool targets_release(struct targets *targets, struct error *error)
{
    VECTOR_EACH(target, &targets->list) {
        if (target->gate < 0)
            continue;
        int code = 0;
        if (send(target->gate, "", 1, MSG_NOSIGNAL) != 1 ||
            read(target->gate, &code, sizeof code) < 0)
            code = errno;
        close(target->gate);
        target->gate = -1;
        if (code != 0)
            return error_system(error, code, "cannot run %s", target->path);
    }
    return true;
}

static bool has_exited(const struct target *target, int patience)
{
    return poll(&(struct pollfd){.fd = target->pidfd, .events = POLLIN}, 1, patience) == 1;
}

static int reap(struct target *target)
{
    int status = 0;
    if (target->path)
        waitpid(target->pid, &status, 0);
    close(target->pidfd);
    target->pidfd = -1;
    return status;
}

bool targets_have_exited(struct targets *targets, const struct notes *notes)
{
    bool all = targets->list.count > 0;
    VECTOR_EACH(target, &targets->list) {
        if (target->pidfd >= 0 && has_exited(target, 0)) {
            int status = reap(target);
            if (WIFSIGNALED(status))
                note(notes, "pid %d terminated by signal %d (%s)", target->pid, WTERMSIG(status),
                     strsignal(WTERMSIG(status)));
            else if (WEXITSTATUS(status) != 0)
                note(notes, "pid %d exited with status %d", target->pid, WEXITSTATUS(status));
            else
                note(notes, "pid %d has exited", target->pid);
        }
        all &= target->pidfd < 0;
    }
    return all;
}

void targets_close(struct targets *targets)
{
    VECTOR_EACH(target, &targets->list) {
        if (target->gate >= 0)
            close(target->gate);
        if (target->pidfd >= 0 && target->path)
            kill(target->pid, SIGTERM);
    }
    VECTOR_EACH(target, &targets->list) {
        if (target->pidfd < 0)
            continue;
        if (target->path && !has_exited(target, GRACE_MILLISECONDS))
            kill(target->pid, SIGKILL);
        reap(target);
    }
    VECTOR_FREE(&targets->list);
    arena_free(&targets->arena);
}

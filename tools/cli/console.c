#include "tools/cli/console.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/escape.h"

static int open_text(const char *path, struct error *error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666);
    if (fd < 0)
        error_begin(error, errno, "cannot write %s", path);
    return fd;
}

bool cli_console_open(struct cli_console *console, const char *path, struct error *error)
{
    int fd = path && strcmp(path, "-") != 0 ? open_text(path, error) : STDOUT_FILENO;
    console->first = console->current = fd < 0 ? STDOUT_FILENO : fd;
    return fd >= 0;
}

struct print_sink cli_console_sink(struct cli_console *console)
{
    return print_sink_for_fd(&console->current);
}

static bool write_escaped(void *console, const void *bytes, size_t size, struct error *error)
{
    struct print_sink plain = cli_console_sink(console);
    struct buffer text = {0};
    escape_terminal(&text, bytes, size);
    bool ok = text.failed ? error_no_memory(error)
                          : plain.write(plain.context, text.data, text.size, error);
    buffer_free(&text);
    return ok;
}

struct print_sink cli_console_guarded_sink(struct cli_console *console)
{
    struct print_sink sink = cli_console_sink(console);
    return sink.is_terminal ? (struct print_sink){write_escaped, console, true} : sink;
}

static void switch_to(struct cli_console *console, int fd)
{
    if (console->current != console->first)
        close(console->current);
    console->current = fd;
}

void cli_console_close(struct cli_console *console)
{
    switch_to(console, console->first);
    if (console->first > STDERR_FILENO)
        close(console->first);
    console->first = console->current = STDOUT_FILENO;
}

static bool reopen_output(void *context, const char *path, struct print_sink *sink,
                          struct error *error)
{
    struct cli_console *console = context;
    int fd = path[0] == '\0' || strcmp(path, ".") == 0 ? console->first : open_text(path, error);
    if (fd < 0)
        return false;
    switch_to(console, fd);
    *sink = cli_console_sink(console);
    return true;
}

/* A terminal or a pipe has nothing to take back. */
static bool truncate_output(void *context, struct error *error)
{
    const struct cli_console *console = context;
    if (ftruncate(console->current, 0) == 0 && lseek(console->current, 0, SEEK_SET) == 0)
        return true;
    return errno == EINVAL || error_system(error, errno, "cannot truncate the output");
}

/* The command must not read a capture that is arriving on stdin, or inherit our signal handling. */
static int spawn_shell(const char *command, int output, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int code = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (code == 0)
        code = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    const char *const words[] = {"sh", "-c", command, NULL};
    if (code == 0)
        code = posix_spawn(pid, "/bin/sh", &actions, &attributes, (char *const *)words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

static bool run_command(void *context, const char *command, struct error *error)
{
    const struct cli_console *console = context;
    pid_t pid;
    int code = spawn_shell(command, console->current, &pid);
    if (code != 0)
        return error_system(error, code, "system() cannot run /bin/sh");
    while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    return true;
}

bool cli_console_permit(const struct d_program *program, bool is_untrusted,
                        const struct notes *notes, struct analyze_hooks *hooks, struct error *error)
{
    if (!is_untrusted)
        hooks->truncate_output = truncate_output;
    const struct d_node *action = analyze_find_action(program, D_ACTION_SYSTEM);
    if (!action && !(action = analyze_find_action(program, D_ACTION_FREOPEN)))
        return true;
    const char *name = d_node_builtin(action)->name;
    if (is_untrusted) {
        note(notes, "%s() does nothing in a program that comes from a capture", name);
        return true;
    }
    if (!program->options.values[D_OPTION_DESTRUCTIVE]) {
        d_error_begin(error, action->where, NULL, "destructive actions not allowed");
        return error_hint(error, "%s() runs only with -w", name);
    }
    hooks->run_command = run_command;
    hooks->reopen_output = reopen_output;
    return true;
}

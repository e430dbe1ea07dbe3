/*
 * The advice repeats the original command, and adds the question after --also. That keeps the two
 * programs' variables apart, so dtrec accepts them together whatever they are.
 *
 * The original is a capture's text, so every word of it is quoted.
 */
#include "analyze/query/advice.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/glob.h"
#include "base/vector.h"

enum {
    MOST_NAMES_TRIED = 100,
    LONGEST_QUOTED_SCRIPT = 1000,
    LONGEST_PATTERN = 120,
};

struct advice {
    const struct capture_info *info;
    struct buffer *out;
    size_t next_script, next_process; /* in the info's sources and target_commands */
    bool has_program, is_at_question;
};

static bool is_option(const char *item, const char *option)
{
    size_t size = strcspn(item, " ");
    return size == strlen(option) && strncmp(item, option, size) == 0;
}

static bool ends_with(const char *text, const char *at, const char *ending)
{
    size_t size = strlen(ending);
    return (size_t)(at - text) >= size && memcmp(at - size, ending, size) == 0;
}

/* Whether the digits before `end` finish the name of a provider, as in pid123::malloc:entry. */
static bool ends_provider(const char *end)
{
    size_t colons = 0;
    for (const char *at = end; *at && !strchr(" \t\r\n,/{", *at); at++)
        colons += *at == ':';
    return *end == ':' && colons == 3;
}

/* Where the == or != starts, if the digits at `at` are compared with a pid. Otherwise NULL. */
static const char *pid_test_before(const char *text, const char *at)
{
    const char *start = at;
    while (start > text && strchr(" =!", start[-1]))
        start--;
    bool is_test = at - start >= 2 && start[strspn(start, " ") + 1] == '=';
    return is_test && (ends_with(text, start, "pid") || ends_with(text, start, "tid")) ? start
                                                                                       : NULL;
}

/* Whether the digits from `at` to `end` are compared with a pid that comes after them. */
static bool is_pid_test_after(const char *text, const char *at, const char *end)
{
    const char *test = end + strspn(end, " ");
    if ((at > text && !strchr(" \t\n/(&|", at[-1])) || !glob_matches("[=!]=*", test))
        return false;
    const char *name = test + 2 + strspn(test + 2, " ");
    return glob_matches("[pt]id[!a-zA-Z0-9_]*", name) || glob_matches("ppid[!a-zA-Z0-9_]*", name);
}

/*
 * The next recording's target will have another pid. So may any other process, so where a question
 * names one, all of the scope's are recorded. A test that may be negated must not simply hold, so
 * it gets a number that the kernel's filter cannot know.
 */
static void add_number(const struct advice *advice, const char *text, const char *at, size_t size,
                       struct buffer *general)
{
    const struct capture_info *info = advice->info;
    bool is_provider = at > text && isalpha((unsigned char)at[-1]) && ends_provider(at + size);
    const char *test = isalnum((unsigned char)at[size]) ? NULL : pid_test_before(text, at);
    bool is_test = test || is_pid_test_after(text, at, at + size);
    uint64_t pid = is_provider || is_test ? strtoull(at, NULL, 10) : 0;
    bool is_gone = pid > 1 && advice->is_at_question && info->recorder; /* there is a capture */
    bool is_plain = test && test[strspn(test, " ")] == '=' && !strstr(text, "!(") &&
                    !strchr(text, '?') && !strstr(text, "else") && !strstr(text, "^^");
    if (pid != 0 && pid == info->target) {
        buffer_add_string(general, "$target");
    } else if (is_gone && is_provider) {
        buffer_add_string(general, info->scope[0] ? "*" : "PID");
    } else if (is_gone && !is_plain) {
        buffer_add_string(general, "rand()");
    } else if (is_gone && !general->failed) {
        general->size -= (size_t)(at - test);
        buffer_add_string(general, " != 0");
    } else {
        buffer_add(general, at, size);
    }
}

static void add_program_text(const struct advice *advice, char flag, const char *text)
{
    struct buffer general = {0};
    for (const char *at = text; *at;) {
        size_t digits = strspn(at, "0123456789");
        if (digits > 0)
            add_number(advice, text, at, digits, &general);
        else
            buffer_add_char(&general, *at);
        at += digits ? digits : 1;
    }
    buffer_printf(advice->out, " -%c ", flag == 's' ? 'n' : flag);
    escape_shell(advice->out, buffer_text(&general));
    advice->out->failed |= general.failed;
    buffer_free(&general);
}

/* Without a slash, a file that is not there would give way to the sample of the same name. */
static void add_script_path(const struct advice *advice, const char *path, bool is_sample)
{
    buffer_add_string(advice->out, is_sample || strchr(path, '/') ? " -s " : " -s ./");
    escape_shell_line(advice->out, path);
}

static bool came_through_pipe(const char *path)
{
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdin") == 0 ||
           glob_matches("/dev/fd/*", path) || glob_matches("/proc/self/fd/*", path);
}

/* A short script is quoted if its file seems to have changed or gone. */
static void add_original_script(struct advice *advice, const char *path)
{
    const struct capture_info *info = advice->info;
    while (advice->next_script < info->source_count &&
           info->sources[advice->next_script].flag != 's')
        advice->next_script++;
    if (advice->next_script == info->source_count)
        return;
    const char *text = info->sources[advice->next_script++].text;
    struct stat status;
    bool is_sample = !strchr(path, '/') && !glob_matches("*.d", path);
    bool is_in_place = stat(path, &status) == 0 && (size_t)status.st_size == strlen(text);
    if (came_through_pipe(path) ||
        (!is_sample && !is_in_place && strlen(text) <= LONGEST_QUOTED_SCRIPT))
        add_program_text(advice, 'n', text);
    else
        add_script_path(advice, path, is_sample);
}

/* The old pid may be another process's by now, so the shell is to find it by its command line. */
static void add_pid(const struct advice *advice, size_t index)
{
    const struct capture_strings *commands = &advice->info->target_commands;
    if (index >= commands->count || !commands->items[index][0]) {
        buffer_add_string(advice->out, "PID");
        return;
    }
    struct buffer pattern = {0};
    const char *at = commands->items[index];
    for (buffer_add_char(&pattern, '^'); *at && pattern.size < LONGEST_PATTERN; at++)
        buffer_printf(&pattern, strchr("\\.[]{}()*+?^$|", *at) ? "\\%c" : "%c", *at);
    buffer_add_string(&pattern, *at ? "" : " *$");
    buffer_add_string(advice->out, "\"$(pgrep -of ");
    escape_shell_line(advice->out, buffer_text(&pattern));
    buffer_add_string(advice->out, ")\"");
    advice->out->failed |= pattern.failed;
    buffer_free(&pattern);
}

static void add_process(struct advice *advice)
{
    buffer_add_string(advice->out, " -p ");
    add_pid(advice, advice->next_process++);
}

/* One that is the pid of -p must be found anew too. */
static void add_macro_arguments(const struct advice *advice, struct d_strings arguments,
                                const char *prefix)
{
    char target[16];
    snprintf(target, sizeof target, "%" PRIu32, advice->info->target);
    VECTOR_EACH(argument, &arguments) {
        buffer_add_string(advice->out, prefix);
        if (advice->next_process > 0 && !advice->info->command[0] && strcmp(*argument, target) == 0)
            add_pid(advice, 0);
        else
            escape_shell_line(advice->out, *argument);
    }
}

/* `item` is an option, then a space and its value if it has one. An edit may have removed that. */
static void add_original_option(struct advice *advice, const char *item)
{
    size_t size = strcspn(item, " ");
    const char *value = item[size] ? item + size + 1 : NULL;
    bool is_source = size == 2 && strchr("nsPmfi", item[1]) && value;
    if (item[0] != '-' || strspn(item, "-abcdefghijklmnopqrstuvwxyzCDFILPUZ") != size ||
        is_option(item, "--") || is_option(item, "-o") || is_option(item, "--force"))
        return;
    advice->has_program |= is_source;
    if (is_source && item[1] != 's') {
        add_program_text(advice, item[1], value);
    } else if (is_source && advice->next_script != SIZE_MAX) {
        add_original_script(advice, value);
    } else if (is_option(item, "-p")) {
        add_process(advice);
    } else {
        buffer_printf(advice->out, " %.*s%s", (int)size, item, value ? " " : "");
        if (value)
            escape_shell_line(advice->out, value);
        else if (is_option(item, "-c") || is_option(item, "--cgroup"))
            buffer_add_string(advice->out, item[1] == 'c' ? " COMMAND" : " PATH");
    }
    /* The capture has no copy of the scripts that follow. */
    if (is_option(item, "--also"))
        advice->next_script = SIZE_MAX;
}

static void add_each(const char *const *values, size_t count, const char *prefix,
                     struct buffer *out)
{
    for (size_t i = 0; i < count; i++) {
        buffer_add_string(out, prefix);
        escape_shell_line(out, values[i]);
    }
}

static void add_stored_program(struct advice *advice)
{
    const struct capture_info *info = advice->info;
    add_each(info->options.items, info->options.count, " -x ", advice->out);
    for (size_t i = 0; i < info->source_count; i++) {
        const struct capture_source *source = &info->sources[i];
        if (source->flag == 's')
            add_original_script(advice, source->name);
        else if (source->flag && strchr("nPmfi", source->flag))
            add_program_text(advice, source->flag, source->text);
        advice->has_program |= source->flag != 'L';
    }
}

/* As much of the command as can be told from a capture that does not hold it. */
static void add_reconstruction(struct advice *advice)
{
    const struct capture_info *info = advice->info;
    if (is_option(info->scope, "--tree") || is_option(info->scope, "--cgroup"))
        add_original_option(advice, info->edits.redacted && info->scope[2] == 'c' ? "--cgroup"
                                                                                  : info->scope);
    if (!info->edits.redacted && info->edits.merged.count <= 1)
        add_stored_program(advice);
    add_each(info->with.items, info->with.count, " --with ", advice->out);
    if (info->command[0] && !info->edits.redacted)
        add_each(&info->command, 1, " -c ", advice->out);
    else if (info->command[0] || (info->target == 0 && is_option(info->scope, "--tree")))
        add_original_option(advice, "-c");
    else if (info->target != 0)
        add_process(advice);
}

/* How a question prints is no concern of the recording. */
static bool is_for_printing(const char *option)
{
    return strcmp(option, "quiet") == 0 || strcmp(option, "flowindent") == 0 ||
           strcmp(option, "argref") == 0;
}

static void add_question(const struct advice *advice, const struct d_request *request)
{
    struct buffer *out = advice->out;
    const struct d_strings *arguments = &request->macro_arguments;
    if (advice->has_program && request->source_count > 0)
        buffer_add_string(out, " --also");
    VECTOR_EACH(option, &request->options)
        if (!advice->has_program || !is_for_printing(*option))
            add_each(option, 1, " -x ", out);
    add_each(request->preprocessor_arguments.items, request->preprocessor_arguments.count, " ",
             out);
    add_each(request->library_directories.items, request->library_directories.count, " -L ", out);
    for (size_t i = 0; i < request->source_count; i++) {
        const struct d_source *source = &request->sources[i];
        if (source->flag == 's' && !request->is_untrusted && !came_through_pipe(source->name))
            add_script_path(advice, source->name, access(source->name, F_OK) != 0);
        else if (source->flag != 'L')
            add_program_text(advice, source->flag, source->text);
    }
    if (advice->has_program && request->source_count > 0 &&
        arguments->items != advice->info->macro_arguments.items)
        add_macro_arguments(advice, *arguments, " --also-arg ");
}

static void add_unused_name(struct buffer *out)
{
    char name[32] = "new.dtr";
    for (int i = 2; i < MOST_NAMES_TRIED && access(name, F_OK) == 0; i++)
        snprintf(name, sizeof name, "new%d.dtr", i);
    buffer_printf(out, " -o %s", name);
}

void advice_record_command(const struct d_request *request, const struct capture_info *info,
                           struct buffer *out)
{
    static const struct capture_info no_capture = {.command = "", .scope = ""};
    struct advice advice = {.info = info ? info : &no_capture, .out = out};
    buffer_add_string(out, "dtrec");
    VECTOR_EACH(item, &advice.info->command_line)
        add_original_option(&advice, *item);
    if (advice.info->command_line.count == 0)
        add_reconstruction(&advice);
    advice.is_at_question = true;
    add_question(&advice, request);
    add_unused_name(out);
    struct d_strings arguments = request->macro_arguments;
    if (advice.has_program)
        arguments = (struct d_strings){advice.info->macro_arguments.items,
                                       advice.info->macro_arguments.count};
    buffer_add_string(out, arguments.count > 0 ? " --" : "");
    add_macro_arguments(&advice, arguments, " ");
}

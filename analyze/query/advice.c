#include "analyze/query/advice.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/glob.h"

enum {
    MOST_NAMES_TRIED = 100
};

/* The scope is a capture's text, so only the forms that dtrec writes go into a command. */
static void add_scope(const char *scope, struct buffer *out)
{
    static const char cgroup[] = "--cgroup ";
    if (strcmp(scope, "--tree") == 0) {
        buffer_add_string(out, " --tree");
    } else if (strncmp(scope, cgroup, sizeof cgroup - 1) == 0) {
        buffer_printf(out, " %s", cgroup);
        escape_shell_line(out, scope + sizeof cgroup - 1);
    }
}

static void quote_each(struct d_strings values, const char *prefix, struct buffer *out)
{
    for (size_t i = 0; i < values.count; i++) {
        buffer_add_string(out, prefix);
        escape_shell(out, values.items[i]);
    }
}

/* A script that came through a pipe cannot be read again, so its text stands in for its name. */
static bool is_lasting_file(const struct d_source *source)
{
    return source->flag == 's' && strcmp(source->name, "-") != 0 &&
           strcmp(source->name, "/dev/stdin") != 0 && !glob_matches("/dev/fd/*", source->name) &&
           !glob_matches("/proc/self/fd/*", source->name);
}

static void add_program(const struct d_request *request, struct buffer *out)
{
    quote_each(request->options, " -x ", out);
    quote_each(request->preprocessor_arguments, " ", out);
    quote_each(request->library_directories, " -L ", out);
    for (size_t i = 0; i < request->source_count; i++) {
        const struct d_source *source = &request->sources[i];
        bool is_file = is_lasting_file(source);
        buffer_printf(out, " -%c ", source->flag == 's' && !is_file ? 'n' : source->flag);
        escape_shell(out, is_file ? source->name : source->text);
    }
}

static void add_target(const struct capture_info *info, struct buffer *out)
{
    if (info->command[0]) {
        buffer_add_string(out, " -c ");
        escape_shell_line(out, info->command);
    } else if (info->target != 0) {
        buffer_printf(out, " -p %" PRIu32, info->target);
    }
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
    buffer_add_string(out, "dtrec");
    if (info)
        add_scope(info->scope, out);
    add_program(request, out);
    if (info)
        add_target(info, out);
    add_unused_name(out);
    for (size_t i = 0; i < request->macro_arguments.count; i++) {
        buffer_add_string(out, i == 0 ? " -- " : " ");
        escape_shell_line(out, request->macro_arguments.items[i]);
    }
}

#include "tools/dtanalyze/advice.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/escape.h"
#include "tools/cli/program.h"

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
    cli_program_quote(request, out);
    if (info)
        add_target(info, out);
    add_unused_name(out);
    for (size_t i = 0; i < request->macro_arguments.count; i++) {
        buffer_add_string(out, i == 0 ? " -- " : " ");
        escape_shell_line(out, request->macro_arguments.items[i]);
    }
}

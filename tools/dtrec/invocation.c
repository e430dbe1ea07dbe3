#include "tools/dtrec/invocation.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/glob.h"
#include "format/lacks.h"
#include "record/kernel/command_line.h"
#include "tools/cli/samples.h"

/* A sample goes by its bare name, and a file by a path that holds in any directory. */
static const char *script_option(const char *item, struct arena *arena)
{
    const char *name = item + strlen("-s ");
    if (cli_find_script(name, arena) != name)
        return arena_printf(arena, "%.*s", (int)strlen(item) - 2 * glob_matches("*.d", name), item);
    char *path = name[0] == '/' || strcmp(name, "-") == 0 ? NULL : realpath(name, NULL);
    const char *option = path ? arena_printf(arena, "-s %s", path) : item;
    free(path);
    return option;
}

/* "" if the process has none. */
static const char *command_of(pid_t pid, struct arena *arena)
{
    struct buffer words = {0}, line = {0};
    struct error ignored;
    const char *path = arena_printf(arena, "/proc/%d/cmdline", (int)pid);
    if (path && file_read(path, CAPTURE_MAX_BLOB, &words, &ignored))
        command_line_join(&line, words.data, MIN_OF(words.size, (size_t)CAPTURE_USUAL_PSARGS));
    const char *command = arena_string(arena, buffer_text(&line));
    buffer_free(&words);
    buffer_free(&line);
    return command;
}

bool invocation_describe(const struct job *job, struct capture_info *info, struct arena *arena)
{
    const struct cli_list *options = &job->settings->arguments.options;
    const char **items =
        arena_array(arena, options->values.count + job->program->source_count + 1, sizeof *items);
    const char **commands = arena_array(arena, job->targets.list.count + 1, sizeof *commands);
    if (!items || !commands)
        return false;
    info->command_line = (struct capture_strings){items, options->values.count};
    info->target_commands = (struct capture_strings){commands, 0};
    for (size_t i = 0; i < options->values.count; i++) {
        const char *item = options->values.items[i];
        if (!(items[i] = glob_matches("-s *", item) ? script_option(item, arena) : item))
            return false;
    }
    for (size_t i = job->first_program->source_count; i < job->program->source_count; i++)
        if (job->program->sources[i].flag == 's' &&
            !(items[info->command_line.count++] =
                  arena_printf(arena, CAPTURE_SCRIPT_MARK "%s", job->program->sources[i].text)))
            return false;
    for (size_t i = 0; i < job->targets.list.count; i++)
        if (job->settings->targets.list.items[i].letter == 'p' &&
            !(commands[info->target_commands.count++] =
                  command_of(job->targets.list.items[i].pid, arena)))
            return false;
    return true;
}

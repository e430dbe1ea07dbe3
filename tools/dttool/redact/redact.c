#include <errno.h>
#include <sys/random.h>

#include "base/file.h"
#include "tools/cli/report.h"
#include "tools/dttool/commands.h"
#include "tools/dttool/edit/copy.h"

enum {
    SHORTEST_KEY = 16,
    LONGEST_KEY = 4096,
};

struct settings {
    struct cli_list kept;
    const char *key_file;
    struct destination destination;
};

static const struct cli_option options[] = {
    {0, "keep", "NAME", "leave this name, or each part of this path, wherever it occurs",
     CLI_LIST(struct settings, kept)},
    {0, "key-file", "FILE", "make the same tokens as any other run with this secret file",
     CLI_TEXT(struct settings, key_file)},
};

static bool choose_key(const char *path, struct siphash_key *key, struct error *error)
{
    if (!path)
        return getrandom(key, sizeof *key, 0) == sizeof *key ||
               error_system(error, errno, "cannot get random bytes");
    struct buffer secret = {0};
    bool ok = file_read(path, LONGEST_KEY, &secret, error);
    if (ok && secret.size < SHORTEST_KEY) {
        error_begin(error, 0, "%s has fewer than %d bytes, so it could be guessed", path,
                    SHORTEST_KEY);
        ok = error_hint(error, "make a key with: head -c 32 /dev/urandom > FILE");
    }
    key->low = siphash((struct siphash_key){0, 1}, secret.data, secret.size);
    key->high = siphash((struct siphash_key){0, 2}, secret.data, secret.size);
    buffer_free(&secret);
    return ok;
}

static bool write_redacted(const struct settings *settings, struct source *source,
                           struct redactor *redactor, struct error *error)
{
    if (source->info->edits.redacted)
        return error_set(error, "%s is redacted already", source->name);
    if (!choose_key(settings->key_file, &redactor->key, error))
        return false;
    VECTOR_EACH(name, &settings->kept.values)
        if (!VECTOR_PUSH(&redactor->kept, *name))
            return error_no_memory(error);
    redactor_study(redactor, source->reader);
    struct copy_plan plan = copy_plan_of(source);
    plan.redactor = redactor;
    redact_info(redactor, &plan.info);
    return (!redactor->out_of_memory || error_no_memory(error)) &&
           copy_write(&plan, &settings->destination, error);
}

static int run(const struct settings *settings, const struct cli_list *paths)
{
    struct source source;
    struct redactor redactor = {0};
    struct error error;
    bool ok = source_open(&source, paths->values.items, paths->values.count, &error) &&
              write_redacted(settings, &source, &redactor, &error);
    redactor_free(&redactor);
    source_close(&source);
    return ok ? CLI_SUCCESS : cli_fail(PROGRAM_NAME, &error);
}

int dttool_redact(int argc, char **argv)
{
    struct settings settings = {0};
    const struct cli_group groups[] = {{"Options", options, COUNT_OF(options), &settings},
                                       destination_group(&settings.destination)};
    const struct cli_command command = {
        .name = PROGRAM_NAME " redact",
        .usage = "[--keep NAME]... CAPTURE... -o CAPTURE",
        .summary =
            "Replaces strings, paths, command lines, copied buffers, host names, and network\n"
            "and kernel addresses with tokens, in the events and in the embedded program.\n"
            "Equal values get equal tokens, so grouping still works. Times, other numbers\n"
            "and the names of probes and functions stay.",
        .groups = groups,
        .group_count = COUNT_OF(groups),
        .examples = "dttool redact --keep postgres --keep /var/lib slow.dtr -o shared.dtr",
    };
    struct cli_arguments arguments;
    int status;
    if (destination_parse(&command, &settings.destination, argc, argv, &arguments, &status))
        status = run(&settings, &arguments.operands);
    cli_arguments_free(&arguments);
    VECTOR_FREE(&settings.kept.values);
    return status;
}

#include <errno.h>
#include <inttypes.h>

#include "analyze/fleet/survey.h"
#include "base/escape.h"
#include "tools/cli/report.h"
#include "tools/dttool/commands.h"
#include "tools/dttool/inspect/census.h"

static const struct cli_command command = {
    .name = PROGRAM_NAME " verify",
    .usage = "CAPTURE...",
    .summary = "Decodes everything in a capture. Exits with 0 if it is whole, and with 3 if it is\n"
               "damaged or cut short, or events were lost while recording. Different recordings\n"
               "are verified each for itself.",
};

static void add_unlisted(struct buffer *out, const char *label, uint64_t count)
{
    if (count > CENSUS_MOST_LISTED)
        buffer_printf(out, "%s: %" PRIu64 " more places\n", label, count - CENSUS_MOST_LISTED);
}

static void describe(const struct census *census, struct buffer *out)
{
    VECTOR_EACH(text, &census->damage) {
        buffer_add_string(out, "damage: ");
        escape_line(out, *text, strlen(*text));
        buffer_add_char(out, '\n');
    }
    add_unlisted(out, "damage", census->damage_count);
    VECTOR_EACH(loss, &census->losses) {
        buffer_add_string(out, "loss: ");
        census_describe_loss(census, loss, out);
        buffer_add_char(out, '\n');
    }
    add_unlisted(out, "loss", census->loss_count);

    if (census->damage_count > 0)
        buffer_printf(out, "damaged: %" PRIu64 " events can be read; dttool repair copies them\n",
                      census->event_count);
    else if (census->lost_events > 0)
        buffer_printf(out, "incomplete: %" PRIu64 " events were recorded, and %" PRIu64 " lost\n",
                      census->event_count, census->lost_events);
    else if (census->loss_count > 0)
        buffer_printf(out, "incomplete: %" PRIu64 " events, and some may be missing\n",
                      census->event_count);
    else
        buffer_printf(out, "ok: %" PRIu64 " events, no damage and no loss\n", census->event_count);
}

static void add_with_name(const char *name, const char *lines, struct buffer *out)
{
    for (size_t size; *lines; lines += size) {
        size = strcspn(lines, "\n");
        size += lines[size] != '\0';
        if (name) {
            escape_line(out, name, strlen(name));
            buffer_add_string(out, ": ");
        }
        buffer_add(out, lines, size);
    }
}

/* `name` may be NULL. */
static int verify_one(const char *name, const char *const *paths, size_t count)
{
    struct census census;
    struct buffer lines = {0}, text = {0};
    struct error error;
    bool ok = census_take(&census, paths, count, true, &error);
    if (ok) {
        describe(&census, &lines);
        add_with_name(name, buffer_text(&lines), &text);
        text.failed |= lines.failed;
        ok = cli_print(&text, &error);
    }
    int status = census.damage_count || census.loss_count ? CLI_INCOMPLETE : CLI_SUCCESS;
    if (!ok) {
        cli_fail(PROGRAM_NAME, &error);
        status = error.system_code == EBADMSG ? CLI_INCOMPLETE : CLI_FAILURE;
    }
    buffer_free(&lines);
    buffer_free(&text);
    census_free(&census);
    return status;
}

static int worse_of(int one, int other)
{
    return one == CLI_FAILURE || other == CLI_SUCCESS ? one : other;
}

static int verify_each(const struct survey *survey)
{
    int status = CLI_SUCCESS;
    VECTOR_EACH(each, &survey->recordings)
        status = worse_of(status, verify_one(each->first->path, each->paths, each->path_count));
    VECTOR_EACH(file, &survey->files)
        if (file->problem)
            status = worse_of(status, verify_one(file->path, &file->path, 1));
    return status;
}

static int verify(const char *const *paths, size_t count)
{
    struct survey survey;
    struct error error;
    int status = !survey_take(&survey, paths, count, &error) ? cli_fail(PROGRAM_NAME, &error)
                 : survey.recordings.count > 1               ? verify_each(&survey)
                                                             : verify_one(NULL, paths, count);
    survey_free(&survey);
    return status;
}

int dttool_verify(int argc, char **argv)
{
    struct cli_arguments arguments;
    int status;
    if (dttool_parse(&command, argc, argv, &arguments, &status))
        status = verify(arguments.operands.values.items, arguments.operands.values.count);
    cli_arguments_free(&arguments);
    return status;
}

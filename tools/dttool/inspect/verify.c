#include <errno.h>
#include <inttypes.h>

#include "base/escape.h"
#include "tools/cli/report.h"
#include "tools/dttool/commands.h"
#include "tools/dttool/inspect/census.h"

static const struct cli_command command = {
    .name = PROGRAM_NAME " verify",
    .usage = "CAPTURE...",
    .summary = "Decodes everything in a capture. Exits with 0 if it is whole, and with 3 if it is\n"
               "damaged or cut short, or events were lost while recording.",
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

static int verify(const struct cli_list *paths)
{
    struct census census;
    struct buffer text = {0};
    struct error error;
    bool ok = census_take(&census, paths, true, &error);
    if (ok) {
        describe(&census, &text);
        ok = cli_print(&text, &error);
    }
    int status = census.damage_count || census.loss_count ? CLI_INCOMPLETE : CLI_SUCCESS;
    if (!ok) {
        cli_fail(PROGRAM_NAME, &error);
        status = error.system_code == EBADMSG ? CLI_INCOMPLETE : CLI_FAILURE;
    }
    buffer_free(&text);
    census_free(&census);
    return status;
}

int dttool_verify(int argc, char **argv)
{
    struct cli_arguments arguments;
    int status;
    if (dttool_parse(&command, argc, argv, &arguments, &status))
        status = verify(&arguments.operands);
    cli_arguments_free(&arguments);
    return status;
}

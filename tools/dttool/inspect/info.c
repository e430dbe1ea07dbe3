#include "tools/dttool/inspect/info.h"

#include <time.h>

#include "base/units.h"
#include "tools/cli/report.h"
#include "tools/dttool/commands.h"

struct settings {
    bool json, all;
};

static const struct cli_option options[] = {
    {0, "json", NULL, "print one JSON object", CLI_FLAG(struct settings, json)},
    {'a', "all", NULL, "also list the probes that never fired", CLI_FLAG(struct settings, all)},
};

void info_add_date(struct buffer *out, const struct capture_info *info, uint64_t time)
{
    uint64_t wall = time + (uint64_t)info->wall_offset;
    time_t seconds = (time_t)(wall / NS_PER_SECOND) + info->utc_offset;
    long long minutes = llabs(info->utc_offset) / 60;
    struct tm parts = {0};
    char text[64] = "";
    gmtime_r(&seconds, &parts);
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &parts);
    buffer_printf(out, "%s.%03u%c%02lld:%02lld", text, (unsigned)(wall / NS_PER_MS % 1000),
                  info->utc_offset < 0 ? '-' : '+', minutes / 60, minutes % 60);
}

static int show(const struct settings *settings, const struct cli_list *paths)
{
    struct census census;
    struct buffer text = {0};
    struct error error;
    bool ok = census_take(&census, paths->values.items, paths->values.count, false, &error);
    if (ok && settings->json)
        info_as_json(&census, &text);
    else if (ok)
        info_as_text(&census, settings->all, &text);
    ok = ok && cli_print(&text, &error);
    buffer_free(&text);
    census_free(&census);
    return ok ? CLI_SUCCESS : cli_fail(PROGRAM_NAME, &error);
}

int dttool_info(int argc, char **argv)
{
    struct settings settings = {0};
    const struct cli_group group = {"Options", options, COUNT_OF(options), &settings};
    const struct cli_command command = {
        .name = PROGRAM_NAME " info",
        .usage = "[--json] CAPTURE...",
        .summary = "Says who recorded a capture, where, when and with what program; counts its\n"
                   "events and losses; and lists the kinds of sensitive data that it holds.",
        .groups = &group,
        .group_count = 1,
    };
    struct cli_arguments arguments;
    int status;
    if (dttool_parse(&command, argc, argv, &arguments, &status))
        status = show(&settings, &arguments.operands);
    cli_arguments_free(&arguments);
    return status;
}

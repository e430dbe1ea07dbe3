#include "tools/dtrec/output/settings.h"

#include "base/units.h"

#define DEFAULT_SNAPSHOT_AFTER (2 * NS_PER_SECOND)
#define DEFAULT_SNAPSHOT_EVERY (60 * NS_PER_SECOND)

/* "5m" is minutes, as for -d. Megabytes are "5M" or "5mb". */
static bool take_extent(void *target, const char *value, struct error *error)
{
    struct size_or_time *extent = target;
    *extent = (struct size_or_time){0};
    const char *unit = value + strspn(value, "0123456789.");
    uint64_t number;
    if (strcmp(unit, "M") != 0 && units_parse_duration(value, &number))
        extent->nanoseconds = number;
    else if (units_parse_size(value, &number))
        extent->bytes = number;
    return extent_is_set(*extent) ||
           error_set(error, "'%s' is neither a time (30s, 5m) nor a size (512k, 64M)", value);
}

static bool take_delay(void *target, const char *value, struct error *error)
{
    return units_parse_duration(value, target) || cli_take_duration(target, value, error);
}

#define SETTING(member) offsetof(struct output_settings, member)

static const struct cli_option options[] = {
    {'o', NULL, "CAPTURE", "write the capture here; - is standard output", cli_take_text,
     SETTING(path)},
    {0, "force", NULL, "replace a capture that is there", cli_take_flag, SETTING(force)},
    {0, "live", NULL, "print the program's output while recording; -o is then optional",
     cli_take_flag, SETTING(live)},
    {0, "last", "TIME|SIZE", "keep only this much; write it on SIGUSR1, snapshot() and exit",
     take_extent, SETTING(last)},
    {0, "snapshot-after", "TIME", "include this much after a snapshot() (2s)", take_delay,
     SETTING(snapshot_after)},
    {0, "snapshot-every", "TIME", "heed snapshot() at most this often (60s)", take_delay,
     SETTING(snapshot_every)},
    {0, "rotate", "TIME|SIZE", "start a new file in the directory of -o this often (5m, 64M)",
     take_extent, SETTING(rotate)},
    {0, "keep", "SIZE", "with --rotate or --last, delete the oldest files beyond this total",
     cli_take_size, SETTING(keep)},
    {0, "continue", NULL, "add to the recordings in the directory of -o; --keep counts them all",
     cli_take_flag, SETTING(continues)},
};

struct cli_group output_settings_group(struct output_settings *settings)
{
    settings->snapshot_after = DEFAULT_SNAPSHOT_AFTER;
    settings->snapshot_every = DEFAULT_SNAPSHOT_EVERY;
    return (struct cli_group){"Output", options, COUNT_OF(options), settings};
}

bool output_settings_check(const struct output_settings *settings, struct error *error)
{
    bool has_last = extent_is_set(settings->last), has_rotate = extent_is_set(settings->rotate);
    bool is_stdout = settings->path && strcmp(settings->path, "-") == 0;
    const char *extension = settings->text_path ? strrchr(settings->text_path, '.') : NULL;
    if (extension && strcmp(extension, ".dtr") == 0)
        return error_set(error, "-o names a file for text; to write a capture, use dtrec");
    if (!settings->path && (has_last || has_rotate))
        return error_set(error, "%s needs -o", has_last ? "--last" : "--rotate");
    if (!settings->path && !settings->live)
        return error_set(error, "say where the events go: -o CAPTURE, --live, or both");
    if (has_last && has_rotate)
        return error_set(error, "--last and --rotate cannot be combined");
    if (is_stdout && (has_rotate || settings->live))
        return error_set(error, "-o - cannot be combined with %s",
                         has_rotate ? "--rotate" : "--live");
    if (settings->keep > 0 && !has_last && !has_rotate)
        return error_set(error, "--keep needs --rotate or --last");
    if (settings->keep > 0 && settings->keep < MAX_OF(settings->rotate.bytes, settings->last.bytes))
        return error_set(error, "--keep is smaller than one file");
    return true;
}

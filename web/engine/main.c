/*
 * The engine in a page is dtanalyze, and takes its command lines. It answers two more, for what a
 * page needs and a terminal does not:
 *
 *     describe CAPTURE...          its span and its clock, as JSON; fails if it is too large
 *     complete TYPED CAPTURE...    the half-typed word at the end of TYPED, then a choice to a line
 */
#include <inttypes.h>
#include <stdio.h>

#include "base/escape.h"
#include "web/explore.h"

int dtanalyze_main(int argc, char **argv);

/* The offset is in seconds since 1970, as the recorded host's clock showed them. */
static void describe(const struct capture_reader *reader, struct buffer *out)
{
    const struct capture_info *info = capture_reader_info(reader);
    const struct capture_status *status = capture_reader_status(reader);
    uint64_t wall_time = status->start_time + (uint64_t)info->wall_offset;
    buffer_printf(out, "{\"ns\":%" PRIu64 ",\"start\":%" PRId64 ".%06" PRIu64 ",\"zone\":",
                  status->end_time - status->start_time,
                  (int64_t)(wall_time / NS_PER_SECOND) + info->utc_offset,
                  wall_time % NS_PER_SECOND / NS_PER_US);
    escape_json(out, info->time_zone, strlen(info->time_zone));
    buffer_add_string(out, ",\"host\":");
    escape_json(out, info->host, strlen(info->host));
    buffer_add_string(out, "}\n");
}

static void complete(const struct analyze_capture *capture, const char *typed, struct buffer *out)
{
    struct analyze_completion completion = analyze_completion_open(typed);
    analyze_complete(&completion, capture, typed);
    buffer_add_string(out, completion.word);
    VECTOR_EACH(choice, &completion.choices.entries)
        buffer_printf(out, "\n%s", choice->bytes);
    analyze_completion_close(&completion);
}

/* Each command line gets a new instance, so nothing needs to be freed. */
int main(int argc, char **argv)
{
    if (strcmp(argv[0], "dtanalyze") == 0)
        return dtanalyze_main(argc, argv);
    bool completes = strcmp(argv[0], "complete") == 0;
    int first = completes ? 2 : 1;
    const struct analyze_source source = {
        .kind = ANALYZE_FILES,
        .paths = {(const char *const *)argv + first, (size_t)(argc - first)}};
    struct error error;
    struct analyze_capture *capture = analyze_open(&source, &error);
    if (!capture || !explore_check_size(capture, source.paths, &error)) {
        fprintf(stderr, "%s\n%s", error.message, error.detail);
        return 1;
    }
    struct buffer out = {0};
    if (completes)
        complete(capture, argv[1], &out);
    else
        describe(analyze_reader(capture), &out);
    fputs(buffer_text(&out), stdout);
    return out.failed;
}

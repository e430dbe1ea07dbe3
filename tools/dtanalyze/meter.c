#include "tools/dtanalyze/meter.h"

#include <unistd.h>

static void show(void *context, uint64_t time)
{
    struct progress_meter *meter = context;
    uint64_t start = meter->status->start_time, end = meter->status->end_time;
    pthread_mutex_lock(&meter->lock);
    if (time >= end)
        cli_progress_end(&meter->progress);
    else if (time > start && !meter->is_line_open)
        cli_progress_show(&meter->progress, time - start, end - start);
    pthread_mutex_unlock(&meter->lock);
}

static bool write_results(void *context, const void *bytes, size_t size, struct error *error)
{
    struct progress_meter *meter = context;
    if (size == 0)
        return true;
    pthread_mutex_lock(&meter->lock);
    cli_progress_end(&meter->progress);
    meter->is_line_open = ((const char *)bytes)[size - 1] != '\n';
    bool ok = meter->sink.write(meter->sink.context, bytes, size, error);
    pthread_mutex_unlock(&meter->lock);
    return ok;
}

void meter_attach(struct progress_meter *meter, const struct capture_status *status,
                  struct analyze_output *output)
{
    if (!status || !status->is_seekable || !isatty(STDERR_FILENO))
        return;
    *meter = (struct progress_meter){status, output->sink, PTHREAD_MUTEX_INITIALIZER,
                                     cli_progress_start(), false};
    output->observer = (struct analyze_observer){.progress = show, .context = meter};
    output->sink.write = write_results;
    output->sink.context = meter;
}

void meter_close(struct progress_meter *meter)
{
    cli_progress_end(&meter->progress);
}

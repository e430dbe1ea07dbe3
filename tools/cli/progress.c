#include "tools/cli/progress.h"

#include "base/clock.h"
#include "base/units.h"
#include "tools/cli/report.h"

static const uint64_t first_wait = 500 * NS_PER_MS, later_wait = 100 * NS_PER_MS;

struct cli_progress cli_progress_start(void)
{
    return (struct cli_progress){.next_drawing = clock_read(CLOCK_MONOTONIC) + first_wait};
}

void cli_progress_show(struct cli_progress *progress, uint64_t done, uint64_t total)
{
    static const char bar[] = "##############################";
    const int width = sizeof bar - 1;
    if (total == 0 || clock_read(CLOCK_MONOTONIC) < progress->next_drawing)
        return;
    double share = (double)MIN_OF(done, total) / (double)total;
    cli_status_line("[%-*.*s] %3d%%", width, (int)(share * width), bar, (int)(share * 100));
    *progress = (struct cli_progress){clock_read(CLOCK_MONOTONIC) + later_wait, true};
}

static void show(void *context, uint64_t done, uint64_t total)
{
    cli_progress_show(context, done, total);
}

struct progress cli_progress_hook(struct cli_progress *progress)
{
    return (struct progress){show, progress};
}

void cli_progress_end(struct cli_progress *progress)
{
    if (progress->is_drawn)
        cli_status_line("%s", "");
    *progress = cli_progress_start();
}

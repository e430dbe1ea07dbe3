#include "tools/dtrec/check.h"
#include "tools/dtrec/job.h"

int main(int argc, char **argv)
{
    job_hold_signals();
    struct dtrec_settings settings;
    int status;
    if (settings_parse(&settings, argc, argv, &status))
        status = settings.check ? check_run() : job_run(&settings);
    settings_free(&settings);
    return status;
}

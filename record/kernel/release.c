#include "record/kernel/release.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#define OLDEST_RELEASE "6.1"

void kernel_release_explain(struct error *error)
{
    struct utsname system;
    if (error->system_code == ENOMEM || uname(&system) != 0 ||
        strverscmp(system.release, OLDEST_RELEASE) >= 0)
        return;
    struct error cause = *error;
    error_begin(error, 0, "Linux %s is too old: recording needs " OLDEST_RELEASE " or later",
                system.release);
    error_add_detail(error, "what failed: %s", cause.message);
    error_add_detail(error, "boot a newer kernel, such as your distribution's backport or HWE one");
    error_add_detail(error, "on this one, record with perf and convert that with dttool import");
}

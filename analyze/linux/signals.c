#include "analyze/linux/signals.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/macros.h"

enum {
    FIRST_REAL_TIME = 32,
    LAST_REAL_TIME = 64,
};

/* clang-format off */
static const char *const names[FIRST_REAL_TIME + 1] = {
    [1] = "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2",
    "PIPE", "ALRM", "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU",
    "XFSZ", "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS", "RTMIN",
};
/* clang-format on */

struct unit_text linux_signal_name(uint64_t number)
{
    struct unit_text name;
    if (number == 0 || number > LAST_REAL_TIME)
        snprintf(name.text, sizeof name.text, "%" PRIu64, number);
    else if (number < COUNT_OF(names))
        snprintf(name.text, sizeof name.text, "SIG%s", names[number]);
    else
        snprintf(name.text, sizeof name.text, "SIGRT_%" PRIu64, number - FIRST_REAL_TIME);
    return name;
}

/* Linux's signals, whose numbers are not those of every system that reads a capture. */
#ifndef ANALYZE_LINUX_SIGNALS_H
#define ANALYZE_LINUX_SIGNALS_H

#include "base/units.h"

/* "SIGTERM", "SIGRT_2", or the number if it is no signal's. */
struct unit_text linux_signal_name(uint64_t number);

/* How a process ended: arg0 of proc:::exit. */
enum linux_ending {
    ENDING_EXITED = 1,
    ENDING_KILLED,
    ENDING_DUMPED,
};

#endif

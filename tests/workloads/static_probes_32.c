/* flags: -m32 -idirafter/usr/include/x86_64-linux-gnu */
#include "tests/workloads/static_probes.c" /* NOLINT(bugprone-suspicious-include) */

/* Constants of D's library that the analyzer's own views meet in captures. */
#ifndef ANALYZE_LINUX_STATES_H
#define ANALYZE_LINUX_STATES_H

enum {
    SSLEEP = 1,
    SRUN = 2,
    SZOMB = 3,
    SSTOP = 4,
    SONPROC = 6
};
enum {
    WAKE_THREAD = 1,
    WAKE_TIMER = 2,
    WAKE_DISK = 3,
    WAKE_PACKET = 4
};
enum {
    B_READ = 0x40
};

#endif

/* Signal numbers, as the Linux kernel counts them. */

enum {
    SIGHUP = 1, SIGINT = 2, SIGQUIT = 3, SIGILL = 4, SIGTRAP = 5, SIGABRT = 6, SIGIOT = 6,
    SIGBUS = 7, SIGFPE = 8, SIGKILL = 9, SIGUSR1 = 10, SIGSEGV = 11, SIGUSR2 = 12, SIGPIPE = 13,
    SIGALRM = 14, SIGTERM = 15, SIGSTKFLT = 16, SIGCHLD = 17, SIGCLD = 17, SIGCONT = 18,
    SIGSTOP = 19, SIGTSTP = 20, SIGTTIN = 21, SIGTTOU = 22, SIGURG = 23, SIGXCPU = 24, SIGXFSZ = 25,
    SIGVTALRM = 26, SIGPROF = 27, SIGWINCH = 28, SIGIO = 29, SIGPOLL = 29, SIGPWR = 30, SIGSYS = 31,
    SIGRTMIN = 32, SIGRTMAX = 64
};

/* Why a process ended, as proc:::exit gives it. */
enum {
    CLD_EXITED = 1, CLD_KILLED = 2, CLD_DUMPED = 3, CLD_TRAPPED = 4, CLD_STOPPED = 5,
    CLD_CONTINUED = 6
};

/* What caused a wake-up: args[2] of sched:::wakeup. */
enum { WAKE_THREAD = 1, WAKE_TIMER = 2, WAKE_DISK = 3, WAKE_PACKET = 4, WAKE_INTERRUPT = 5 };

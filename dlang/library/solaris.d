/* What scripts for Solaris and macOS expect. dlang/check/idioms.c leads their spellings here. */

typedef enum { B_FALSE, B_TRUE } boolean_t;

/* Linux keeps 11 bits after the point of a load average, and Solaris keeps 16. */
inline long __hp_avenrun[int i] = `avenrun[i] << 5;
inline unsigned int __ldavg[int i] = `avenrun[i];
inline long __fscale = 1 << 11;

/* The threads that wait for this CPU. Linux also counts the one that has it, unless it is idle. */
inline int __nrunnable = curthread->se.cfs_rq->rq->nr_running - (curthread->pid != 0);

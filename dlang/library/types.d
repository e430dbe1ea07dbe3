/* Integer types, as on 64-bit Linux. */

typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t, intptr_t, ssize_t, ptrdiff_t, intmax_t, off_t, time_t, clock_t;
typedef unsigned char uint8_t, uchar_t, u_char;
typedef unsigned short uint16_t, ushort_t, u_short, in_port_t;
typedef unsigned int uint32_t, uint_t, u_int, uid_t, gid_t, mode_t, dev_t, major_t, minor_t;
typedef unsigned long uint64_t, uintptr_t, size_t, uintmax_t, ulong_t, u_long, ino_t;
typedef long long longlong_t, offset_t, loff_t, hrtime_t;
typedef unsigned long long u_longlong_t, u_offset_t;
typedef int pid_t, id_t, processorid_t, psetid_t, chipid_t, lgrp_id_t, zoneid_t;
typedef char *caddr_t;
typedef _Bool bool;
typedef unsigned char __u8;
typedef unsigned short __u16, __be16, ushort;
typedef unsigned int __u32, __be32, uint;
typedef unsigned long long __u64, __be64;
typedef unsigned long ulong;

/* As system calls take them, for use with copyin(). */
struct timespec {
    time_t tv_sec;
    long tv_nsec;
};

struct timeval {
    time_t tv_sec;
    long tv_usec;
};

struct iovec {
    void *iov_base;
    size_t iov_len;
};

enum { NULL = 0 };

/* Kernel variables that scripts often read. BTF describes none of them. */
extern unsigned long jiffies, max_pfn, total_forks, avenrun[3];
extern uint64_t jiffies_64;
extern int nr_threads, max_threads;
extern unsigned int nr_cpu_ids;
extern char linux_banner[256];

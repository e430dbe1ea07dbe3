/*
 * The kernel's private constants that are macros, of which its BTF says nothing. Each has the
 * macro's name after KERNEL_, and has had one value since Linux 6.1. tests/guest/test_macros.py
 * holds them to the headers of every guest kernel, the newest included.
 *
 * A constant that is an enumerator comes from emit_enumerator() instead. One that has changed
 * between kernels cannot be used at all: find another sign of what it tells.
 */
#ifndef RECORD_KERNEL_MACROS_H
#define RECORD_KERNEL_MACROS_H

enum {
    /* In a task's `__state`. */
    KERNEL_TASK_UNINTERRUPTIBLE = 0x2,
    KERNEL___TASK_STOPPED = 0x4,
    KERNEL___TASK_TRACED = 0x8,
    KERNEL_TASK_DEAD = 0x80,
    KERNEL_TASK_NOLOAD = 0x400,

    /* In its `flags`, in its `signal->flags`, and on x86 in its `thread_info.status`. */
    KERNEL_PF_IO_WORKER = 0x10,
    KERNEL_PF_FORKNOEXEC = 0x40,
    KERNEL_PF_KTHREAD = 0x200000,
    KERNEL_SIGNAL_GROUP_EXIT = 0x4,
    KERNEL_TS_COMPAT = 0x2,

    /* Priorities below this are real-time ones, and the 40 above it are the nice values. */
    KERNEL_MAX_RT_PRIO = 100,

    /* What an interrupted system call returns, before the kernel decides whether to restart it. */
    KERNEL_ERESTARTSYS = 512,
    KERNEL_ERESTARTNOHAND = 514,
    KERNEL_ERESTART_RESTARTBLOCK = 516,

    /* The flags of the tracepoint contention_begin. */
    KERNEL_LCB_F_SPIN = 0x1,
    KERNEL_LCB_F_READ = 0x2,
    KERNEL_LCB_F_WRITE = 0x4,
    KERNEL_LCB_F_MUTEX = 0x20,

    /* How many bits of a device's number are its minor. */
    KERNEL_MINORBITS = 20,

    /* How a block request failed. */
    KERNEL_BLK_STS_NOTSUPP = 1,
    KERNEL_BLK_STS_TIMEOUT = 2,
    KERNEL_BLK_STS_NOSPC = 3,
    KERNEL_BLK_STS_TRANSPORT = 4,
    KERNEL_BLK_STS_TARGET = 5,
    KERNEL_BLK_STS_RESV_CONFLICT = 6, /* once BLK_STS_NEXUS */
    KERNEL_BLK_STS_MEDIUM = 7,
    KERNEL_BLK_STS_PROTECTION = 8,
    KERNEL_BLK_STS_RESOURCE = 9,
    KERNEL_BLK_STS_AGAIN = 12,
};

#endif

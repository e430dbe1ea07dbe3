/* The names of the flags and other constants that Linux's system calls take. */
#ifndef ANALYZE_LINUX_CONSTANTS_H
#define ANALYZE_LINUX_CONSTANTS_H

#include <stdint.h>

#include "base/buffer.h"

enum linux_set {
    SET_ACCESS,
    SET_ADDRESS_FAMILY,
    SET_ARCH_PRCTL,
    SET_AT,
    SET_AT_ACCESS,
    SET_AT_STATX,
    SET_CLOCK,
    SET_CLONE,
    SET_CLOSE_RANGE,
    SET_EPOLL_CREATE,
    SET_EPOLL_OPERATION,
    SET_EVENTFD,
    SET_FADVISE,
    SET_FALLOCATE,
    SET_FCNTL,
    SET_FD_FLAGS,
    SET_FLOCK,
    SET_FUTEX,
    SET_FUTEX_MATCH,
    SET_ID_TYPE,
    SET_INOTIFY_INIT,
    SET_IOCTL,
    SET_IP_OPTION,
    SET_IP_PROTOCOL,
    SET_IPV6_OPTION,
    SET_ITIMER,
    SET_MADVISE,
    SET_MAP,
    SET_MEMFD,
    SET_MESSAGE,
    SET_MREMAP,
    SET_MSYNC,
    SET_NETLINK_PROTOCOL,
    SET_OPEN,
    SET_OPEN_BITS, /* without the access mode */
    SET_PRCTL,
    SET_PRIORITY,
    SET_PROTECTION,
    SET_RANDOM,
    SET_RENAME,
    SET_RESOURCE,
    SET_RUSAGE,
    SET_SEEK,
    SET_SHUTDOWN,
    SET_SIGNAL_CODE,
    SET_SIGNAL_CODE_CHILD,
    SET_SIGNAL_CODE_SEGV,
    SET_SIGNAL_MASK,
    SET_SOCKET_BITS,
    SET_SOCKET_LEVEL,
    SET_SOCKET_OPTION,
    SET_SOCKET_TYPE,
    SET_SPLICE,
    SET_STATX_MASK,
    SET_SYNC_RANGE,
    SET_TCP_OPTION,
    SET_TIMER,
    SET_TIMERFD,
    SET_WAIT,
    SET_COUNT
};

/* The few constants that differ between the architectures that can be recorded. */
enum linux_architecture {
    LINUX_X86,
    LINUX_ARM64,
};

/* From a capture's name for it. */
enum linux_architecture linux_architecture(const char *name);

/* Appends "O_RDONLY|O_CLOEXEC". What has no name is written as a number. */
void linux_write_constant(enum linux_set which, enum linux_architecture architecture,
                          uint32_t value, struct buffer *out);

#endif

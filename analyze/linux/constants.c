/* Flags stand in the order in which strace prints them. Each list ends with a row without a name.
 */
#include "analyze/linux/constants.h"

#include <inttypes.h>

struct constant {
    uint32_t value;
    const char *name;
};

/* clang-format off */
static const struct constant access_bits[] = {{4, "R_OK"}, {2, "W_OK"}, {1, "X_OK"}, {0}};
static const struct constant families[] = {
    {0, "AF_UNSPEC"}, {1, "AF_UNIX"}, {2, "AF_INET"}, {10, "AF_INET6"}, {15, "AF_KEY"},
    {16, "AF_NETLINK"}, {17, "AF_PACKET"}, {29, "AF_CAN"}, {30, "AF_TIPC"}, {31, "AF_BLUETOOTH"},
    {38, "AF_ALG"}, {40, "AF_VSOCK"}, {44, "AF_XDP"}, {0},
};
static const struct constant arch_requests[] = {
    {0x1001, "ARCH_SET_GS"}, {0x1002, "ARCH_SET_FS"}, {0x1003, "ARCH_GET_FS"},
    {0x1004, "ARCH_GET_GS"}, {0x1011, "ARCH_GET_CPUID"}, {0x1012, "ARCH_SET_CPUID"}, {0},
};
static const struct constant at_bits[] = {
    {0x100, "AT_SYMLINK_NOFOLLOW"}, {0x200, "AT_REMOVEDIR"}, {0x400, "AT_SYMLINK_FOLLOW"},
    {0x800, "AT_NO_AUTOMOUNT"}, {0x1000, "AT_EMPTY_PATH"}, {0x8000, "AT_RECURSIVE"}, {0},
};
static const struct constant at_access_bits[] = {
    {0x100, "AT_SYMLINK_NOFOLLOW"}, {0x200, "AT_EACCESS"}, {0x1000, "AT_EMPTY_PATH"}, {0},
};
static const struct constant at_syncs[] = {
    {0, "AT_STATX_SYNC_AS_STAT"}, {0x2000, "AT_STATX_FORCE_SYNC"}, {0x4000, "AT_STATX_DONT_SYNC"},
    {0},
};
static const struct constant clocks[] = {
    {0, "CLOCK_REALTIME"}, {1, "CLOCK_MONOTONIC"}, {2, "CLOCK_PROCESS_CPUTIME_ID"},
    {3, "CLOCK_THREAD_CPUTIME_ID"}, {4, "CLOCK_MONOTONIC_RAW"}, {5, "CLOCK_REALTIME_COARSE"},
    {6, "CLOCK_MONOTONIC_COARSE"}, {7, "CLOCK_BOOTTIME"}, {8, "CLOCK_REALTIME_ALARM"},
    {9, "CLOCK_BOOTTIME_ALARM"}, {11, "CLOCK_TAI"}, {0},
};
static const struct constant clone_bits[] = {
    {0x80, "CLONE_NEWTIME"}, {0x100, "CLONE_VM"}, {0x200, "CLONE_FS"}, {0x400, "CLONE_FILES"},
    {0x800, "CLONE_SIGHAND"}, {0x1000, "CLONE_PIDFD"}, {0x2000, "CLONE_PTRACE"},
    {0x4000, "CLONE_VFORK"}, {0x8000, "CLONE_PARENT"}, {0x10000, "CLONE_THREAD"},
    {0x20000, "CLONE_NEWNS"}, {0x40000, "CLONE_SYSVSEM"}, {0x80000, "CLONE_SETTLS"},
    {0x100000, "CLONE_PARENT_SETTID"}, {0x200000, "CLONE_CHILD_CLEARTID"},
    {0x800000, "CLONE_UNTRACED"}, {0x1000000, "CLONE_CHILD_SETTID"}, {0x2000000, "CLONE_NEWCGROUP"},
    {0x4000000, "CLONE_NEWUTS"}, {0x8000000, "CLONE_NEWIPC"}, {0x10000000, "CLONE_NEWUSER"},
    {0x20000000, "CLONE_NEWPID"}, {0x40000000, "CLONE_NEWNET"}, {0x80000000, "CLONE_IO"}, {0},
};
static const struct constant close_range_bits[] = {
    {2, "CLOSE_RANGE_UNSHARE"}, {4, "CLOSE_RANGE_CLOEXEC"}, {0},
};
static const struct constant epoll_bits[] = {{0x80000, "EPOLL_CLOEXEC"}, {0}};
static const struct constant epoll_operations[] = {
    {1, "EPOLL_CTL_ADD"}, {2, "EPOLL_CTL_DEL"}, {3, "EPOLL_CTL_MOD"}, {0},
};
static const struct constant eventfd_bits[] = {
    {1, "EFD_SEMAPHORE"}, {0x80000, "EFD_CLOEXEC"}, {0x800, "EFD_NONBLOCK"}, {0},
};
static const struct constant file_advice[] = {
    {0, "POSIX_FADV_NORMAL"}, {1, "POSIX_FADV_RANDOM"}, {2, "POSIX_FADV_SEQUENTIAL"},
    {3, "POSIX_FADV_WILLNEED"}, {4, "POSIX_FADV_DONTNEED"}, {5, "POSIX_FADV_NOREUSE"}, {0},
};
static const struct constant fallocate_bits[] = {
    {1, "FALLOC_FL_KEEP_SIZE"}, {2, "FALLOC_FL_PUNCH_HOLE"}, {8, "FALLOC_FL_COLLAPSE_RANGE"},
    {0x10, "FALLOC_FL_ZERO_RANGE"}, {0x20, "FALLOC_FL_INSERT_RANGE"},
    {0x40, "FALLOC_FL_UNSHARE_RANGE"}, {0},
};
static const struct constant fcntl_commands[] = {
    {0, "F_DUPFD"}, {1, "F_GETFD"}, {2, "F_SETFD"}, {3, "F_GETFL"}, {4, "F_SETFL"}, {5, "F_GETLK"},
    {6, "F_SETLK"}, {7, "F_SETLKW"}, {8, "F_SETOWN"}, {9, "F_GETOWN"}, {10, "F_SETSIG"},
    {11, "F_GETSIG"}, {12, "F_GETLK64"}, {13, "F_SETLK64"}, {14, "F_SETLKW64"}, {15, "F_SETOWN_EX"},
    {16, "F_GETOWN_EX"}, {36, "F_OFD_GETLK"}, {37, "F_OFD_SETLK"}, {38, "F_OFD_SETLKW"},
    {1024, "F_SETLEASE"}, {1025, "F_GETLEASE"}, {1026, "F_NOTIFY"}, {1030, "F_DUPFD_CLOEXEC"},
    {1031, "F_SETPIPE_SZ"}, {1032, "F_GETPIPE_SZ"}, {1033, "F_ADD_SEALS"}, {1034, "F_GET_SEALS"},
    {0},
};
static const struct constant fd_bits[] = {{1, "FD_CLOEXEC"}, {0}};
static const struct constant flock_bits[] = {
    {1, "LOCK_SH"}, {2, "LOCK_EX"}, {4, "LOCK_NB"}, {8, "LOCK_UN"}, {0},
};
static const struct constant futex_operations[] = {
    {0, "FUTEX_WAIT"}, {1, "FUTEX_WAKE"}, {3, "FUTEX_REQUEUE"}, {4, "FUTEX_CMP_REQUEUE"},
    {5, "FUTEX_WAKE_OP"}, {6, "FUTEX_LOCK_PI"}, {7, "FUTEX_UNLOCK_PI"}, {8, "FUTEX_TRYLOCK_PI"},
    {9, "FUTEX_WAIT_BITSET"}, {10, "FUTEX_WAKE_BITSET"}, {11, "FUTEX_WAIT_REQUEUE_PI"},
    {12, "FUTEX_CMP_REQUEUE_PI"}, {13, "FUTEX_LOCK_PI2"}, {128, "FUTEX_WAIT_PRIVATE"},
    {129, "FUTEX_WAKE_PRIVATE"}, {131, "FUTEX_REQUEUE_PRIVATE"}, {132, "FUTEX_CMP_REQUEUE_PRIVATE"},
    {133, "FUTEX_WAKE_OP_PRIVATE"}, {134, "FUTEX_LOCK_PI_PRIVATE"},
    {135, "FUTEX_UNLOCK_PI_PRIVATE"}, {136, "FUTEX_TRYLOCK_PI_PRIVATE"},
    {137, "FUTEX_WAIT_BITSET_PRIVATE"}, {138, "FUTEX_WAKE_BITSET_PRIVATE"},
    {139, "FUTEX_WAIT_REQUEUE_PI_PRIVATE"}, {140, "FUTEX_CMP_REQUEUE_PI_PRIVATE"},
    {141, "FUTEX_LOCK_PI2_PRIVATE"}, {0},
};
static const struct constant futex_bits[] = {{0x100, "FUTEX_CLOCK_REALTIME"}, {0}};
static const struct constant futex_matches[] = {{0xffffffff, "FUTEX_BITSET_MATCH_ANY"}, {0}};
static const struct constant id_types[] = {
    {0, "P_ALL"}, {1, "P_PID"}, {2, "P_PGID"}, {3, "P_PIDFD"}, {0},
};
static const struct constant inotify_bits[] = {
    {0x800, "IN_NONBLOCK"}, {0x80000, "IN_CLOEXEC"}, {0},
};
static const struct constant ioctl_requests[] = {
    {0x5401, "TCGETS"}, {0x5402, "TCSETS"}, {0x5403, "TCSETSW"}, {0x5404, "TCSETSF"},
    {0x540b, "TCFLSH"}, {0x540e, "TIOCSCTTY"}, {0x540f, "TIOCGPGRP"}, {0x5410, "TIOCSPGRP"},
    {0x5411, "TIOCOUTQ"}, {0x5413, "TIOCGWINSZ"}, {0x5414, "TIOCSWINSZ"}, {0x541b, "FIONREAD"},
    {0x5421, "FIONBIO"}, {0x5422, "TIOCNOTTY"}, {0x5450, "FIONCLEX"}, {0x5451, "FIOCLEX"},
    {0x5452, "FIOASYNC"}, {0x8910, "SIOCGIFNAME"}, {0x8912, "SIOCGIFCONF"},
    {0x8913, "SIOCGIFFLAGS"}, {0x8915, "SIOCGIFADDR"}, {0x8933, "SIOCGIFINDEX"},
    {0x40049409, "BTRFS_IOC_CLONE or FICLONE"}, {0x80045430, "TIOCGPTN"},
    {0x40045431, "TIOCSPTLCK"}, {0x80086601, "FS_IOC_GETFLAGS"}, {0x80081272, "BLKGETSIZE64"}, {0},
};
static const struct constant ip_options[] = {
    {1, "IP_TOS"}, {2, "IP_TTL"}, {3, "IP_HDRINCL"}, {4, "IP_OPTIONS"}, {8, "IP_PKTINFO"},
    {10, "IP_MTU_DISCOVER"}, {11, "IP_RECVERR"}, {14, "IP_MTU"}, {15, "IP_FREEBIND"},
    {24, "IP_BIND_ADDRESS_NO_PORT"}, {35, "IP_ADD_MEMBERSHIP"}, {0},
};
static const struct constant ip_protocols[] = {
    {0, "IPPROTO_IP"}, {1, "IPPROTO_ICMP"}, {2, "IPPROTO_IGMP"}, {6, "IPPROTO_TCP"},
    {17, "IPPROTO_UDP"}, {41, "IPPROTO_IPV6"}, {58, "IPPROTO_ICMPV6"}, {132, "IPPROTO_SCTP"},
    {255, "IPPROTO_RAW"}, {262, "IPPROTO_MPTCP"}, {0},
};
static const struct constant ipv6_options[] = {
    {16, "IPV6_UNICAST_HOPS"}, {23, "IPV6_MTU_DISCOVER"}, {24, "IPV6_MTU"}, {25, "IPV6_RECVERR"},
    {26, "IPV6_V6ONLY"}, {49, "IPV6_RECVPKTINFO"}, {67, "IPV6_TCLASS"}, {0},
};
static const struct constant itimers[] = {
    {0, "ITIMER_REAL"}, {1, "ITIMER_VIRTUAL"}, {2, "ITIMER_PROF"}, {0},
};
static const struct constant memory_advice[] = {
    {0, "MADV_NORMAL"}, {1, "MADV_RANDOM"}, {2, "MADV_SEQUENTIAL"}, {3, "MADV_WILLNEED"},
    {4, "MADV_DONTNEED"}, {8, "MADV_FREE"}, {9, "MADV_REMOVE"}, {10, "MADV_DONTFORK"},
    {11, "MADV_DOFORK"}, {12, "MADV_MERGEABLE"}, {13, "MADV_UNMERGEABLE"}, {14, "MADV_HUGEPAGE"},
    {15, "MADV_NOHUGEPAGE"}, {16, "MADV_DONTDUMP"}, {17, "MADV_DODUMP"}, {18, "MADV_WIPEONFORK"},
    {19, "MADV_KEEPONFORK"}, {20, "MADV_COLD"}, {21, "MADV_PAGEOUT"}, {22, "MADV_POPULATE_READ"},
    {23, "MADV_POPULATE_WRITE"}, {0},
};
static const struct constant map_types[] = {
    {0, "MAP_FILE"}, {1, "MAP_SHARED"}, {2, "MAP_PRIVATE"}, {3, "MAP_SHARED_VALIDATE"}, {0},
};
static const struct constant map_bits[] = {
    {0x10, "MAP_FIXED"}, {0x20, "MAP_ANONYMOUS"}, {0x40, "MAP_32BIT"}, {0x4000, "MAP_NORESERVE"},
    {0x8000, "MAP_POPULATE"}, {0x10000, "MAP_NONBLOCK"}, {0x100, "MAP_GROWSDOWN"},
    {0x800, "MAP_DENYWRITE"}, {0x1000, "MAP_EXECUTABLE"}, {0x2000, "MAP_LOCKED"},
    {0x20000, "MAP_STACK"}, {0x40000, "MAP_HUGETLB"}, {0x80000, "MAP_SYNC"},
    {0x100000, "MAP_FIXED_NOREPLACE"}, {0},
};
static const struct constant memfd_bits[] = {
    {1, "MFD_CLOEXEC"}, {2, "MFD_ALLOW_SEALING"}, {4, "MFD_HUGETLB"}, {0},
};
static const struct constant message_bits[] = {
    {1, "MSG_OOB"}, {2, "MSG_PEEK"}, {4, "MSG_DONTROUTE"}, {8, "MSG_CTRUNC"}, {0x10, "MSG_PROBE"},
    {0x20, "MSG_TRUNC"}, {0x40, "MSG_DONTWAIT"}, {0x80, "MSG_EOR"}, {0x100, "MSG_WAITALL"},
    {0x200, "MSG_FIN"}, {0x400, "MSG_SYN"}, {0x800, "MSG_CONFIRM"}, {0x1000, "MSG_RST"},
    {0x2000, "MSG_ERRQUEUE"}, {0x4000, "MSG_NOSIGNAL"}, {0x8000, "MSG_MORE"},
    {0x10000, "MSG_WAITFORONE"}, {0x4000000, "MSG_ZEROCOPY"}, {0x20000000, "MSG_FASTOPEN"},
    {0x40000000, "MSG_CMSG_CLOEXEC"}, {0},
};
static const struct constant mremap_bits[] = {
    {1, "MREMAP_MAYMOVE"}, {2, "MREMAP_FIXED"}, {4, "MREMAP_DONTUNMAP"}, {0},
};
static const struct constant msync_bits[] = {
    {1, "MS_ASYNC"}, {2, "MS_INVALIDATE"}, {4, "MS_SYNC"}, {0},
};
static const struct constant netlink_protocols[] = {
    {0, "NETLINK_ROUTE"}, {4, "NETLINK_SOCK_DIAG"}, {9, "NETLINK_AUDIT"}, {12, "NETLINK_NETFILTER"},
    {15, "NETLINK_KOBJECT_UEVENT"}, {16, "NETLINK_GENERIC"}, {0},
};
static const struct constant open_modes[] = {
    {0, "O_RDONLY"}, {1, "O_WRONLY"}, {2, "O_RDWR"}, {3, "O_ACCMODE"}, {0},
};
static const struct constant open_bits_x86[] = {
    {0x40, "O_CREAT"}, {0x80, "O_EXCL"}, {0x100, "O_NOCTTY"}, {0x200, "O_TRUNC"},
    {0x400, "O_APPEND"}, {0x800, "O_NONBLOCK"}, {0x101000, "O_SYNC"}, {0x1000, "O_DSYNC"},
    {0x4000, "O_DIRECT"}, {0x8000, "O_LARGEFILE"}, {0x20000, "O_NOFOLLOW"}, {0x40000, "O_NOATIME"},
    {0x80000, "O_CLOEXEC"}, {0x200000, "O_PATH"}, {0x410000, "O_TMPFILE"}, {0x10000, "O_DIRECTORY"},
    {0x2000, "FASYNC"}, {0},
};
static const struct constant open_bits_arm64[] = {
    {0x40, "O_CREAT"}, {0x80, "O_EXCL"}, {0x100, "O_NOCTTY"}, {0x200, "O_TRUNC"},
    {0x400, "O_APPEND"}, {0x800, "O_NONBLOCK"}, {0x101000, "O_SYNC"}, {0x1000, "O_DSYNC"},
    {0x10000, "O_DIRECT"}, {0x20000, "O_LARGEFILE"}, {0x8000, "O_NOFOLLOW"}, {0x40000, "O_NOATIME"},
    {0x80000, "O_CLOEXEC"}, {0x200000, "O_PATH"}, {0x404000, "O_TMPFILE"}, {0x4000, "O_DIRECTORY"},
    {0x2000, "FASYNC"}, {0},
};
static const struct constant prctl_options[] = {
    {1, "PR_SET_PDEATHSIG"}, {2, "PR_GET_PDEATHSIG"}, {3, "PR_GET_DUMPABLE"},
    {4, "PR_SET_DUMPABLE"}, {7, "PR_GET_KEEPCAPS"}, {8, "PR_SET_KEEPCAPS"}, {15, "PR_SET_NAME"},
    {16, "PR_GET_NAME"}, {21, "PR_GET_SECCOMP"}, {22, "PR_SET_SECCOMP"}, {23, "PR_CAPBSET_READ"},
    {24, "PR_CAPBSET_DROP"}, {29, "PR_SET_TIMERSLACK"}, {30, "PR_GET_TIMERSLACK"},
    {36, "PR_SET_CHILD_SUBREAPER"}, {37, "PR_GET_CHILD_SUBREAPER"}, {38, "PR_SET_NO_NEW_PRIVS"},
    {39, "PR_GET_NO_NEW_PRIVS"}, {41, "PR_SET_THP_DISABLE"}, {47, "PR_CAP_AMBIENT"},
    {0x53564d41, "PR_SET_VMA"}, {0},
};
static const struct constant priority_subjects[] = {
    {0, "PRIO_PROCESS"}, {1, "PRIO_PGRP"}, {2, "PRIO_USER"}, {0},
};
static const struct constant protection_bits[] = {
    {1, "PROT_READ"}, {2, "PROT_WRITE"}, {4, "PROT_EXEC"}, {0x1000000, "PROT_GROWSDOWN"},
    {0x2000000, "PROT_GROWSUP"}, {0},
};
static const struct constant random_bits[] = {
    {1, "GRND_NONBLOCK"}, {2, "GRND_RANDOM"}, {4, "GRND_INSECURE"}, {0},
};
static const struct constant rename_bits[] = {
    {1, "RENAME_NOREPLACE"}, {2, "RENAME_EXCHANGE"}, {4, "RENAME_WHITEOUT"}, {0},
};
static const struct constant resources[] = {
    {0, "RLIMIT_CPU"}, {1, "RLIMIT_FSIZE"}, {2, "RLIMIT_DATA"}, {3, "RLIMIT_STACK"},
    {4, "RLIMIT_CORE"}, {5, "RLIMIT_RSS"}, {6, "RLIMIT_NPROC"}, {7, "RLIMIT_NOFILE"},
    {8, "RLIMIT_MEMLOCK"}, {9, "RLIMIT_AS"}, {10, "RLIMIT_LOCKS"}, {11, "RLIMIT_SIGPENDING"},
    {12, "RLIMIT_MSGQUEUE"}, {13, "RLIMIT_NICE"}, {14, "RLIMIT_RTPRIO"}, {15, "RLIMIT_RTTIME"}, {0},
};
static const struct constant usage_subjects[] = {
    {0, "RUSAGE_SELF"}, {1, "RUSAGE_THREAD"}, {0xffffffff, "RUSAGE_CHILDREN"}, {0},
};
static const struct constant seek_origins[] = {
    {0, "SEEK_SET"}, {1, "SEEK_CUR"}, {2, "SEEK_END"}, {3, "SEEK_DATA"}, {4, "SEEK_HOLE"}, {0},
};
static const struct constant shutdown_sides[] = {
    {0, "SHUT_RD"}, {1, "SHUT_WR"}, {2, "SHUT_RDWR"}, {0},
};
static const struct constant signal_codes[] = {
    {0, "SI_USER"}, {128, "SI_KERNEL"}, {0xfffffffa, "SI_TKILL"}, {0xfffffffb, "SI_SIGIO"},
    {0xfffffffc, "SI_ASYNCIO"}, {0xfffffffd, "SI_MESGQ"}, {0xfffffffe, "SI_TIMER"},
    {0xffffffff, "SI_QUEUE"}, {0},
};
static const struct constant child_codes[] = {
    {1, "CLD_EXITED"}, {2, "CLD_KILLED"}, {3, "CLD_DUMPED"}, {4, "CLD_TRAPPED"}, {5, "CLD_STOPPED"},
    {6, "CLD_CONTINUED"}, {0},
};
static const struct constant segv_codes[] = {
    {1, "SEGV_MAPERR"}, {2, "SEGV_ACCERR"}, {3, "SEGV_BNDERR"}, {4, "SEGV_PKUERR"}, {0},
};
static const struct constant mask_changes[] = {
    {0, "SIG_BLOCK"}, {1, "SIG_UNBLOCK"}, {2, "SIG_SETMASK"}, {0},
};
static const struct constant socket_bits[] = {
    {0x80000, "SOCK_CLOEXEC"}, {0x800, "SOCK_NONBLOCK"}, {0},
};
static const struct constant socket_levels[] = {
    {0, "SOL_IP"}, {1, "SOL_SOCKET"}, {6, "SOL_TCP"}, {17, "SOL_UDP"}, {41, "SOL_IPV6"},
    {255, "SOL_RAW"}, {263, "SOL_PACKET"}, {270, "SOL_NETLINK"}, {0},
};
static const struct constant socket_options[] = {
    {1, "SO_DEBUG"}, {2, "SO_REUSEADDR"}, {3, "SO_TYPE"}, {4, "SO_ERROR"}, {5, "SO_DONTROUTE"},
    {6, "SO_BROADCAST"}, {7, "SO_SNDBUF"}, {8, "SO_RCVBUF"}, {9, "SO_KEEPALIVE"},
    {10, "SO_OOBINLINE"}, {11, "SO_NO_CHECK"}, {12, "SO_PRIORITY"}, {13, "SO_LINGER"},
    {14, "SO_BSDCOMPAT"}, {15, "SO_REUSEPORT"}, {16, "SO_PASSCRED"}, {17, "SO_PEERCRED"},
    {18, "SO_RCVLOWAT"}, {19, "SO_SNDLOWAT"}, {20, "SO_RCVTIMEO_OLD"}, {21, "SO_SNDTIMEO_OLD"},
    {25, "SO_BINDTODEVICE"}, {26, "SO_ATTACH_FILTER"}, {29, "SO_TIMESTAMP_OLD"},
    {30, "SO_ACCEPTCONN"}, {31, "SO_PEERSEC"}, {32, "SO_SNDBUFFORCE"}, {33, "SO_RCVBUFFORCE"},
    {36, "SO_MARK"}, {38, "SO_PROTOCOL"}, {39, "SO_DOMAIN"}, {0},
};
static const struct constant socket_types[] = {
    {1, "SOCK_STREAM"}, {2, "SOCK_DGRAM"}, {3, "SOCK_RAW"}, {4, "SOCK_RDM"}, {5, "SOCK_SEQPACKET"},
    {6, "SOCK_DCCP"}, {10, "SOCK_PACKET"}, {0},
};
static const struct constant splice_bits[] = {
    {1, "SPLICE_F_MOVE"}, {2, "SPLICE_F_NONBLOCK"}, {4, "SPLICE_F_MORE"}, {8, "SPLICE_F_GIFT"}, {0},
};
static const struct constant statx_bits[] = {
    {0xfff, "STATX_ALL"}, {0x7ff, "STATX_BASIC_STATS"}, {1, "STATX_TYPE"}, {2, "STATX_MODE"},
    {4, "STATX_NLINK"}, {8, "STATX_UID"}, {0x10, "STATX_GID"}, {0x20, "STATX_ATIME"},
    {0x40, "STATX_MTIME"}, {0x80, "STATX_CTIME"}, {0x100, "STATX_INO"}, {0x200, "STATX_SIZE"},
    {0x400, "STATX_BLOCKS"}, {0x800, "STATX_BTIME"}, {0x1000, "STATX_MNT_ID"},
    {0x2000, "STATX_DIOALIGN"}, {0},
};
static const struct constant sync_range_bits[] = {
    {1, "SYNC_FILE_RANGE_WAIT_BEFORE"}, {2, "SYNC_FILE_RANGE_WRITE"},
    {4, "SYNC_FILE_RANGE_WAIT_AFTER"}, {0},
};
static const struct constant tcp_options[] = {
    {1, "TCP_NODELAY"}, {2, "TCP_MAXSEG"}, {3, "TCP_CORK"}, {4, "TCP_KEEPIDLE"},
    {5, "TCP_KEEPINTVL"}, {6, "TCP_KEEPCNT"}, {7, "TCP_SYNCNT"}, {8, "TCP_LINGER2"},
    {9, "TCP_DEFER_ACCEPT"}, {10, "TCP_WINDOW_CLAMP"}, {11, "TCP_INFO"}, {12, "TCP_QUICKACK"},
    {13, "TCP_CONGESTION"}, {18, "TCP_USER_TIMEOUT"}, {23, "TCP_FASTOPEN"},
    {25, "TCP_NOTSENT_LOWAT"}, {30, "TCP_FASTOPEN_CONNECT"}, {0},
};
static const struct constant timer_bits[] = {{1, "TIMER_ABSTIME"}, {0}};
static const struct constant timerfd_bits[] = {
    {1, "TFD_TIMER_ABSTIME"}, {2, "TFD_TIMER_CANCEL_ON_SET"}, {0x80000, "TFD_CLOEXEC"},
    {0x800, "TFD_NONBLOCK"}, {0},
};
static const struct constant wait_bits[] = {
    {1, "WNOHANG"}, {4, "WEXITED"}, {2, "WSTOPPED"}, {8, "WCONTINUED"}, {0x1000000, "WNOWAIT"},
    {0x80000000, "__WCLONE"}, {0x40000000, "__WALL"}, {0x20000000, "__WNOTHREAD"}, {0},
};
/* clang-format on */

/* The bits of `mask` hold one of `choices`, and the others are flags. */
static const struct set {
    const struct constant *choices;
    uint32_t mask;
    const struct constant *bits, *arm64_bits;
    const char *none; /* for 0, if not "0" */
    const struct constant *more_choices;
} sets[SET_COUNT] = {
    [SET_ACCESS] = {.bits = access_bits, .none = "F_OK"},
    [SET_ADDRESS_FAMILY] = {.choices = families, UINT32_MAX},
    [SET_ARCH_PRCTL] = {.choices = arch_requests, UINT32_MAX},
    [SET_AT] = {.bits = at_bits},
    [SET_AT_ACCESS] = {.bits = at_access_bits},
    [SET_AT_STATX] = {.choices = at_syncs, 0x6000, at_bits},
    [SET_CLOCK] = {.choices = clocks, UINT32_MAX},
    [SET_CLONE] = {.bits = clone_bits},
    [SET_CLOSE_RANGE] = {.bits = close_range_bits},
    [SET_EPOLL_CREATE] = {.bits = epoll_bits},
    [SET_EPOLL_OPERATION] = {.choices = epoll_operations, UINT32_MAX},
    [SET_EVENTFD] = {.bits = eventfd_bits},
    [SET_FADVISE] = {.choices = file_advice, UINT32_MAX},
    [SET_FALLOCATE] = {.bits = fallocate_bits},
    [SET_FCNTL] = {.choices = fcntl_commands, UINT32_MAX},
    [SET_FD_FLAGS] = {.bits = fd_bits},
    [SET_FLOCK] = {.bits = flock_bits},
    [SET_FUTEX] = {.choices = futex_operations, 0xff, futex_bits},
    [SET_FUTEX_MATCH] = {.choices = futex_matches, UINT32_MAX},
    [SET_ID_TYPE] = {.choices = id_types, UINT32_MAX},
    [SET_INOTIFY_INIT] = {.bits = inotify_bits},
    [SET_IOCTL] = {.choices = ioctl_requests, UINT32_MAX},
    [SET_IP_OPTION] = {.choices = ip_options, UINT32_MAX},
    [SET_IP_PROTOCOL] = {.choices = ip_protocols, UINT32_MAX},
    [SET_IPV6_OPTION] = {.choices = ipv6_options, UINT32_MAX},
    [SET_ITIMER] = {.choices = itimers, UINT32_MAX},
    [SET_MADVISE] = {.choices = memory_advice, UINT32_MAX},
    [SET_MAP] = {.choices = map_types, 0xf, map_bits},
    [SET_MEMFD] = {.bits = memfd_bits},
    [SET_MESSAGE] = {.bits = message_bits},
    [SET_MREMAP] = {.bits = mremap_bits},
    [SET_MSYNC] = {.bits = msync_bits},
    [SET_NETLINK_PROTOCOL] = {.choices = netlink_protocols, UINT32_MAX},
    [SET_OPEN] = {.choices = open_modes, 3, open_bits_x86, open_bits_arm64},
    [SET_OPEN_BITS] = {.bits = open_bits_x86, open_bits_arm64},
    [SET_PRCTL] = {.choices = prctl_options, UINT32_MAX},
    [SET_PRIORITY] = {.choices = priority_subjects, UINT32_MAX},
    [SET_PROTECTION] = {.bits = protection_bits, .none = "PROT_NONE"},
    [SET_RANDOM] = {.bits = random_bits},
    [SET_RENAME] = {.bits = rename_bits},
    [SET_RESOURCE] = {.choices = resources, UINT32_MAX},
    [SET_RUSAGE] = {.choices = usage_subjects, UINT32_MAX},
    [SET_SEEK] = {.choices = seek_origins, UINT32_MAX},
    [SET_SHUTDOWN] = {.choices = shutdown_sides, UINT32_MAX},
    [SET_SIGNAL_CODE] = {.choices = signal_codes, UINT32_MAX},
    [SET_SIGNAL_CODE_CHILD] = {.choices = child_codes, UINT32_MAX, .more_choices = signal_codes},
    [SET_SIGNAL_CODE_SEGV] = {.choices = segv_codes, UINT32_MAX, .more_choices = signal_codes},
    [SET_SIGNAL_MASK] = {.choices = mask_changes, UINT32_MAX},
    [SET_SOCKET_BITS] = {.bits = socket_bits},
    [SET_SOCKET_LEVEL] = {.choices = socket_levels, UINT32_MAX},
    [SET_SOCKET_OPTION] = {.choices = socket_options, UINT32_MAX},
    [SET_SOCKET_TYPE] = {.choices = socket_types, 0xf, socket_bits},
    [SET_SPLICE] = {.bits = splice_bits},
    [SET_STATX_MASK] = {.bits = statx_bits},
    [SET_SYNC_RANGE] = {.bits = sync_range_bits},
    [SET_TCP_OPTION] = {.choices = tcp_options, UINT32_MAX},
    [SET_TIMER] = {.bits = timer_bits},
    [SET_TIMERFD] = {.bits = timerfd_bits},
    [SET_WAIT] = {.bits = wait_bits},
};

enum linux_architecture linux_architecture(const char *name)
{
    return strcmp(name, "aarch64") == 0 ? LINUX_ARM64 : LINUX_X86;
}

static const char *find_choice(const struct constant *choice, uint32_t value)
{
    for (; choice && choice->name; choice++)
        if (choice->value == value)
            return choice->name;
    return NULL;
}

void linux_write_constant(enum linux_set which, enum linux_architecture architecture,
                          uint32_t value, struct buffer *out)
{
    const struct set *set = &sets[which];
    const char *choice = find_choice(set->choices, value & set->mask), *separator = "";
    if (choice || (choice = find_choice(set->more_choices, value))) {
        buffer_add_string(out, choice);
        value &= ~set->mask;
        separator = "|";
    }
    const struct constant *bit =
        architecture == LINUX_ARM64 && set->arm64_bits ? set->arm64_bits : set->bits;
    for (; bit && bit->name; bit++) {
        if ((value & bit->value) != bit->value)
            continue;
        buffer_printf(out, "%s%s", separator, bit->name);
        value &= ~bit->value;
        separator = "|";
    }
    if (value != 0)
        buffer_printf(out, "%s%#" PRIx32, separator, value);
    else if (!*separator)
        buffer_add_string(out, set->none ? set->none : "0");
}

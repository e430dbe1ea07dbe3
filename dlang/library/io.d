/* Block I/O and files: the arguments of the io and fsinfo providers, and fds[]. */

#pragma D recorded

typedef struct bufinfo {
    int b_flags;
    size_t b_bcount;
    caddr_t b_addr;
    uint64_t b_lblkno, b_blkno;
    size_t b_resid, b_bufsize;
    int b_error;
    dev_t b_edev;
} bufinfo_t;

typedef struct devinfo {
    int dev_major, dev_minor, dev_instance;
    string dev_name, dev_statname, dev_pathname;
} devinfo_t;

typedef struct fileinfo {
    string fi_name, fi_dirname, fi_pathname;
    offset_t fi_offset;
    string fi_fs, fi_mount;
    int fi_oflags;
    string fi_protocol, fi_local, fi_remote;
    pid_t fi_peerpid;
} fileinfo_t;

/* b_flags */
enum {
    B_BUSY = 0x1, B_DONE = 0x2, B_ERROR = 0x4, B_PAGEIO = 0x10, B_PHYS = 0x20, B_READ = 0x40,
    B_WRITE = 0x100, B_ASYNC = 0x400
};

/* open() flags, as on x86-64. */
enum {
    O_RDONLY = 0, O_WRONLY = 1, O_RDWR = 2, O_ACCMODE = 3, O_CREAT = 0100, O_EXCL = 0200,
    O_NOCTTY = 0400, O_TRUNC = 01000, O_APPEND = 02000, O_NONBLOCK = 04000, O_NDELAY = 04000,
    O_DSYNC = 010000, O_ASYNC = 020000, O_DIRECT = 040000, O_LARGEFILE = 0100000,
    O_DIRECTORY = 0200000, O_NOFOLLOW = 0400000, O_NOATIME = 01000000, O_CLOEXEC = 02000000,
    O_SYNC = 04010000, O_RSYNC = 04010000, O_PATH = 010000000, O_TMPFILE = 020200000
};

enum { AT_FDCWD = -100, SEEK_SET = 0, SEEK_CUR = 1, SEEK_END = 2 };

enum {
    PROT_NONE = 0, PROT_READ = 1, PROT_WRITE = 2, PROT_EXEC = 4,
    MAP_SHARED = 1, MAP_PRIVATE = 2, MAP_FIXED = 0x10, MAP_ANONYMOUS = 0x20, MAP_ANON = 0x20
};

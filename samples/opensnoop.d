/* Each file that is opened, with the descriptor or the error. */

#pragma D option quiet
#pragma D option defaultargs
#pragma D option strsize=4k
/* arm64 has neither open nor creat. */
#pragma D option zdefs

/* With the argument 1, each line starts with its time. Without it, no wall clock is needed. */
inline int64_t NOW = $1 ? walltimestamp : 0;

BEGIN /$1/ { printf("%-27s ", "TIME"); }
BEGIN { printf("%6s %7s %-16s %4s %4s %s\n", "UID", "PID", "COMMAND", "FD", "ERR", "PATH"); }

syscall::open:entry, syscall::creat:entry { self->path = arg0; }
syscall::openat:entry, syscall::openat2:entry { self->path = arg1; }

syscall::open:return, syscall::creat:return, syscall::openat:return, syscall::openat2:return
/self->path/
{
    if ($1)
        printf("%Y.%06d ", NOW, NOW / 1000 % 1000000);
    printf("%6d %7d %-16s %4d %4d %s\n", uid, pid, execname, (int)arg0, errno,
        copyinstr(self->path));
    self->path = 0;
}

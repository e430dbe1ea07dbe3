/* System calls that fail, counted by program, call and error. */

#pragma D option quiet

BEGIN
{
    name[EPERM] = "EPERM"; name[ENOENT] = "ENOENT";
    name[ESRCH] = "ESRCH"; name[EINTR] = "EINTR";
    name[EIO] = "EIO"; name[ENXIO] = "ENXIO";
    name[E2BIG] = "E2BIG"; name[ENOEXEC] = "ENOEXEC";
    name[EBADF] = "EBADF"; name[ECHILD] = "ECHILD";
    name[EAGAIN] = "EAGAIN"; name[ENOMEM] = "ENOMEM";
    name[EACCES] = "EACCES"; name[EFAULT] = "EFAULT";
    name[EBUSY] = "EBUSY"; name[EEXIST] = "EEXIST";
    name[EXDEV] = "EXDEV"; name[ENODEV] = "ENODEV";
    name[ENOTDIR] = "ENOTDIR"; name[EISDIR] = "EISDIR";
    name[EINVAL] = "EINVAL"; name[ENFILE] = "ENFILE";
    name[EMFILE] = "EMFILE"; name[ENOTTY] = "ENOTTY";
    name[EFBIG] = "EFBIG"; name[ENOSPC] = "ENOSPC";
    name[ESPIPE] = "ESPIPE"; name[EROFS] = "EROFS";
    name[EPIPE] = "EPIPE"; name[ERANGE] = "ERANGE";
    name[ENAMETOOLONG] = "ENAMETOOLONG"; name[ENOSYS] = "ENOSYS";
    name[ENOTEMPTY] = "ENOTEMPTY"; name[ELOOP] = "ELOOP";
    name[ENODATA] = "ENODATA"; name[ENOTSOCK] = "ENOTSOCK";
    name[EOPNOTSUPP] = "EOPNOTSUPP"; name[EADDRINUSE] = "EADDRINUSE";
    name[EADDRNOTAVAIL] = "EADDRNOTAVAIL"; name[ENETUNREACH] = "ENETUNREACH";
    name[ECONNRESET] = "ECONNRESET"; name[ENOTCONN] = "ENOTCONN";
    name[ETIMEDOUT] = "ETIMEDOUT"; name[ECONNREFUSED] = "ECONNREFUSED";
    name[EHOSTUNREACH] = "EHOSTUNREACH"; name[EINPROGRESS] = "EINPROGRESS";
    name[ESTALE] = "ESTALE"; name[EDQUOT] = "EDQUOT";
}

/* Errors from 512 up stay inside the kernel: the call is restarted. */
syscall:::return
/errno != 0 && errno < 512 && probefunc != "rt_sigreturn"/
{
    @failures[execname, probefunc, errno, name[errno] != NULL ? name[errno] : "-"] = count();
}

/* In captures of dtrec 0.1, an interrupted call's EINTR shows only when the handler returns. */
syscall:::return /errno >= 512/ { self->interrupted = probefunc; }

syscall:::return
/errno == EINTR && probefunc == "rt_sigreturn" && self->interrupted != NULL/
{
    @failures[execname, self->interrupted, errno, "EINTR"] = count();
    self->interrupted = NULL;
}

END
{
    printf("%-16s %-20s %5s %-14s %10s\n", "COMMAND", "CALL", "ERRNO", "NAME", "COUNT");
    printa("%-16s %-20s %5d %-14s %@10d\n", @failures);
}

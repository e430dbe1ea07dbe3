/* System calls that fail. Errors from 512 up stay inside the kernel. */

#pragma D option quiet

syscall:::return
/errno != 0 && errno < 512 && probefunc != "rt_sigreturn"/
{
    @failures[procname, probefunc, errno] = count();
}

/* In captures of dtrec 0.1, an interrupted call's EINTR shows only when the handler returns. */
syscall:::return /errno >= 512/ { self->interrupted = probefunc; }

syscall:::return
/errno == EINTR && probefunc == "rt_sigreturn" && self->interrupted != NULL/
{
    @failures[procname, self->interrupted, errno] = count();
    self->interrupted = NULL;
}

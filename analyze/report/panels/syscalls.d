/*
 * How many nanoseconds system calls take, by call and in columns of $step nanoseconds. Calls that
 * wait for others are kept apart, since an idle thread spends all its time in one.
 */

#pragma D option quiet

inline int waits[string call] =
    call == "epoll_wait" || call == "epoll_pwait" || call == "epoll_pwait2" || call == "poll" ||
    call == "ppoll" || call == "select" || call == "pselect6" || call == "futex" ||
    call == "futex_waitv" || call == "nanosleep" || call == "clock_nanosleep" || call == "pause" ||
    call == "restart_syscall" || call == "wait4" || call == "waitid" || call == "accept" ||
    call == "accept4" || call == "recvfrom" || call == "recvmsg" || call == "recvmmsg" ||
    call == "rt_sigsuspend" || call == "rt_sigtimedwait" || call == "io_getevents" ||
    call == "io_pgetevents" || call == "io_uring_enter" || call == "msgrcv" || call == "semop" ||
    call == "semtimedop" || call == "mq_timedreceive";
inline int reads[string call] = call == "read" || call == "readv";

/* Each slow call takes a row, and a thread has time for only so many of these. */
inline int64_t slow = $step / 100;

self int reads_stream;

BEGIN { start = timestamp; }

syscall:::entry { self->entered = timestamp; self->call = probefunc; }

/* Optional: a read waits for others unless it is from a file. */
syscall::read:entry, syscall::readv:entry
{
    this->fs = fds[arg0].fi_fs;
    self->reads_stream = this->fs == "sockfs" || this->fs == "pipefs" || this->fs == "devpts" ||
                         this->fs == "anon_inodefs" || this->fs == "devtmpfs";
}

/* The census finds the calls that began before the capture, if it has one. */
census:::
/pid != 0 && !self->entered && args[0]->cs_call != "" && args[0]->cs_state != SRUN/
{
    self->entered = timestamp - (args[0]->cs_waited > 0 ? args[0]->cs_waited : 0);
    self->call = args[0]->cs_call;
    self->reads_stream = args[0]->cs_sname == 'S';
}

syscall:::return
/self->entered/
{
    this->ns = timestamp - self->entered;
    @columns[(timestamp - start) / $step] = quantize(this->ns);
    if (waits[probefunc] || (reads[probefunc] && self->reads_stream)) {
        @wait_total[probefunc] = sum(this->ns);
        @wait_calls[probefunc] = count();
        @wait_median[probefunc] = percentile(this->ns, 50);
        @wait_p99[probefunc] = percentile(this->ns, 99);
        @wait_longest[probefunc] = max(this->ns);
        @wait_latency[probefunc] = quantize(this->ns);
    } else {
        @total[probefunc] = sum(this->ns);
        @calls[probefunc] = count();
        @median[probefunc] = percentile(this->ns, 50);
        @p99[probefunc] = percentile(this->ns, 99);
        @longest[probefunc] = max(this->ns);
        @latency[probefunc] = quantize(this->ns);
        if (this->ns >= slow)
            @slowest[(int64_t)(self->entered - start), procname, tid, probefunc] = max(this->ns);
    }
}

syscall:::return { self->entered = 0; }

census:::unfinished
/self->entered/
{
    this->ns = timestamp - self->entered;
    this->call = strjoin(self->call, " (unfinished)");
    if (waits[self->call] || (reads[self->call] && self->reads_stream)) {
        @wait_total[this->call] = sum(this->ns);
        @wait_calls[this->call] = count();
        @wait_longest[this->call] = max(this->ns);
    } else {
        @total[this->call] = sum(this->ns);
        @calls[this->call] = count();
        @longest[this->call] = max(this->ns);
        if (this->ns >= slow)
            @slowest[(int64_t)(self->entered - start), procname, tid, this->call] = max(this->ns);
    }
}

syscall:::entry
/probefunc == "exit" || probefunc == "exit_group"/
{
    self->entered = self->reads_stream = 0;
    self->call = NULL;
}

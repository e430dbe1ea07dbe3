/*
 * A broad recording, for when the question is not yet known. The other scripts here replay over it.
 *
 *     sudo dtrec -s blackbox.d --last 60s -o /var/tmp/incident
 *
 * Replayed by itself, it counts the events of each provider.
 */

#pragma D option quiet
#pragma D option allfds

syscall:::,
sched:::wakeup, sched:::enqueue, sched:::off-cpu, sched:::on-cpu, sched:::throttled,
io:::start, io:::done, io:::wait-start, io:::wait-done, fsinfo:::read, fsinfo:::write,
tcp:::send, tcp:::receive, tcp:::retransmit, tcp:::state-change,
tcp:::connect-request, tcp:::connect-established, tcp:::connect-refused,
tcp:::accept-established, tcp:::accept-refused,
udp:::send, udp:::receive,
proc:::create, proc:::lwp-create, proc:::start, proc:::lwp-start, proc:::lwp-exit, proc:::exit,
proc:::exec, proc:::exec-success, proc:::exec-failure, proc:::oom-kill,
proc:::signal-send, proc:::signal-discard, proc:::signal-handle,
vminfo:::as_fault, vminfo:::maj_fault, vminfo:::pgpgin, vminfo:::pgpgout
{
    @events[probeprov] = count();
}

/*
 * A hang makes no events, so the census says what every thread is waiting for. A variable is enough
 * to have a fact recorded, and keeps it out of this script's output.
 */
census:::, sched:::long-wait
{
    @events[probeprov] = count();
    this->kernel = stack(100);
    this->user = jstack(100);
    this->resident = curpsinfo->pr_rssize;
}

profile-99
/pid != 0/
{
    @events[probeprov] = count();
    this->kernel = stack(100);
    this->user = jstack(100);
    this->resident = curpsinfo->pr_rssize;
    this->priority = curlwpsinfo->pr_pri;
}

/* `allfds` takes the descriptors that a call is given. These are the ones that it makes. */
syscall::open*:return, syscall::creat:return, syscall::dup*:return, syscall::fcntl:return,
syscall::socket:return, syscall::accept*:return, syscall::epoll_create*:return,
syscall::eventfd*:return
/arg0 >= 0/
{
    this->path = fds[arg0].fi_pathname;
}

syscall::dup2:entry, syscall::dup3:entry
{
    this->path = fds[arg1].fi_pathname;
}

/* Where a signal that kills found the thread, and where a fault did, even if it is handled. */
proc:::signal-handle
/arg2 == 0 || arg0 == SIGSEGV || arg0 == SIGBUS || arg0 == SIGILL || arg0 == SIGFPE ||
    arg0 == SIGABRT || arg0 == SIGTRAP || arg0 == SIGSYS/
{
    this->user = jstack(100);
}

/*
 * The clauses below copy small pieces of memory. `replaying` is set only in the analyzer, so the
 * recorder takes them, and a replay of this script is not troubled by a program's bad pointers.
 */
BEGIN
{
    replaying = 1;
}

/* perror() writes to a duplicate of stderr, and then closes that. */
syscall::dup:entry
/!replaying && arg0 == 2/
{
    self->duplicate = -1;
}

syscall::dup:return
/self->duplicate == -1/
{
    self->duplicate = arg0 > 0 ? arg0 : 0;
}

syscall::close:entry
{
    self->duplicate = 0;
}

syscall::write:entry
/!replaying && (arg0 == 2 || (self->duplicate && arg0 == self->duplicate))/
{
    this->text = copyinstr(arg1, arg2);
}

syscall::writev:entry
/!replaying && arg0 == 2 && arg2 > 0/
{
    this->parts = (struct iovec *)copyin(arg1, sizeof(struct iovec));
    this->text = copyinstr((uintptr_t)this->parts->iov_base, this->parts->iov_len);
}

syscall::writev:entry
/!replaying && arg0 == 2 && arg2 > 1/
{
    this->parts = (struct iovec *)copyin(arg1 + sizeof(struct iovec), sizeof(struct iovec));
    this->text = copyinstr((uintptr_t)this->parts->iov_base, this->parts->iov_len);
}

syscall::writev:entry
/!replaying && arg0 == 2 && arg2 > 2/
{
    this->parts = (struct iovec *)copyin(arg1 + 2 * sizeof(struct iovec), sizeof(struct iovec));
    this->text = copyinstr((uintptr_t)this->parts->iov_base, this->parts->iov_len);
}

syscall::connect:entry, syscall::bind:entry
/!replaying && arg2 <= 128/
{
    this->bytes = copyin(arg1, arg2);
}

syscall::sendto:entry
/!replaying && arg4 != 0 && arg5 <= 128/
{
    this->bytes = copyin(arg4, arg5);
}

syscall::accept*:entry, syscall::getsockname:entry, syscall::getpeername:entry
/!replaying && arg1 != 0/
{
    self->address = arg1;
    self->size = arg2;
    self->room = *(socklen_t *)copyin(arg2, sizeof(socklen_t));
}

syscall::recvfrom:entry
/!replaying && arg4 != 0/
{
    self->address = arg4;
    self->size = arg5;
    self->room = *(socklen_t *)copyin(arg5, sizeof(socklen_t));
}

syscall::accept*:return, syscall::getsockname:return, syscall::getpeername:return,
syscall::recvfrom:return
/self->address && arg0 >= 0/
{
    this->size = *(socklen_t *)copyin(self->size, sizeof(socklen_t));
    this->bytes = copyin(self->address, this->size * (this->size <= self->room));
}

syscall::accept*:return, syscall::getsockname:return, syscall::getpeername:return,
syscall::recvfrom:return
{
    self->address = self->size = self->room = 0;
}

syscall::nanosleep:entry
/!replaying/
{
    this->bytes = copyin(arg0, sizeof(struct timespec));
}

syscall::clock_nanosleep:entry
/!replaying/
{
    this->bytes = copyin(arg2, sizeof(struct timespec));
}

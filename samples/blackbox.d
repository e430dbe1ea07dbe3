/*
 * A broad recording, for when the question is not yet known. The other scripts here replay over it.
 *
 *     sudo dtrec -s blackbox.d --last 60s -o /var/tmp/incident
 *
 * Replayed by itself, it counts the events of each provider.
 */

#pragma D option quiet

syscall:::,
sched:::wakeup, sched:::enqueue, sched:::off-cpu, sched:::on-cpu,
io:::start, io:::done, fsinfo:::read, fsinfo:::write,
tcp:::send, tcp:::receive, tcp:::retransmit,
tcp:::connect-request, tcp:::connect-established, tcp:::connect-refused, tcp:::accept-established,
proc:::create, proc:::exec-success, proc:::exit, proc:::signal-send, proc:::signal-handle,
vminfo:::as_fault, vminfo:::maj_fault, vminfo:::pgpgin, vminfo:::pgpgout
{
    @events[probeprov] = count();
}

/*
 * A hang makes no events, so the census says what every thread is waiting for. A variable is enough
 * to have the stacks recorded, and keeps them out of this script's output.
 */
census:::, profile-99
/pid != 0/
{
    @events[probeprov] = count();
    this->kernel = stack(100);
    this->user = ustack(100);
}

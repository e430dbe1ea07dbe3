/*
 * Threads that hold a CPU and have nothing to show for it. Each sample adds heat, and whatever a
 * busy but useful thread does takes some away: sleeping, sending, using files, taking new memory.
 * A command that computes and then ends well has done its job, and is only a lead.
 */

#pragma D option quiet

inline int64_t LEAST = 1500000000;
inline int64_t RELIEF = 3000000; /* of heat, for each sign of progress */

self int64_t heat, signs;

sched:::off-cpu { self->signs += curlwpsinfo->pr_state == SSLEEP; }

/* Optional: a real pause. */
sched:::long-wait /args[1]->cs_sname == 'S' && arg0 >= 50000000/ { self->heat = 0; }

/* Optional: packets. */
tcp:::send, udp:::send { self->signs++; }

/* Optional: files, other than /dev/null and its kin. */
fsinfo:::read, fsinfo:::write { self->signs += args[1] > 0 && args[0]->fi_dirname != "/dev"; }

$sampler
/pid != 0/
{
    this->relief = self->signs * RELIEF;
    self->heat = (self->heat > this->relief ? self->heat - this->relief : 0) + $period;
    self->signs = 0;
}

/* Optional: variables of threads that are gone. */
proc:::lwp-exit { self->heat = self->signs = 0; }

$sampler /pid != 0 && self->heat >= LEAST/ { @hot = count(); }

/* Closer look. */

self int64_t began, spent, resident, noted;
int is_command[pid_t];

$sampler
/pid != 0 && self->heat <= $period/
{
    self->began = timestamp;
    self->spent = self->noted = 0;
}
$sampler /pid != 0/ { self->spent += $period; }

/* Optional: memory. */
$sampler
/pid != 0 && curpsinfo->pr_rssize > self->resident + 4096/
{
    self->resident = curpsinfo->pr_rssize;
    self->heat = 0;
}

$sampler
/pid != 0 && self->heat >= LEAST/
{
    this->is_hog = 1;
    printf("found %d %d %d: CPU of %d\n", self->spent, 1, self->began, pid);
    printf("says: is hogging a CPU: it ran for %d ns of %d ns, with next to no sleep or I/O\n",
           self->spent, timestamp - self->began + $period);
}

/* Optional: stacks. The last samples may be of what the thread did next. So a stack is noted each
 * time that the run has doubled, and the one before the latest is shown. */
$sampler /pid != 0 && self->spent == $period/ { self->earlier = self->later = jstack(); }
$sampler
/pid != 0 && self->spent >= LEAST / 8 && self->spent >= 2 * self->noted/
{
    self->earlier = self->later;
    self->later = jstack();
    self->noted = self->spent;
}
proc:::lwp-exit { self->earlier = self->later = 0; }
$sampler
/pid != 0 && this->is_hog/
{
    printf("under: %k\n", self->earlier);
    printf("next: --tid %d -n '$sampler /pid != 0/ { @[jstack(12)] = count(); }'\n", tid);
}

$sampler
/pid != 0 && this->is_hog/
{
    printf("next: --why %d --from %u --to %u\n", tid, self->began, timestamp);
}

/* Optional: commands that end well. */
proc:::exec-success { is_command[pid] = 1; }
proc:::exit
/is_command[pid] && arg0 == CLD_EXITED && arg1 == 0/
{
    printf("doubted: CPU of %d\n", pid);
}
proc:::exit { is_command[pid] = 0; }

/* Optional: variables of threads that are gone. */
proc:::lwp-exit { self->began = self->spent = self->resident = self->noted = 0; }

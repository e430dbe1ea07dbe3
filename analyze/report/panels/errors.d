/* System calls that fail. Errors from 512 up stay inside the kernel. */

#pragma D option quiet

syscall:::return /errno != 0 && errno < 512/ { @failures[procname, probefunc, errno] = count(); }

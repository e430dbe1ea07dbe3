/*
 * Where each thread is waiting, and for how long it has been. Attach it to a process that hangs:
 *
 *     sudo dtrec -s stuck.d --tree -p PID -d 1s -o stuck.dtr
 */

#pragma D option quiet

census:::closing, census:::window
/pid != 0 && (args[0]->cs_call != "" || args[0]->cs_sname == 'D')/
{
    this->call = args[0]->cs_call != "" ? args[0]->cs_call : "the kernel";
    this->file = args[0]->cs_fd >= 0 ? args[1]->fi_pathname : args[0]->cs_path;
    printf("%s %d/%d is in %s%s%s for %d ms, state %c", execname, pid, tid, this->call,
        this->file != "" ? " on " : "", this->file, args[0]->cs_waited / 1000000, args[0]->cs_sname);
    stack();
    jstack();
    printf("\n");
}

/*
 * A dying process's last second: what it wrote to stderr, the calls that failed, where it was when
 * it ended, and how it ended.
 *
 *     sudo dtrec -s lastwords.d --last 1s --tree -p PID -o lastwords.dtr
 *     dtanalyze lastwords.dtr
 *
 * Whenever a process of the tree fails or is killed, a capture is written.
 */
#pragma D option quiet
#pragma D option strsize=1k

syscall::write:entry
/arg0 == 2/
{
    self->text = arg1;
}

syscall::write:return
/self->text && arg0 > 0/
{
    this->text = copyinstr(self->text, arg0);
    printf("%s[%d] stderr: %s%s", procname, pid, this->text,
        this->text != "" && this->text[strlen(this->text) - 1] == '\n' ? "" : "\n");
}

syscall::write:return
{
    self->text = 0;
}

syscall:::return
/errno != 0/
{
    @failed[procname, pid, probefunc, errno] = count();
}

syscall::exit_group:entry
/arg0 != 0/
{
    printf("%s[%d] calls exit(%d) at", procname, pid, arg0);
    jstack();
}

proc:::signal-handle
/args[0] == SIGSEGV || args[0] == SIGBUS || args[0] == SIGILL || args[0] == SIGFPE ||
    args[0] == SIGABRT || args[0] == SIGTERM || args[0] == SIGKILL/
{
    printf("%s[%d] takes signal %d at", procname, pid, args[0]);
    jstack();
}

proc:::exit
/args[0] != CLD_EXITED || args[1] != 0/
{
    printf("%s[%d] %s %d\n", procname, pid,
        args[0] == CLD_EXITED ? "exited with status" : "was killed by signal", args[1]);
    snapshot();
}

END
{
    printa("%s[%d] %s failed with errno %d: %@d times\n", @failed);
}

/* Every built-in variable, subroutine, action and aggregating function of the release. */

syscall::openat:entry
{
    trace(timestamp); trace(walltimestamp); trace(vtimestamp); trace(cpu); trace(pid); trace(tid);
    trace(ppid); trace(uid); trace(gid); trace(execname); trace(errno); trace(id); trace(epid);
    trace(probeprov); trace(probemod); trace(probefunc); trace(probename); trace(curthread);
    trace(caller); trace(ucaller); trace(stackdepth); trace(ustackdepth); trace(ipl); trace(cwd);
    trace(root); trace(cgroup); trace(container); trace(zonename); trace(hostname); trace(execargs);
    trace(arg0); trace(arg1); trace(arg2); trace(arg3); trace(arg4); trace(arg5); trace(arg6);
    trace(arg7); trace(arg8); trace(arg9); trace(args[0]); trace(curpsinfo->pr_psargs);
    trace(curlwpsinfo->pr_lwpid); trace(curcpu->cpu_id); trace(fds[0].fi_pathname);
}

syscall::openat:entry
{
    this->p = alloca(16); trace(alloca(2)); trace(basename("a")); bcopy(this->p, this->p, 2);
    trace(cleanpath("a")); trace(copyin(2, 2)); trace(copyinstr(2)); trace(copyinstr(2, 2));
    copyinto(2, 2, this->p); trace(dirname("a")); trace(getmajor(2)); trace(getminor(2));
    trace(htons(2)); trace(htonl(2)); trace(htonll(2)); trace(ntohs(2)); trace(ntohl(2));
    trace(ntohll(2)); trace(index("a", "a")); trace(index("a", "a", 2)); trace(rindex("a", "a"));
    trace(rindex("a", "a", 2)); trace(inet_ntoa(this->p)); trace(inet_ntoa6(this->p));
    trace(inet_ntoa6(this->p, 2)); trace(inet_ntop(2, this->p)); trace(json("a", "a"));
    trace(link_ntop(2, this->p)); trace(lltostr(2)); trace(lltostr(2, 2)); trace(progenyof(2));
    trace(rand()); trace(speculation()); trace(strchr("a", 2)); trace(strrchr("a", 2));
    trace(strjoin("a", "a")); trace(strlen("a")); trace(strstr("a", "a")); trace(strtok("a", "a"));
    trace(strtoll("a")); trace(strtoll("a", 2)); trace(substr("a", 2)); trace(substr("a", 2, 2));
    trace(tolower("a")); trace(toupper("a")); stack(); stack(2); ustack(); ustack(2); ustack(2, 2);
    jstack(); jstack(2); jstack(2, 2); sym(2); func(2); mod(2); usym(2); ufunc(2); umod(2);
    uaddr(2);
}

syscall::openat:entry
{
    @count = count(); @sum = sum(arg0); @avg = avg(arg0); @min = min(arg0); @max = max(arg0);
    @stddev = stddev(arg0); @quantize = quantize(arg0); @weighted = quantize(arg0, 2);
    @linear = lquantize(arg0, 0, 8); @stepped = lquantize(arg0, 0, 8, 2, 3);
    @log = llquantize(arg0, 10, 0, 3, 10); @weighted_log = llquantize(arg0, 10, 0, 3, 10, 2);
    @median = percentile(arg0, 50);
}

syscall::openat:entry
{
    tracemem(this->p, 8); tracemem(this->p, 8, 4); print(pid); printf("%d", 1); printa(@count);
    printa("%@d", @count); clear(@count); trunc(@count); trunc(@count, 2); normalize(@count, 2);
    denormalize(@count); setopt("quiet"); setopt("aggsortpos", "0"); system("true"); freopen("");
    ftruncate(); snapshot(); exit(0);
}

syscall::openat:entry { speculate(1); }
syscall::openat:entry { commit(1); }
syscall::openat:entry { discard(1); }

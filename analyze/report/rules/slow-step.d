/* The step that a parallel job waits for: a process that runs on after its siblings are done. */

#pragma D option quiet

inline int64_t LEAST = 1000000000;
inline int64_t WORTH_A_MENTION = 200000000;
inline int LEAST_SIBLINGS = 2;

int64_t born[pid_t], began[pid_t], changed[pid_t], others[pid_t];
int running[pid_t], done[pid_t], was_parallel[pid_t], is_command[pid_t], is_piping[pid_t];
pid_t parent[pid_t];
string name[pid_t];

/* Optional: the commands of a shell's pipeline are one step. */
syscall::pipe*:entry /procname == "sh" || procname == "bash"/ { is_piping[pid] = 1; }

proc:::create
{
    if (!running[pid] && procname != "make" && procname != "ninja")
        began[pid] = done[pid] = others[pid] = was_parallel[pid] = 0;
    began[pid] = began[pid] ? began[pid] : timestamp;
    born[args[0]->pr_pid] = changed[pid] = timestamp;
    parent[args[0]->pr_pid] = pid;
    name[pid] = procname;
    was_parallel[pid] |= ++running[pid] > 1 && !is_piping[pid];
}

/* A server's workers run no program of their own. */
proc:::exec-success /born[pid]/ { is_command[pid] = 1; }

proc:::exit
/born[pid] && began[parent[pid]]/
{
    this->parent = parent[pid];
    this->life = timestamp - born[pid];
    this->whole = timestamp - began[this->parent];
    this->alone = running[this->parent] == 1 ? timestamp - changed[this->parent] : 0;
    this->siblings = done[this->parent];
    this->usual = this->siblings ? others[this->parent] / this->siblings : 0;
    this->is_slow = this->alone >= WORTH_A_MENTION && this->alone * 3 >= this->whole &&
                    was_parallel[this->parent] && this->siblings >= LEAST_SIBLINGS &&
                    this->life >= 3 * this->usual && is_command[pid] && arg0 == CLD_EXITED;
    if (--running[this->parent] == 0)
        is_piping[this->parent] = 0;
    done[this->parent]++;
    others[this->parent] += this->life;
    changed[this->parent] = timestamp;
}

proc:::exit
/this->is_slow/
{
    printf("found %d %d %d: step %d\n", this->alone, this->alone >= LEAST, born[pid], pid);
    printf("says: was the slow step of %s %d: it ran alone for %d ns of %d ns\n",
           name[this->parent], this->parent, this->alone, this->whole);
    printf("detail: command: %s\n", execargs);
    printf("detail: it took %d ns, and the %d other steps %d ns on average\n", this->life,
           this->siblings, this->usual);
    printf("next: --why %d --from %u --to %u\n", pid, born[pid], timestamp);
    printf("next: --pstree --pid %d\n", this->parent);
}

proc:::exit
{
    born[pid] = began[pid] = changed[pid] = others[pid] = parent[pid] = 0;
    running[pid] = done[pid] = was_parallel[pid] = is_command[pid] = is_piping[pid] = 0;
    name[pid] = NULL;
}

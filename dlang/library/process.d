/* Processes, threads, CPUs and signals: the arguments of the proc and sched providers. */

/* The input of the translators that answer from the event's own thread. */
struct __current;

#pragma D recorded

typedef struct psinfo {
    int pr_nlwp;
    pid_t pr_pid, pr_ppid, pr_pgid, pr_sid;
    uid_t pr_uid, pr_euid;
    gid_t pr_gid, pr_egid;
    uintptr_t pr_addr;
    string pr_fname, pr_psargs;
    int pr_argc;
    char pr_dmodel;
    size_t pr_rssize;
} psinfo_t;

typedef struct lwpsinfo {
    int pr_flag;
    id_t pr_lwpid;
    uintptr_t pr_addr, pr_wchan;
    char pr_stype, pr_state, pr_sname, pr_nice;
    short pr_syscall;
    int pr_pri;
    string pr_clname, pr_name;
    processorid_t pr_onpro;
} lwpsinfo_t;

typedef struct cpuinfo {
    processorid_t cpu_id;
    psetid_t cpu_pset;
    chipid_t cpu_chip;
    lgrp_id_t cpu_lgrp;
} cpuinfo_t;

typedef struct siginfo_facts {
    int si_signo, si_errno, si_code;
    pid_t si_pid;
    uid_t si_uid;
    uintptr_t si_addr;
    int si_status;
} siginfo_t;

enum { PR_MODEL_ILP32 = 1, PR_MODEL_LP64 = 2 };
enum { SSLEEP = 1, SRUN = 2, SZOMB = 3, SSTOP = 4, SIDL = 5, SONPROC = 6, SWAIT = 7 };

translator psinfo_t < struct __current *T > {
    pr_pid = pid;
    pr_ppid = ppid;
    pr_pgid = __pgid;
    pr_sid = __sid;
    pr_uid = uid;
    pr_euid = __euid;
    pr_gid = gid;
    pr_egid = __egid;
    pr_addr = (uintptr_t)curthread->group_leader;
    pr_nlwp = curthread->signal->nr_threads;
    pr_fname = __procname;
    pr_psargs = execargs;
    pr_dmodel = __is_32_bit ? PR_MODEL_ILP32 : PR_MODEL_LP64;
    pr_rssize = ((psinfo_t *)"curpsinfo")->pr_rssize;
};

/* A string cast to a recorded struct names the facts that hold its members. */
translator lwpsinfo_t < struct __current *T > {
    pr_flag = curthread->flags;
    pr_lwpid = tid;
    pr_addr = (uintptr_t)curthread;
    pr_state = ((lwpsinfo_t *)"curlwpsinfo")->pr_state;
    pr_sname = ((lwpsinfo_t *)"curlwpsinfo")->pr_sname;
    pr_nice = ((lwpsinfo_t *)"curlwpsinfo")->pr_nice;
    pr_pri = ((lwpsinfo_t *)"curlwpsinfo")->pr_pri;
    pr_name = __threadname;
    pr_onpro = cpu;
};

translator cpuinfo_t < struct __current *T > {
    cpu_id = cpu;
};

inline psinfo_t *curpsinfo = xlate <psinfo_t *> ((struct __current *)0);
inline lwpsinfo_t *curlwpsinfo = xlate <lwpsinfo_t *> ((struct __current *)0);
inline cpuinfo_t *curcpu = xlate <cpuinfo_t *> ((struct __current *)0);

/* These read kernel memory, so their ids are those of the initial namespaces. */
translator psinfo_t < struct task_struct *T > {
    pr_nlwp = T->signal->nr_threads;
    pr_pid = T->tgid;
    pr_ppid = T->real_parent->tgid;
    pr_uid = T->real_cred->uid.val;
    pr_euid = T->real_cred->euid.val;
    pr_gid = T->real_cred->gid.val;
    pr_egid = T->real_cred->egid.val;
    pr_addr = (uintptr_t)T->group_leader;
    pr_fname = T->group_leader->comm;
};

translator lwpsinfo_t < struct task_struct *T > {
    pr_flag = T->flags;
    pr_lwpid = T->pid;
    pr_addr = (uintptr_t)T;
    pr_nice = T->static_prio - 120;
    pr_pri = T->prio;
    pr_name = T->comm;
};

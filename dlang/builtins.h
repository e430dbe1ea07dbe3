/* What D predefines: variables, subroutines, actions and aggregating functions, one row each. */
#ifndef DLANG_BUILTINS_H
#define DLANG_BUILTINS_H

#include <stdint.h>

#include "base/thread_members.h"

/* What an event must carry, besides its time, CPU, thread and arguments. */
enum d_need {
    D_NEEDS_STACK = 1 << 0,
    D_NEEDS_USER_STACK = 1 << 1,
    D_NEEDS_VTIMESTAMP = 1 << 2,
    D_NEEDS_USER_MEMORY = 1 << 3, /* at the first operand */
    D_NEEDS_PSARGS = 1 << 4,
    D_NEEDS_CWD = 1 << 5,
    D_NEEDS_ROOT = 1 << 6,
    D_NEEDS_CGROUP = 1 << 7,
    D_NEEDS_ANCESTORS = 1 << 8,
    D_NEEDS_USER_MAPPINGS = 1 << 9,
    D_NEEDS_KERNEL_SYMBOLS = 1 << 10,
};

enum d_trait {
    D_RECORDS_DATA = 1 << 0,  /* an action that adds to the probe's line of output */
    D_ALTERS_SYSTEM = 1 << 1, /* it would change the traced system */
    D_RUNS_OUTSIDE = 1 << 2,  /* system() and freopen() */
    D_HAS_EFFECT = 1 << 3,    /* a subroutine that changes or depends on hidden state */
    D_IS_UNLISTED = 1 << 4,   /* completion does not offer it */
    D_MAY_GIVE_NULL = 1 << 5, /* a subroutine whose string may be NULL */
};

struct d_builtin {
    const char *name;
    const char *signature;              /* a variable's type, or "result(operand, [optional])" */
    uint32_t needs;                     /* enum d_need */
    uint32_t traits;                    /* enum d_trait */
    const struct thread_member *member; /* if it is a variable of the thread */
};

/*
 * arg0 to arg9 and args[] are D_NODE_ARGUMENT. The thread's variables, such as D_VAR_PID, come from
 * base/thread_members.h.
 */
#define D_THREAD_VARIABLE(id, ...) D_VAR_##id,
enum d_builtin_variable {
    D_VAR_TIMESTAMP,
    D_VAR_WALLTIMESTAMP,
    D_VAR_VTIMESTAMP,
    D_VAR_CPU,
    D_VAR_ERRNO,
    D_VAR_ID,
    D_VAR_EPID,
    D_VAR_PROBEPROV,
    D_VAR_PROBEMOD,
    D_VAR_PROBEFUNC,
    D_VAR_PROBENAME,
    D_VAR_CALLER,
    D_VAR_UCALLER,
    D_VAR_STACKDEPTH,
    D_VAR_USTACKDEPTH,
    D_VAR_IPL, /* always 0, as in DTrace for Linux */
    D_VAR_HOSTNAME,
    THREAD_MEMBERS(THREAD_SKIP, D_THREAD_VARIABLE) D_VAR_COUNT
};
#undef D_THREAD_VARIABLE

/*
 * Operands have the signature's types. Optional ones that were left out are absent. The operands
 * of stack(), ustack() and jstack() are constants; the first is the most frames.
 */
enum d_subroutine {
    D_SUB_ALLOCA,
    D_SUB_BASENAME,
    D_SUB_BCOPY,
    D_SUB_CLEANPATH,
    D_SUB_COPYIN,
    D_SUB_COPYINSTR,
    D_SUB_COPYINTO,
    D_SUB_COPYOUT,
    D_SUB_COPYOUTSTR,
    D_SUB_DIRNAME,
    D_SUB_GETMAJOR,
    D_SUB_GETMINOR,
    D_SUB_HTONS,
    D_SUB_HTONL,
    D_SUB_HTONLL,
    D_SUB_NTOHS,
    D_SUB_NTOHL,
    D_SUB_NTOHLL,
    D_SUB_INDEX,
    D_SUB_RINDEX,
    D_SUB_INET_NTOA,
    D_SUB_INET_NTOA6,
    D_SUB_INET_NTOP,
    D_SUB_JSON,
    D_SUB_LINK_NTOP,
    D_SUB_LLTOSTR,
    D_SUB_SIGNAME,
    D_SUB_SOCKADDR_NTOP,
    D_SUB_STRERROR,
    D_SUB_STRERRORNAME,
    D_SUB_SYSARG,
    D_SUB_PROGENYOF,
    D_SUB_RAND,
    D_SUB_SPECULATION,
    D_SUB_STRCHR,
    D_SUB_STRRCHR,
    D_SUB_STRJOIN,
    D_SUB_STRLEN,
    D_SUB_STRSTR,
    D_SUB_STRTOK, /* a first operand written as NULL is D_NODE_INTEGER 0 */
    D_SUB_STRTOLL,
    D_SUB_SUBSTR,
    D_SUB_TOLOWER,
    D_SUB_TOUPPER,
    /* These yield handles. As a statement, one is wrapped in D_ACTION_TRACE. */
    D_SUB_STACK,
    D_SUB_USTACK,
    D_SUB_JSTACK,
    D_SUB_SYM,
    D_SUB_FUNC,
    D_SUB_MOD,
    D_SUB_USYM,
    D_SUB_UFUNC,
    D_SUB_UMOD,
    D_SUB_UADDR,
    D_SUB_COUNT
};

/* The format of printf, printa, system and freopen is in the node, and is not an operand. */
enum d_action {
    D_ACTION_TRACE,
    D_ACTION_TRACEMEM, /* pointer, constant size, [size to show] */
    D_ACTION_PRINT,    /* a value; print(p) of a pointer has p itself */
    D_ACTION_PRINTF,
    D_ACTION_PRINTA, /* one or more D_NODE_AGGREGATION */
    D_ACTION_EXIT,
    D_ACTION_CLEAR,
    D_ACTION_TRUNC,
    D_ACTION_NORMALIZE,
    D_ACTION_DENORMALIZE,
    D_ACTION_SETOPT,
    D_ACTION_SYSTEM,
    D_ACTION_FREOPEN,
    D_ACTION_FTRUNCATE,
    D_ACTION_SPECULATE,
    D_ACTION_COMMIT,
    D_ACTION_DISCARD,
    D_ACTION_SNAPSHOT,
    D_ACTION_STOP,
    D_ACTION_RAISE,
    D_ACTION_CHILL,
    D_ACTION_PANIC,
    D_ACTION_BREAKPOINT,
    D_ACTION_COUNT
};

enum d_aggregating_function {
    D_AGG_COUNT,
    D_AGG_SUM,
    D_AGG_AVG,
    D_AGG_MIN,
    D_AGG_MAX,
    D_AGG_STDDEV,
    D_AGG_QUANTIZE,
    D_AGG_LQUANTIZE,
    D_AGG_LLQUANTIZE,
    D_AGG_PERCENTILE,
    D_AGG_FUNCTION_COUNT
};

extern const struct d_builtin d_builtin_variables[D_VAR_COUNT];
extern const struct d_builtin d_subroutines[D_SUB_COUNT];
extern const struct d_builtin d_actions[D_ACTION_COUNT];
extern const struct d_builtin d_aggregating_functions[D_AGG_FUNCTION_COUNT];

#endif

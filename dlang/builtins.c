/*
 * In a signature, `@` takes any value, `aggregation` takes an aggregation's name, and `...` takes
 * the rest. Names that start with two underscores serve the standard library.
 */
#include "dlang/builtins.h"

#include <stddef.h>

#define ROW(name, signature, needs, traits)  \
    {                                        \
        name, signature, needs, traits, NULL \
    }
#define PLAIN(name, signature) ROW(name, signature, 0, 0)
#define NEEDS(name, signature, needs) ROW(name, signature, needs, 0)
#define DOES(name, signature, traits) ROW(name, signature, 0, traits)
#define OF_THREAD(id, c_name, form, d_name, d_type, ...)         \
    [D_VAR_##id].name = d_name, [D_VAR_##id].signature = d_type, \
    [D_VAR_##id].member = &thread_members[THREAD_##id],

const struct d_builtin d_builtin_variables[D_VAR_COUNT] = {
    [D_VAR_TIMESTAMP] = PLAIN("timestamp", "uint64_t"),
    [D_VAR_WALLTIMESTAMP] = PLAIN("walltimestamp", "int64_t"),
    [D_VAR_VTIMESTAMP] = NEEDS("vtimestamp", "uint64_t", D_NEEDS_VTIMESTAMP),
    [D_VAR_CPU] = PLAIN("cpu", "processorid_t"),
    [D_VAR_ERRNO] = PLAIN("errno", "int"),
    [D_VAR_ID] = PLAIN("id", "uint_t"),
    [D_VAR_EPID] = PLAIN("epid", "uint_t"),
    [D_VAR_PROBEPROV] = PLAIN("probeprov", "string"),
    [D_VAR_PROBEMOD] = PLAIN("probemod", "string"),
    [D_VAR_PROBEFUNC] = PLAIN("probefunc", "string"),
    [D_VAR_PROBENAME] = PLAIN("probename", "string"),
    [D_VAR_CALLER] = NEEDS("caller", "uintptr_t", D_NEEDS_STACK),
    [D_VAR_UCALLER] = NEEDS("ucaller", "uint64_t", D_NEEDS_USER_STACK),
    [D_VAR_STACKDEPTH] = NEEDS("stackdepth", "uint32_t", D_NEEDS_STACK),
    [D_VAR_USTACKDEPTH] = NEEDS("ustackdepth", "uint32_t", D_NEEDS_USER_STACK),
    [D_VAR_IPL] = PLAIN("ipl", "uint_t"),
    [D_VAR_HOSTNAME] = PLAIN("hostname", "string"),
    [D_VAR_CWD].needs = D_NEEDS_CWD,
    [D_VAR_ROOT].needs = D_NEEDS_ROOT,
    [D_VAR_CGROUP].needs = D_NEEDS_CGROUP,
    [D_VAR_CONTAINER].needs = D_NEEDS_CGROUP,
    [D_VAR_ZONENAME].needs = D_NEEDS_CGROUP,
    [D_VAR_PSARGS].needs = D_NEEDS_PSARGS,
    [D_VAR_PSARGS].traits = D_IS_UNLISTED,
    THREAD_MEMBERS(THREAD_SKIP, OF_THREAD)};

const struct d_builtin d_subroutines[D_SUB_COUNT] = {
    [D_SUB_ALLOCA] = DOES("alloca", "void *(size_t)", D_HAS_EFFECT),
    [D_SUB_BASENAME] = PLAIN("basename", "string(string)"),
    [D_SUB_BCOPY] = DOES("bcopy", "void(void *, void *, size_t)", D_HAS_EFFECT),
    [D_SUB_CLEANPATH] = PLAIN("cleanpath", "string(string)"),
    [D_SUB_COPYIN] = NEEDS("copyin", "void *(uintptr_t, size_t)", D_NEEDS_USER_MEMORY),
    [D_SUB_COPYINSTR] = NEEDS("copyinstr", "string(uintptr_t, [size_t])", D_NEEDS_USER_MEMORY),
    [D_SUB_COPYINTO] =
        ROW("copyinto", "void(uintptr_t, size_t, void *)", D_NEEDS_USER_MEMORY, D_HAS_EFFECT),
    [D_SUB_COPYOUT] = DOES("copyout", "void(void *, uintptr_t, size_t)", D_ALTERS_SYSTEM),
    [D_SUB_COPYOUTSTR] = DOES("copyoutstr", "void(string, uintptr_t, size_t)", D_ALTERS_SYSTEM),
    [D_SUB_DIRNAME] = PLAIN("dirname", "string(string)"),
    [D_SUB_GETMAJOR] = PLAIN("getmajor", "uint_t(dev_t)"),
    [D_SUB_GETMINOR] = PLAIN("getminor", "uint_t(dev_t)"),
    [D_SUB_HTONS] = PLAIN("htons", "uint16_t(uint16_t)"),
    [D_SUB_HTONL] = PLAIN("htonl", "uint32_t(uint32_t)"),
    [D_SUB_HTONLL] = PLAIN("htonll", "uint64_t(uint64_t)"),
    [D_SUB_NTOHS] = PLAIN("ntohs", "uint16_t(uint16_t)"),
    [D_SUB_NTOHL] = PLAIN("ntohl", "uint32_t(uint32_t)"),
    [D_SUB_NTOHLL] = PLAIN("ntohll", "uint64_t(uint64_t)"),
    [D_SUB_INDEX] = PLAIN("index", "int(string, string, [int])"),
    [D_SUB_RINDEX] = PLAIN("rindex", "int(string, string, [int])"),
    [D_SUB_INET_NTOA] = PLAIN("inet_ntoa", "string(void *)"),
    [D_SUB_INET_NTOA6] = PLAIN("inet_ntoa6", "string(void *, [int])"),
    [D_SUB_INET_NTOP] = PLAIN("inet_ntop", "string(int, void *)"),
    [D_SUB_JSON] = DOES("json", "string(string, string)", D_MAY_GIVE_NULL),
    [D_SUB_LINK_NTOP] = PLAIN("link_ntop", "string(int, void *)"),
    [D_SUB_LLTOSTR] = PLAIN("lltostr", "string(int64_t, [int])"),
    [D_SUB_SIGNAME] = PLAIN("signame", "string(int)"),
    [D_SUB_SOCKADDR_NTOP] = PLAIN("sockaddr_ntop", "string(void *, size_t)"),
    [D_SUB_STRERROR] = PLAIN("strerror", "string(int)"),
    [D_SUB_STRERRORNAME] = PLAIN("strerrorname", "string(int)"),
    [D_SUB_SYSARG] = PLAIN("sysarg", "string(string, int, int64_t)"),
    [D_SUB_PROGENYOF] = NEEDS("progenyof", "int(pid_t)", D_NEEDS_ANCESTORS),
    [D_SUB_RAND] = DOES("rand", "int()", D_HAS_EFFECT),
    [D_SUB_SPECULATION] = DOES("speculation", "int()", D_HAS_EFFECT),
    [D_SUB_STRCHR] = DOES("strchr", "string(string, char)", D_MAY_GIVE_NULL),
    [D_SUB_STRRCHR] = DOES("strrchr", "string(string, char)", D_MAY_GIVE_NULL),
    [D_SUB_STRJOIN] = PLAIN("strjoin", "string(string, string)"),
    [D_SUB_STRLEN] = PLAIN("strlen", "size_t(string)"),
    [D_SUB_STRSTR] = DOES("strstr", "string(string, string)", D_MAY_GIVE_NULL),
    [D_SUB_STRTOK] = DOES("strtok", "string(string, string)", D_HAS_EFFECT | D_MAY_GIVE_NULL),
    [D_SUB_STRTOLL] = PLAIN("strtoll", "int64_t(string, [int])"),
    [D_SUB_SUBSTR] = PLAIN("substr", "string(string, int, [int])"),
    [D_SUB_TOLOWER] = PLAIN("tolower", "string(string)"),
    [D_SUB_TOUPPER] = PLAIN("toupper", "string(string)"),
    [D_SUB_STACK] = NEEDS("stack", "_stack([uint32_t])", D_NEEDS_STACK),
    [D_SUB_USTACK] = NEEDS("ustack", "_ustack([uint32_t], [uint32_t])", D_NEEDS_USER_STACK),
    [D_SUB_JSTACK] = NEEDS("jstack", "_ustack([uint32_t], [uint32_t])", D_NEEDS_USER_STACK),
    [D_SUB_SYM] = NEEDS("sym", "_symaddr(uintptr_t)", D_NEEDS_KERNEL_SYMBOLS),
    [D_SUB_FUNC] = NEEDS("func", "_symaddr(uintptr_t)", D_NEEDS_KERNEL_SYMBOLS),
    [D_SUB_MOD] = NEEDS("mod", "_modaddr(uintptr_t)", D_NEEDS_KERNEL_SYMBOLS),
    [D_SUB_USYM] = NEEDS("usym", "_usymaddr(uintptr_t)", D_NEEDS_USER_MAPPINGS),
    [D_SUB_UFUNC] = NEEDS("ufunc", "_usymaddr(uintptr_t)", D_NEEDS_USER_MAPPINGS),
    [D_SUB_UMOD] = NEEDS("umod", "_umodaddr(uintptr_t)", D_NEEDS_USER_MAPPINGS),
    [D_SUB_UADDR] = NEEDS("uaddr", "_uaddr(uintptr_t)", D_NEEDS_USER_MAPPINGS),
};

const struct d_builtin d_actions[D_ACTION_COUNT] = {
    [D_ACTION_TRACE] = DOES("trace", "void(@)", D_RECORDS_DATA),
    [D_ACTION_TRACEMEM] = DOES("tracemem", "void(@, size_t, [@])", D_RECORDS_DATA),
    [D_ACTION_PRINT] = DOES("print", "void(@)", D_RECORDS_DATA),
    [D_ACTION_PRINTF] = DOES("printf", "void(@, ...)", D_RECORDS_DATA),
    [D_ACTION_PRINTA] = DOES("printa", "void(@, ...)", D_RECORDS_DATA),
    [D_ACTION_EXIT] = DOES("exit", "void(int)", D_RECORDS_DATA),
    [D_ACTION_CLEAR] = DOES("clear", "void(aggregation)", D_RECORDS_DATA),
    [D_ACTION_TRUNC] = DOES("trunc", "void(aggregation, [int64_t])", D_RECORDS_DATA),
    [D_ACTION_NORMALIZE] = DOES("normalize", "void(aggregation, int64_t)", D_RECORDS_DATA),
    [D_ACTION_DENORMALIZE] = DOES("denormalize", "void(aggregation)", D_RECORDS_DATA),
    [D_ACTION_SETOPT] = DOES("setopt", "void(string, [string])", D_RECORDS_DATA),
    [D_ACTION_SYSTEM] = DOES("system", "void(@, ...)", D_RECORDS_DATA | D_RUNS_OUTSIDE),
    [D_ACTION_FREOPEN] = DOES("freopen", "void(@, ...)", D_RECORDS_DATA | D_RUNS_OUTSIDE),
    [D_ACTION_FTRUNCATE] = DOES("ftruncate", "void()", D_RECORDS_DATA),
    [D_ACTION_SPECULATE] = PLAIN("speculate", "void(int)"),
    [D_ACTION_COMMIT] = PLAIN("commit", "void(int)"),
    [D_ACTION_DISCARD] = PLAIN("discard", "void(int)"),
    [D_ACTION_SNAPSHOT] = PLAIN("snapshot", "void()"),
    [D_ACTION_STOP] = DOES("stop", "void()", D_ALTERS_SYSTEM),
    [D_ACTION_RAISE] = DOES("raise", "void(int)", D_ALTERS_SYSTEM),
    [D_ACTION_CHILL] = DOES("chill", "void(int)", D_ALTERS_SYSTEM),
    [D_ACTION_PANIC] = DOES("panic", "void()", D_ALTERS_SYSTEM),
    [D_ACTION_BREAKPOINT] = DOES("breakpoint", "void()", D_ALTERS_SYSTEM),
};

const struct d_builtin d_aggregating_functions[D_AGG_FUNCTION_COUNT] = {
    [D_AGG_COUNT] = PLAIN("count", "void()"),
    [D_AGG_SUM] = PLAIN("sum", "void(@)"),
    [D_AGG_AVG] = PLAIN("avg", "void(@)"),
    [D_AGG_MIN] = PLAIN("min", "void(@)"),
    [D_AGG_MAX] = PLAIN("max", "void(@)"),
    [D_AGG_STDDEV] = PLAIN("stddev", "void(@)"),
    [D_AGG_QUANTIZE] = PLAIN("quantize", "void(@, [@])"),
    [D_AGG_LQUANTIZE] = PLAIN("lquantize", "void(@, @, @, [@], [@])"),
    [D_AGG_LLQUANTIZE] = PLAIN("llquantize", "void(@, @, @, @, @, [@])"),
    [D_AGG_PERCENTILE] = PLAIN("percentile", "void(@, @)"),
};

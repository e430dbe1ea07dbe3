#include "record/kernel/privilege.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

bool privilege_has(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 &&
           (sets[capability / 32].effective >> (capability % 32) & 1);
}

static const char *missing_capabilities(void)
{
    if (privilege_has(CAP_SYS_ADMIN))
        return NULL;
    if (privilege_has(CAP_BPF))
        return privilege_has(CAP_PERFMON) ? NULL : "CAP_PERFMON";
    return privilege_has(CAP_PERFMON) ? "CAP_BPF" : "CAP_BPF and CAP_PERFMON";
}

bool privilege_explain(struct error *error)
{
    int code = error->system_code;
    if (code != EPERM && code != EACCES)
        return false;
    const char *missing = missing_capabilities();
    if (missing) {
        error_begin(error, 0, "recording needs root, or the capabilities CAP_BPF and CAP_PERFMON");
        error_add_detail(error, "this process lacks %s; run it with sudo", missing);
        error_add_detail(error, "dtrec --plan, dtrec -l and dtanalyze need no privilege");
        error->system_code = code;
        return true;
    }
    /* The verifier says EACCES for programs that it finds unsafe. */
    if (code == EPERM)
        error_add_detail(error, "the capabilities are there, so kernel lockdown, a seccomp or "
                                "security policy, or a user namespace forbids this");
    return code == EPERM;
}

static long perf_paranoia(void)
{
    struct buffer text = {0};
    struct error ignored;
    bool is_known = file_read("/proc/sys/kernel/perf_event_paranoid", 64, &text, &ignored);
    long level = is_known ? strtol(buffer_text(&text), NULL, 10) : 0;
    buffer_free(&text);
    return level;
}

/* The levels above 2 are an addition of Debian's and Ubuntu's, which CAP_PERFMON does not pass. */
void privilege_explain_perf(struct error *error)
{
    long level = perf_paranoia();
    if (error->system_code != EACCES || level <= 2 || privilege_has(CAP_SYS_ADMIN)) {
        privilege_explain(error);
        return;
    }
    error_add_detail(error, "kernel.perf_event_paranoid is %ld, so perf events need CAP_SYS_ADMIN",
                     level);
    error_add_detail(error, "grant that, use sudo, or run: sysctl kernel.perf_event_paranoid=2");
}

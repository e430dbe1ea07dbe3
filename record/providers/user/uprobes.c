#include "record/providers/user/uprobes.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/thread.h"
#include "base/thread_pool.h"
#include "record/bpf/load.h"
#include "record/kernel/privilege.h"
#include "record/stacks/procfs.h"

enum {
    KERNEL_NOT_SUPPORTED = 524,
    SEMAPHORE_SHIFT = 32,
    CLOSERS = 16,
};

/* The forms of BPF_LINK_CREATE's attributes. */
struct bulk_link {
    uint32_t program_fd, target_fd, attach_type, flags;
    uint64_t path, offsets, semaphores, cookies;
    uint32_t count, bulk_flags, pid, padding;
};

struct event_link {
    uint32_t program_fd, event_fd, attach_type, flags;
    uint64_t cookie;
};

struct attempt {
    const struct uprobe_request *request;
    char path[32];
    uint32_t event_type;
    uint32_t thread; /* a living one of the request's process, or 0 */
    struct uprobe_links *links;
    struct error *error;
};

static int create_link(const void *attributes, size_t size)
{
    return (int)syscall(SYS_bpf, BPF_LINK_CREATE, attributes, size);
}

/*
 * The kernel change that made a bulk link's pid filter cover all threads also began to refuse a
 * negative pid, so that refusal shows whether the kernel has it.
 */
bool uprobes_bulk_is_sound(int program_fd)
{
    uint64_t offset = 0;
    struct bulk_link link = {.program_fd = (uint32_t)program_fd,
                             .attach_type = UPROBES_IN_BULK,
                             .path = (uintptr_t) "/",
                             .offsets = (uintptr_t)&offset,
                             .count = 1};
    if (create_link(&link, sizeof link) >= 0 || errno != EBADF)
        return false;
    link.pid = UINT32_MAX;
    return create_link(&link, sizeof link) < 0 && errno == EINVAL;
}

/* These three return a descriptor, or -1 with errno set. */
static int link_all(const struct attempt *attempt, const struct uprobe *uprobes, size_t count)
{
    uint64_t *words = calloc(3 * count, sizeof *words);
    if (!words)
        return -1;
    struct bulk_link link = {.program_fd = (uint32_t)attempt->request->program_fd,
                             .attach_type = UPROBES_IN_BULK,
                             .path = (uintptr_t)attempt->path,
                             .offsets = (uintptr_t)words,
                             .semaphores = (uintptr_t)(words + count),
                             .cookies = (uintptr_t)(words + 2 * count),
                             .pid = attempt->request->pid};
    for (const struct uprobe *uprobe = uprobes; uprobe < uprobes + count; uprobe++) {
        words[link.count] = uprobe->offset;
        words[count + link.count] = uprobe->semaphore;
        words[2 * count + link.count] = uprobe->cookie;
        link.count += !uprobe->is_refused;
    }
    int fd = create_link(&link, sizeof link), code = errno;
    free(words);
    errno = code;
    return fd;
}

static int open_event(const struct attempt *attempt, const struct uprobe *uprobe)
{
    struct perf_event_attr attributes = {
        .type = attempt->event_type,
        .size = sizeof attributes,
        .config = uprobe->semaphore << SEMAPHORE_SHIFT,
        .uprobe_path = (uintptr_t)attempt->path,
        .probe_offset = uprobe->offset,
    };
    pid_t tid = (pid_t)attempt->thread;
    return (int)syscall(SYS_perf_event_open, &attributes, tid ? tid : -1, tid ? -1 : 0, -1,
                        PERF_FLAG_FD_CLOEXEC);
}

static int link_one(const struct attempt *attempt, const struct uprobe *uprobe)
{
    int event = open_event(attempt, uprobe);
    if (event < 0)
        return -1;
    struct event_link link = {(uint32_t)attempt->request->program_fd, (uint32_t)event,
                              BPF_PERF_EVENT, .cookie = uprobe->cookie};
    int fd = create_link(&link, sizeof link), code = errno;
    close(event);
    errno = code;
    return fd;
}

static bool keep_link(const struct attempt *attempt, int fd)
{
    if (VECTOR_PUSH(&attempt->links->fds, fd))
        return true;
    close(fd);
    return error_no_memory(attempt->error);
}

/* One refusal fails a whole bulk link, so its halves are tried until the culprit stands alone. */
static bool attach_range(const struct attempt *attempt, struct uprobe *uprobes, size_t count)
{
    if (count == 0 || (count == 1 && uprobes->is_refused))
        return true;
    if (attempt->request->is_bulk || count == 1) {
        int fd = attempt->request->is_bulk ? link_all(attempt, uprobes, count)
                                           : link_one(attempt, uprobes);
        if (fd >= 0)
            return keep_link(attempt, fd);
        if (errno == ESRCH)
            return true;
        if (errno != KERNEL_NOT_SUPPORTED && errno != EOPNOTSUPP && errno != ENOEXEC &&
            errno != EINVAL) {
            error_begin(attempt->error, errno, "the kernel would not place a uprobe");
            int code = attempt->error->system_code;
            if (!privilege_explain(attempt->error) && (code == EACCES || code == EPERM))
                error_add_detail(attempt->error,
                                 "on this kernel that takes CAP_SYS_ADMIN; grant it, or use sudo");
            return false;
        }
    }
    if (count == 1) {
        uprobes->is_refused = true;
        return true;
    }
    return attach_range(attempt, uprobes, count / 2) &&
           attach_range(attempt, uprobes + count / 2, count - count / 2);
}

static bool find_event_type(uint32_t *type, struct error *error)
{
    struct buffer text = {0};
    bool ok = file_read("/sys/bus/event_source/devices/uprobe/type", 64, &text, error);
    *type = (uint32_t)strtoul(buffer_text(&text), NULL, 10);
    buffer_free(&text);
    return ok || error_wrap(error, "uprobes need /sys, and a kernel with CONFIG_UPROBE_EVENTS");
}

/*
 * A bulk link fires for every thread of its process, but sets breakpoints only through the main
 * thread. When that has exited, events with no program set them through another.
 */
static bool set_breakpoints(const struct attempt *attempt, const struct uprobe *uprobes,
                            size_t count)
{
    for (const struct uprobe *uprobe = uprobes; uprobe < uprobes + count; uprobe++) {
        if (uprobe->is_refused)
            continue;
        int event = open_event(attempt, uprobe);
        if (event < 0)
            return error_system(attempt->error, errno,
                                "cannot place a uprobe in process %u, whose main thread has exited",
                                attempt->request->pid);
        if (!keep_link(attempt, event))
            return false;
    }
    return true;
}

bool uprobes_attach(const struct uprobe_request *request, struct uprobe *uprobes, size_t count,
                    struct uprobe_links *links, struct error *error)
{
    struct attempt attempt = {.request = request, .links = links, .error = error};
    snprintf(attempt.path, sizeof attempt.path, "/proc/self/fd/%d", request->file_fd);
    attempt.thread = request->pid ? procfs_living_thread(request->pid) : 0;
    bool lacks_main_thread = attempt.thread != request->pid;
    if ((lacks_main_thread || !request->is_bulk) && !find_event_type(&attempt.event_type, error))
        return false;
    return attach_range(&attempt, uprobes, count) &&
           (!lacks_main_thread || !request->is_bulk || set_breakpoints(&attempt, uprobes, count));
}

static int load_empty_program(enum bpf_attach_type attach_type, struct error *error)
{
    struct emitter e = {.error = error};
    emit_exit(&e);
    return load_program(&e, &(struct program_target){.type = BPF_PROG_TYPE_KPROBE, attach_type});
}

/* Linkers lay out a program's code at the same distance from its headers in memory as on disk. */
bool uprobes_are_allowed(struct error *error)
{
    struct uprobe entry = {.offset = getauxval(AT_ENTRY) - getauxval(AT_PHDR) + sizeof(ElfW(Ehdr))};
    struct uprobe_request request = {.program_fd = load_empty_program(UPROBES_IN_BULK, error),
                                     .pid = (uint32_t)getpid()};
    request.is_bulk = request.program_fd >= 0 && uprobes_bulk_is_sound(request.program_fd);
    if (!request.is_bulk) {
        if (request.program_fd >= 0)
            close(request.program_fd);
        if ((request.program_fd = load_empty_program(0, error)) < 0)
            return false;
    }
    struct uprobe_links links = {0};
    request.file_fd = open("/proc/self/exe", O_PATH | O_CLOEXEC);
    bool ok = uprobes_attach(&request, &entry, 1, &links, error) &&
              (links.fds.count > 0 || error_set(error, "this kernel has no support for uprobes"));
    VECTOR_EACH(fd, &links.fds)
        close(*fd);
    VECTOR_FREE(&links.fds);
    close(request.file_fd);
    close(request.program_fd);
    return ok;
}

struct uprobe_closer {
    int pipe[2];
    pthread_t thread;
};

static void close_one(void *fds, size_t index)
{
    close(((const int *)fds)[index]);
}

static void *run_closer(void *context)
{
    const struct uprobe_closer *closer = context;
    struct thread_pool *pool = NULL;
    int fds[256];
    for (ssize_t size; (size = read(closer->pipe[0], fds, sizeof fds)) > 0;) {
        size_t count = (size_t)size / sizeof *fds;
        if (!pool && count > 1)
            pool = thread_pool_open(CLOSERS);
        thread_pool_run(pool, count, close_one, fds);
    }
    thread_pool_close(pool);
    return NULL;
}

static struct uprobe_closer *open_closer(void)
{
    struct error ignored;
    struct uprobe_closer *closer = malloc(sizeof *closer);
    if (closer && pipe2(closer->pipe, O_CLOEXEC) == 0) {
        if (thread_start(&closer->thread, run_closer, closer, &ignored))
            return closer;
        close(closer->pipe[0]);
        close(closer->pipe[1]);
    }
    free(closer);
    return NULL;
}

void uprobes_detach(struct uprobe_closer **closer, struct uprobe_links *links)
{
    if (!*closer && links->fds.count > 0)
        *closer = open_closer();
    VECTOR_EACH(fd, &links->fds)
        if (!*closer || !file_write_all((*closer)->pipe[1], fd, sizeof *fd))
            close(*fd);
    VECTOR_FREE(&links->fds);
}

void uprobes_finish(struct uprobe_closer *closer)
{
    if (!closer)
        return;
    close(closer->pipe[1]);
    pthread_join(closer->thread, NULL);
    close(closer->pipe[0]);
    free(closer);
}

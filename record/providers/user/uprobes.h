/* Hands breakpoints to the kernel: all of a file's at once where it can, else one by one. */
#ifndef RECORD_PROVIDERS_USER_UPROBES_H
#define RECORD_PROVIDERS_USER_UPROBES_H

#include <stdint.h>

#include "base/error.h"
#include "base/vector.h"

/* BPF_TRACE_UPROBE_MULTI, which the headers of Linux before 6.6 lack. */
#define UPROBES_IN_BULK 48

struct uprobe {
    uint64_t offset, semaphore, cookie;
    bool is_refused; /* by the kernel, which is then not asked again */
};

/* Closing a link removes its breakpoints, and lowers their semaphores. */
struct uprobe_links {
    VECTOR(int) fds;
};

struct uprobe_request {
    int program_fd, file_fd;
    uint32_t pid; /* 0 for every process that maps the file */
    bool is_bulk;
};

/* Whether the kernel's bulk links follow all threads of a process, as the first ones did not. */
bool uprobes_bulk_is_sound(int program_fd);

/* It is no error if the process has gone, nor if the kernel refuses a uprobe: see `is_refused`. */
bool uprobes_attach(const struct uprobe_request *request, struct uprobe *uprobes, size_t count,
                    struct uprobe_links *links, struct error *error);

/* Whether this process may place a uprobe. It tries one on itself, in code that is done running. */
bool uprobes_are_allowed(struct error *error);

/* The kernel takes tens of milliseconds to close a link, so other threads wait for that. */
struct uprobe_closer;

/* Takes over the links and empties the list. `*closer` starts as NULL. */
void uprobes_detach(struct uprobe_closer **closer, struct uprobe_links *links);
/* Waits until all are closed. */
void uprobes_finish(struct uprobe_closer *closer);

#endif

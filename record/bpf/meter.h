/*
 * The kernel's side of --overhead. Sites are sorted into groups that are shed together. Each
 * program counts its runs for its group and times a few of them, and writes no events while its
 * group is shed. The kernel can time programs too, but only all of the machine's at once, and at a
 * cost.
 */
#ifndef RECORD_BPF_METER_H
#define RECORD_BPF_METER_H

#include "base/map.h"
#include "record/bpf/probe.h"

enum {
    METER_KEPT,     /* the group of the sites that are never shed */
    METER_SYSCALLS, /* all that hook the entry or the return of system calls */
    METER_GROUPS = 128
};

/* Zeroed, it adds nothing to any program. */
struct meter {
    int counts_fd, switches_fd;
    uint8_t *is_shed; /* by group; the programs read it */
    struct map groups;
};

/* Since the start, over all CPUs. */
struct meter_reading {
    uint64_t runs, timed_runs, nanoseconds; /* the last is of the timed runs alone */
};

bool meter_open(struct meter *meter, struct error *error);
void meter_close(struct meter *meter);

/* An enabling of the site, or NULL if its events must never be shed for their own sake. */
const struct enabling *meter_sheddable(const struct site *site);

/* Gives the site its `shed_group`, before its program is loaded. False when memory runs out. */
bool meter_enrol(struct meter *meter, struct kernel_types *kernel, struct site *site);

/* False if it cannot be read. */
bool meter_read(const struct meter *meter, uint32_t group, struct meter_reading *reading);

/* These enclose a program. They destroy R0 to R5 and REG_PAYLOAD. */
void emit_meter_start(struct emitter *e, uint32_t group);
void emit_meter_stop(struct emitter *e, uint32_t group);

/* Leaves the site that is being emitted if its group is shed. */
void emit_exit_if_shed(struct emitter *e);

#endif

/*
 * Lets a program have its own CPU interrupted as soon as interrupts are enabled again. A program
 * on SELF_INTERRUPT_TRACEPOINT then runs in whichever thread is current at that point.
 */
#ifndef RECORD_BPF_SELF_INTERRUPT_H
#define RECORD_BPF_SELF_INTERRUPT_H

#include "record/bpf/machine.h"

/* It also fires for interrupts that nobody here asked for. */
#ifdef __aarch64__
#define SELF_INTERRUPT_TRACEPOINT "ipi_entry"
#else
#define SELF_INTERRUPT_TRACEPOINT "irq_work_entry"
#endif

struct self_interrupt;

struct self_interrupt *self_interrupt_open(struct machine *machine, struct error *error);
void self_interrupt_close(struct self_interrupt *interrupt);

/* Serves the CPUs that have come online since the last call. */
void self_interrupt_maintain(struct self_interrupt *interrupt);

/* R0 to R5 are destroyed. On a CPU that is not served yet, no interrupt follows. */
void emit_self_interrupt(struct emitter *e, const struct self_interrupt *interrupt);

#endif

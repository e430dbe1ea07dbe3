/*
 * Stacks and code addresses, from the kernel's raw bytes to frames with names in the capture.
 * It follows what each process maps, so it is opened before a held command starts.
 */
#ifndef RECORD_STACKS_STACKS_H
#define RECORD_STACKS_STACKS_H

#include "record/bpf/machine.h"
#include "record/bpf/probe.h"
#include "record/stacks/background.h"

struct stacks;

/* The facts "stack" and "ustack", of at most this many frames. */
struct fact stacks_kernel_fact(uint32_t frames);
struct fact stacks_user_fact(uint32_t frames);

/*
 * Some probes are about a sleeping thread but fire in another, where its stack cannot be taken. A
 * remembering fact is one of the above that also keeps each thread's latest stack. The matching
 * recalling fact takes nothing in the kernel, and gives the kept stack once.
 */
struct fact stacks_remembering_fact(struct fact stack);
struct fact stacks_recalling_fact(struct fact stack);

/* Finishers for an integer fact that is a code address or 0: they embed what names it. */
uint64_t stacks_finish_kernel_address(const struct fact *fact, const struct taken *taken,
                                      struct finishing *event);
uint64_t stacks_finish_user_address(const struct fact *fact, const struct taken *taken,
                                    struct finishing *event);

/* Files are read in the background, and `patience` says how long an event may wait for one. */
struct stacks *stacks_open(struct machine *machine, const struct patience *patience,
                           struct error *error);
/* False if a thread is stuck that still uses the machine and the patience. Takes NULL. */
bool stacks_close(struct stacks *stacks);

/* Starts to load, in the background, what finishing this fact will need. Optional. */
void stacks_expect(struct stacks *stacks, const struct fact *fact);
/* Waits for that, so that the first events need not. */
void stacks_await(struct stacks *stacks);

/* Takes in what processes have mapped. It runs after the rings are read and before any finisher. */
bool stacks_poll(struct stacks *stacks, struct error *error);

/*
 * Some frames can be named only while their process lives. This is when the rings should next be
 * read for their sake, or UINT64_MAX. The descriptor becomes readable when that time comes forward.
 */
uint64_t stacks_deadline(const struct stacks *stacks, uint64_t last_read);
int stacks_fd(const struct stacks *stacks);

/* Every event up to this time has been finished, so what only they needed can be freed. */
void stacks_retire(struct stacks *stacks, uint64_t time, struct capture_writer *writer);

/* Defines the names that have come since their frames, before a snapshot or the end. */
void stacks_flush(struct stacks *stacks, struct capture_writer *writer, bool is_ending);

#endif
